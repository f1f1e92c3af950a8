"""What an embedding study keeps for its report."""

import numpy as np

from blindtune.maps.corrections import Comparison
from blindtune.model import Value


class Findings(Value):
    script: str
    corrections: Comparison | None = None


class Drawn(Value):
    classes: np.ndarray | None = None
    """A code for the label of each fitted row."""
