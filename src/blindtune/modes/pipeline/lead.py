"""The lead of one setting over another, with its interval."""

import numpy as np

from blindtune.modes.pipeline.findings import Design, Lead

ALPHA = 0.05


def estimate_lead(differences: np.ndarray, design: Design, n_rivals: int) -> Lead:
    """The mean of independent paired differences, with Student's two-sided 95% interval.

    New seeds played no part in the search, so they need no correction. Blocks are cut from the very rows on which the
    search chose among `n_rivals` settings, and share the winner's luck. Their interval is therefore widened to hold
    for all those settings at once (Bonferroni), with half of the error in each tail.
    """
    from scipy.special import stdtrit

    count, comparisons = len(differences), n_rivals if design == "blocks" else 1
    margin = stdtrit(count - 1, 1 - ALPHA / (2 * comparisons)) * differences.std(ddof=1) / np.sqrt(count)
    mean = differences.mean()
    return Lead(mean=mean, low=mean - margin, high=mean + margin, n_folds=count, design=design)
