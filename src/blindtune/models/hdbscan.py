"""HDBSCAN's labels for many settings on one map, with each of its stages run only once."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from blindtune.model import Params

SELECTION = (
    "cluster_selection_method",
    "allow_single_cluster",
    "cluster_selection_epsilon",
    "max_cluster_size",
)


def scaled_sizes(arguments: Params, share: float) -> Params:
    """HDBSCAN's sizes are stated for the whole table, and shrink with a fit's share of it. The cap bounds memory."""
    limits = {"min_cluster_size": (2, None), "min_samples": (1, 1023), "max_cluster_size": (2, None)}
    sizes = {name: arguments[name] * share for name in limits if arguments.get(name)}
    return arguments | {name: int(np.clip(round(size), *limits[name])) for name, size in sizes.items()}


def cut_map(embedding: np.ndarray, cuts: Sequence[Params]) -> Iterator[np.ndarray]:
    """The same labels as `HDBSCAN(**cut).fit_predict(embedding)`, which a test holds it to."""
    from hdbscan import hdbscan
    from hdbscan._hdbscan_tree import compute_stability, condense_tree, get_clusters

    @cache
    def largest(min_samples: int) -> tuple[int, np.ndarray, np.ndarray]:
        # The tree does not depend on min_cluster_size. It comes condensed for one, which is quickest at a large one.
        sizes = (cut["min_cluster_size"] for cut in cuts if cut["min_samples"] == min_samples)
        size = max(own for own in sizes if own <= len(embedding))
        found = hdbscan(embedding.astype(np.float64), size, min_samples, core_dist_n_jobs=1)
        return size, found[3], found[4]

    @cache
    def condensed(min_cluster_size: int, min_samples: int) -> Any:
        size, ready, tree = largest(min_samples)
        own = ready if size == min_cluster_size else condense_tree(tree, min_cluster_size)
        return own, compute_stability(own)

    @cache
    def labels(min_cluster_size: int, min_samples: int, **selection: Any) -> np.ndarray:
        if min_cluster_size > len(embedding):
            return np.full(len(embedding), -1, np.int32)
        own, stability = condensed(min_cluster_size, min_samples)
        return get_clusters(own, dict(stability), **selection)[0].astype(np.int32)  # it writes to the dict

    for cut in cuts:
        yield labels(
            cut["min_cluster_size"], cut["min_samples"], **{name: cut[name] for name in SELECTION if name in cut}
        )
