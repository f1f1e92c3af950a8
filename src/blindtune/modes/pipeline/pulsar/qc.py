"""The metrics of a quality-control table. docs/metrics.md defines each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindtune.model import Metrics

DIRECTIONS = {
    "n_toas": 1, "n_bad": -1, "n_clean": 1, "n_events": -1, "n_event_members": -1, "bad_fraction": -1,
    "clean_fraction": 1, "event_fraction": -1, "event_coherence": 1, "overfragmentation_penalty": -1,
    "residual_cleanliness": 1, "residual_whiteness": 1, "scaled_residual_cleanliness": 1,
    "backend_inconsistency_penalty": -1, "max_backend_bad_fraction": -1, "backend_bad_fraction_std": -1,
    "min_backend_n_clean": 1, "stability": 1, "event_stability": 1, "flag_agreement": 1,
}  # fmt: skip


@dataclass(frozen=True)
class Checked:
    """One QC table, in time order. Residuals and uncertainties are in microseconds."""

    time: np.ndarray
    backend: np.ndarray
    bad: np.ndarray
    member: np.ndarray
    event_sizes: list[int]
    residual: np.ndarray | None
    sigma: np.ndarray | None


def qc_metrics(tables: Sequence[Checked]) -> Metrics:
    """The metrics of one run. Those that need a column which a table lacks are left out."""
    bad, member, backend = (np.concatenate([vars(t)[name] for t in tables]) for name in ("bad", "member", "backend"))
    sizes = np.array([size for table in tables for size in table.event_sizes])
    codes = np.unique(backend, return_inverse=True)[1]
    totals, flagged = np.bincount(codes), np.bincount(codes, bad)
    metrics = {
        "n_toas": len(bad),
        "n_bad": bad.sum(),
        "n_clean": (~bad).sum(),
        "n_events": len(sizes),
        "n_event_members": member.sum(),
        "bad_fraction": bad.mean(),
        "clean_fraction": (~bad).mean(),
        "event_fraction": member.mean(),
        "event_coherence": np.bincount(codes, member).max() / max(member.sum(), 1),
        "overfragmentation_penalty": (sizes == 1).sum() / max(len(sizes), 1),
        "backend_inconsistency_penalty": _evenness(flagged[flagged > 0]),
        "max_backend_bad_fraction": (flagged / totals).max(),
        "backend_bad_fraction_std": (flagged / totals).std(),
        "min_backend_n_clean": (totals - flagged).min(),
    }
    return {name: float(value) for name, value in (metrics | _residual_metrics(tables)).items()}


def _evenness(counts: np.ndarray) -> float:
    if len(counts) < 2:
        return 0.0
    shares = counts / counts.sum()
    return float(-(shares * np.log(shares)).sum() / np.log(len(counts)))


def _residual_metrics(tables: Sequence[Checked]) -> Metrics:
    series, scaled = [], []
    for table in tables:
        if table.residual is None:
            return {}
        clean = ~table.bad & ~np.isnan(table.residual)
        series.append(table.residual[clean])
        if table.sigma is not None:
            valid = clean & (table.sigma > 0)
            scaled.append(np.abs(table.residual[valid]) / table.sigma[valid])
    pooled = np.concatenate(series)
    metrics = {
        "residual_cleanliness": _closeness(np.abs(pooled - np.median(pooled)) if pooled.size else pooled),
        "residual_whiteness": _whiteness(series),
    }
    if len(scaled) == len(tables):
        metrics["scaled_residual_cleanliness"] = _closeness(np.concatenate(scaled))
    return metrics


def _closeness(sizes: np.ndarray) -> float:
    return 1 / (1 + float(np.median(sizes))) if sizes.size else 0.0


def _whiteness(series: Sequence[np.ndarray]) -> float:
    """Consecutive rows are paired within a table, never across two."""
    earlier, later = np.concatenate([s[:-1] for s in series]), np.concatenate([s[1:] for s in series])
    if len(earlier) < 2 or np.ptp(earlier) == 0 or np.ptp(later) == 0:
        return 0.0
    return 1 / (1 + abs(float(np.corrcoef(earlier, later)[0, 1])))


def steadiness(values: Sequence[float]) -> float:
    return 1 / (1 + float(np.std(values)))


def flag_agreement(rows: np.ndarray, bad: np.ndarray, full_rows: np.ndarray, full_bad: np.ndarray) -> float:
    """Jaccard overlap of the flags on the rows that a fold shares with the full run; 1 if neither has any."""
    _, in_fold, other = np.intersect1d(rows, full_rows, return_indices=True)
    if not in_fold.size:
        return 0.0
    either = np.count_nonzero(bad[in_fold] | full_bad[other])
    return np.count_nonzero(bad[in_fold] & full_bad[other]) / either if either else 1.0
