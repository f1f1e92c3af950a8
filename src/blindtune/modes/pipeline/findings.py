"""What a pipeline study keeps for its report."""

import numpy as np

from blindtune.model import Value


class Findings(Value):
    inert: list[str]
    """The tuned settings that never changed the output."""


class Drawn(Value):
    """The rows of the winner's QC tables."""

    time: np.ndarray
    residual: np.ndarray
    bad: np.ndarray
    member: np.ndarray
