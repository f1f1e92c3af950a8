"""PLEB, PQC and tempo2: their configs, tables and tim files."""
