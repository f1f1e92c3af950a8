"""The lead of one setting over another on the same folds, with its interval."""

import numpy as np

from blindtune.modes.pipeline.findings import Lead

ALPHA = 0.05


def estimate(gaps: np.ndarray, overlap: float, n_rivals: int) -> Lead:
    """`gaps` has a row for each fold, which holds its paired difference and, if it has a twin, the twin's.

    `overlap` is the rows that a fold keeps over those that it drops. Noise that lies in the rows is shared by all
    folds and by the search, so no number of folds averages it out. It is then scaled up to the whole data, as by
    the delete-d jackknife, and the interval allows for a winner picked from `n_rivals` (Bonferroni).
    """
    from scipy.special import stdtrit

    folds = gaps.mean(axis=1)
    in_rows = overlap > 0 and _lies_in_rows(gaps)
    error = folds.std(ddof=1) * np.sqrt(1 / len(folds) + overlap * in_rows)
    margin = error * stdtrit(len(folds) - 1, 1 - ALPHA / max(2, n_rivals * in_rows))
    mean = folds.mean()
    return Lead(mean=mean, low=mean - margin, high=mean + margin, n_folds=gaps.size, in_rows=in_rows)


def _lies_in_rows(gaps: np.ndarray) -> bool:
    """Twins share all rows but one and differ in seed. Noise of the run parts them as much as any two folds (ANOVA)."""
    from scipy.special import fdtri

    count, twins = gaps.shape
    if twins == 1:
        return True
    between, within = twins * gaps.mean(axis=1).var(ddof=1), gaps.var(axis=1, ddof=1).mean()
    return bool(between > within * fdtri(count - 1, count * (twins - 1), 1 - ALPHA / 2))
