"""What an embedding study keeps for its report."""

import numpy as np

from blindtune.model import Value


class Findings(Value):
    script: str


class Drawn(Value):
    classes: np.ndarray | None = None
    """A code for the label of each fitted row."""
