"""The study folder: its lock, its record and its stored fits."""
