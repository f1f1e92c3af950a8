"""The measures, as plain functions of arrays."""
