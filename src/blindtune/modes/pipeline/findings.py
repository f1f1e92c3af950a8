"""What a pipeline study keeps of each run, and for its report."""

from typing import Literal

import numpy as np

from blindtune.model import Metrics, Value

Verdict = Literal["better", "unclear", "no_better"]
Design = Literal["blocks", "seeds"]
"""What sets the final test's pairs of runs apart: disjoint blocks of rows, each with a new seed, or the seed alone."""


class Run(Value):
    """The arrays have an entry for each row of the QC tables, if there are any."""

    metrics: Metrics
    texts: dict[str, str] = {}
    """What the program reported that is not a finite number."""
    rows: np.ndarray | None = None
    """A hash that tells a row from all others, and is the same in every fold."""
    time: np.ndarray | None = None
    residual: np.ndarray | None = None
    bad: np.ndarray | None = None
    member: np.ndarray | None = None


class Lead(Value):
    """Over trial 0, with its 95% interval. Positive is better, also where the score is minimised."""

    mean: float
    low: float
    high: float
    n_folds: int
    design: Design | None = None
    """Format 2 had none: it tested on new folds, which overlap."""


class Rescore(Value):
    verdict: Verdict = "unclear"
    challenger: int = 0
    """The trial that was set against trial 0; 0 if none beat it in the search."""
    lead: Lead | None = None
    doubt: str | None = None
    """Why there is no lead to give."""
    means: tuple[Metrics, Metrics] | None = None
    """Those of trial 0 and of the challenger in the final test, if that ran on all the rows."""


class Findings(Value):
    inert: list[str]
    """The tuned settings that did not change the output."""
    inert_only_locally: bool = False
    """Whether some of them did, at other values of the remaining settings."""
    rescore: Rescore | None = None
    """Format 1 had none."""


class Drawn(Value):
    """The rows of the winner's QC tables."""

    time: np.ndarray
    residual: np.ndarray
    bad: np.ndarray
    member: np.ndarray
