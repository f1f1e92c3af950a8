"""From the cells of a table to the matrix that is searched, and back to words that describe its rows.

A function marked "Plain" is copied into a study's reproduce.py with all that it calls, so it names none of our classes.
"""

from blindtune.features.describing import Description, Marker, describe
from blindtune.features.encoder import Encoder
from blindtune.features.extract import Features, extract_features
from blindtune.features.opening import open_table
from blindtune.features.repeats import distinct_rows

__all__ = [
    "Description", "Encoder", "Features", "Marker", "describe", "distinct_rows", "extract_features", "open_table",
]  # fmt: skip
