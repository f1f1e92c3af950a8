"""Giving a place on a map to rows that were not fitted."""

import numpy as np

ANCHORS = 5


def extend_map(embedding: np.ndarray, fitted: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Coordinates for all rows. `anchors` lists the nearest fitted rows of each other row, in order.

    The median keeps a row on one island where a mean would strand it between two.
    """
    coordinates = np.empty((len(fitted) + len(anchors), embedding.shape[1]), np.float32)
    coordinates[fitted] = embedding
    if len(anchors):
        others = np.delete(np.arange(len(coordinates)), fitted)
        for axis, values in enumerate(embedding.T):
            coordinates[others, axis] = np.median(values[anchors[:, :ANCHORS]], axis=1)
    return coordinates
