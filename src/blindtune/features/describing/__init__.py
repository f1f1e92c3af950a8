"""What sets each group apart: its markers, and a name made from them."""

from blindtune.features.describing.groups import describe
from blindtune.features.describing.values import Description, Marker

__all__ = ["Description", "Marker", "describe"]
