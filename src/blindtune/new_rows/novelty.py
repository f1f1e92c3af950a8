"""How unlike the study's rows a new row is."""

import numpy as np

from blindtune.models.preprocess import fit_preparation, prepared

NOVEL = 0.96
"""From this novelty on, a row fits no group. So at most 4% of rows like the study's own are expected to be refused."""
TYPICAL = 0.75
"""Up to this novelty, a row keeps the confidence of its vote."""
NEAREST = 2
SAME = 1e-3
"""As a share of the typical spacing. Rows that lie closer differ only by rounding."""
GATHERED_VALUES = 2_000_000

Neighbors = tuple[np.ndarray, np.ndarray]


class NoveltyScale:
    """Ranks a new row among the study's own, each of which is compared with the others as if it were new.

    That is conformal anomaly detection (Laxhammar and Falkman 2015), with one row left out at a time. A row's score is
    its distance from its nearest voters, divided by the root of their own spacing: without that, sparse groups would
    be refused, and with all of it, whatever lies beside them accepted. The distance counts twice, as the vote measured
    it and in all features, since new rows may differ in the very axes that the study's preparation dropped.

    `matrix` holds the features of the rows that vote, and `voters` the nearest others of each. `grouped` tells which of
    them those others put in a group. The first `n_scaled` features have units of their own; None leaves the distance to
    the vote alone, as a stated metric must.
    """

    def __init__(self, matrix: np.ndarray, voters: Neighbors, grouped: np.ndarray, n_scaled: int | None) -> None:
        self._in_all_features = n_scaled is not None
        self._preparation = fit_preparation("asinh", matrix, n_scaled or 0)
        # By its range rather than its deviation, a column that is nearly constant does not drown the others.
        ranges = np.ptp(prepared(self._preparation, matrix), axis=0)[: n_scaled or 0].clip(1)
        self._weights = np.ones(matrix.shape[1], np.float32)
        self._weights[: len(ranges)] = np.median(ranges) / ranges if len(ranges) else 1
        self._points = self.points(matrix)

        distances = self._distances(matrix, voters).mean(axis=2)
        self._floor = SAME * np.median(distances, axis=1, keepdims=True) + 1e-30
        self._spacing = np.log(distances + self._floor)
        self._spread = self._log_ratios(distances, voters[0]).std(axis=1, keepdims=True) + 1e-3
        self._scores = np.sort(self._score(distances, voters[0])[grouped])
        self.expected = np.where(grouped, self._rank(self._score(distances, voters[0])), 1)
        """The novelty of the study's own rows, each taken as new."""

    def points(self, matrix: np.ndarray) -> np.ndarray:
        """Rows in all features, each on a comparable scale."""
        return prepared(self._preparation, matrix) * self._weights

    def novelty(self, matrix: np.ndarray, voters: Neighbors, unseen_categories: np.ndarray) -> np.ndarray:
        """The share of the study's rows that fit better than each of these; 0 for the twin of a row that votes.

        Each category that the study never saw takes a row half of the way from a median score to that of a novel row.
        """
        distances = self._distances(matrix, voters)
        middle, limit = np.quantile(self._scores, [0.5, NOVEL])
        scores = self._score(distances.mean(axis=2), voters[0]) + unseen_categories * (limit - middle) / 2
        is_twin = (distances[:, :, 0] < self._floor).all(axis=0) & (unseen_categories == 0)
        return np.where(is_twin, 0, self._rank(scores))

    def _distances(self, matrix: np.ndarray, voters: Neighbors) -> np.ndarray:
        """For each way of measuring and each row, those to the nearest voters."""
        indices, distances = voters
        if not self._in_all_features:
            return distances[None, :, :NEAREST]
        points, squares = self.points(matrix), np.empty(indices.shape)
        for rows in np.array_split(np.arange(len(points)), 1 + indices.size * points.shape[1] // GATHERED_VALUES):
            differences = self._points[indices[rows]] - points[rows, None]
            squares[rows] = np.einsum("ijk,ijk->ij", differences, differences)
        return np.stack([distances[:, :NEAREST], np.sqrt(np.sort(squares, axis=1)[:, :NEAREST])])

    def _log_ratios(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return np.log(distances + self._floor) - self._spacing[:, indices].mean(axis=2) / 2

    def _score(self, distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return (self._log_ratios(distances, indices) / self._spread).sum(axis=0)

    def _rank(self, scores: np.ndarray) -> np.ndarray:
        """The new row counts among the rows, which keeps the share of false alarms true in a small study."""
        ties = 1e-3  # among categories many scores are equal but for rounding
        return np.floor(1_000 * np.searchsorted(self._scores, scores - ties) / (len(self._scores) + 1)) / 1_000


def confidence_factor(novelty: np.ndarray) -> np.ndarray:
    """1 for a typical row, and falling to 0 where a row becomes novel."""
    return np.interp(novelty, [TYPICAL, NOVEL], [1, 0])
