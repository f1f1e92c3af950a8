"""The test of separation: which groups are compared, on which rows, and how the p-values are combined."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import default_rng

from blindtune.metrics.batches import mixing
from blindtune.metrics.groups import majority, vote
from blindtune.models.clusterers import leiden_groups
from blindtune.models.neighbors import nearest_others, neighbors_among
from blindtune.modes.cluster.findings import Split, best_of_each_pair
from blindtune.modes.cluster.fitting.noise import fill_noise
from blindtune.modes.cluster.validation.observations import Observations
from blindtune.modes.cluster.validation.unfolding import Unfolding
from blindtune.modes.cluster.validation.valley import Labelled, Valley, held_out_valley

PARTITIONS = 7
"""Odd, so that the median is one of them, and can be drawn."""
MOST_DRAWING = 2_500
PIECE_RESOLUTION = 3.0
"""Leiden's, high enough that a piece seldom lies in two groups."""
TESTABLE_ROWS = 20
"""A smaller group seldom has a piece of its own among a third of the rows."""
BINS = 24
LEAST_MIXING = 0.3


def separate(
    observed: Observations, levels: np.ndarray, unsearched: np.ndarray, has_background: bool, rng: np.random.Generator
) -> list[Split]:
    """Tests neighbouring groups of each level for a valley of density, on rows that did not draw them.

    A third of the rows draws: Leiden cuts it into small pieces, and each piece counts for the reported group that
    holds most of it. Each other row goes with its five nearest drawing rows, and these held-out rows are tested.
    That is done on several random partitions, and twice the median p-value is valid whatever their dependence
    (Rüger 1978; Meinshausen, Meier and Bühlmann 2009). Where the search left out enough rows, those are the held-out
    ones, and one partition is all there is.

    `levels` has a labeling of the distinct rows for each level, and `unsearched` marks those that no fit has seen.
    """
    from scipy import sparse

    points, free = observed.points, unsearched[observed.rows]
    searched = np.flatnonzero(~free)
    neighbors, distances = nearest_others(points[searched], 15)
    count, width = neighbors.shape
    graph = sparse.csr_array(
        (distances.ravel() + 1e-9, neighbors.ravel(), np.arange(count + 1) * width), (count, count)
    )
    levels = levels[:, observed.rows[searched]]
    if not has_background:  # rows that were merely left as noise must not leave a valley behind
        levels = np.array([fill_noise(labels, neighbors) for labels in levels])
    pairs = [
        (depth, *pair)
        for depth, labels in enumerate(levels)
        for pair in neighbouring_pairs(points[searched], labels, neighbors)
    ]

    valleys: list[list[Valley]] = [[] for _ in pairs]
    for drawing, held_out in _partitions(searched, np.flatnonzero(free), rng) if pairs else ():
        blur_seed = rng.integers(2**32)  # each pair starts from it, so that its test does not depend on the others
        drawn, tested = points[searched[drawing]], points[held_out]
        nearest = nearest_others(drawn, np.clip(len(drawn) // 8, 3, 10))[0]
        (pieces,) = leiden_groups(drawn, nearest, [{"resolution": PIECE_RESOLUTION}])
        voters = neighbors_among(tested, drawn, 5)[0]
        groups = [majority(pieces, labels[drawing])[pieces] for labels in levels]
        sides = [(Labelled(drawn, labels), Labelled(tested, vote(labels[voters]))) for labels in groups]
        for found, (depth, first, second, _) in zip(valleys, pairs, strict=True):
            found.append(held_out_valley(*sides[depth], (first, second), observed.steps, default_rng(blur_seed)))
    unfolding = Unfolding(graph, int(rng.integers(2**32)))
    return [_split(pair, found, unfolding, levels[pair[0]]) for pair, found in zip(pairs, valleys, strict=True)]


def corrected(splits: Sequence[Split]) -> list[Split]:
    """Weighted Bonferroni (Rosenthal and Rubin 1983): the levels share alpha equally, and a level's pairs its share."""
    pairs = Counter(split.level for split in splits)
    return [
        split.model_copy(update={"p_value": min(1.0, split.p_raw * len(pairs) * pairs[split.level])})
        for split in splits
    ]


def within_batches(splits: Sequence[Split], levels: np.ndarray, batches: np.ndarray) -> list[Split]:
    """Where a row's batch tells in which of two groups it lies, the valley between them is no evidence for groups."""

    def follows_batch(split: Split) -> bool:
        labels = levels[split.level - 1]
        rows = np.isin(labels, [split.group, split.other])
        return bool(np.ptp(batches) and mixing(batches[rows], labels[rows]) < LEAST_MIXING)

    return [split.model_copy(update={"p_raw": 1.0}) if follows_batch(split) else split for split in splits]


def deciding_splits(splits: Sequence[Split], levels: np.ndarray, depth: int) -> dict[int, Split]:
    """A group's p-value is that of the pair with its nearest neighbour, or its parent's if it is all of that.

    Otherwise a separated group would lose its proof when its neighbour is cut into parts that are too small to test.
    """
    ordered = sorted((split for split in splits if split.level == depth + 1), key=lambda split: split.closeness)
    best = {split.pair: split for split in best_of_each_pair(ordered)}
    found = {group: best[split.pair] for split in ordered for group in (split.group, split.other)}
    for parent, split in deciding_splits(splits, levels, depth - 1).items() if depth else ():
        child, *others = np.unique(levels[depth][levels[depth - 1] == parent]).tolist() or [-1]
        if child >= 0 and not others and (child not in found or split.p_value < found[child].p_value):
            found[child] = split
    return found


def neighbouring_pairs(points: np.ndarray, labels: np.ndarray, neighbors: np.ndarray) -> list[tuple[int, int, float]]:
    """The spanning tree of the closest groups, which holds each group's nearest neighbour; each with its closeness.

    Groups are close by the share of neighbours that they have in each other, and else by their centres. A group
    that is too small to test is farthest from all, so that it cannot stand between two others.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.spatial.distance import cdist

    numbers = np.unique(labels[labels >= 0])
    if len(numbers) < 2:
        return []
    links = np.zeros((labels.max() + 2,) * 2)
    np.add.at(links, (labels[:, None], labels[neighbors]), 1)
    links = (links + links.T)[np.ix_(numbers, numbers)]
    centres, volumes = [points[labels == group].mean(axis=0) for group in numbers], np.maximum(links.sum(axis=1), 1)
    closeness = np.where(links > 0, links / np.sqrt(np.outer(volumes, volumes)), -cdist(centres, centres))
    is_tiny = np.bincount(labels[labels >= 0])[numbers] < TESTABLE_ROWS
    closeness -= (1 + np.ptp(closeness)) * np.add.outer(is_tiny, is_tiny, dtype=int)
    tree = minimum_spanning_tree(np.triu(2 - closeness, 1)).tocoo()
    ends = sorted(sorted(pair) for pair in zip(tree.row, tree.col, strict=True))
    return [(int(numbers[one]), int(numbers[other]), float(closeness[one, other])) for one, other in ends]


def _partitions(
    searched: np.ndarray, free: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The drawing rows, as places among the searched ones, and the held-out rows."""
    if len(free) >= len(searched):
        yield np.arange(len(searched)), free
        return
    for _ in range(PARTITIONS):
        drawing, others = np.split(rng.permutation(len(searched)), [min(len(searched) // 3, MOST_DRAWING)])
        yield drawing, np.append(searched[others], free)


def _split(pair: tuple[int, int, int, float], valleys: list[Valley], unfolding: Unfolding, labels: np.ndarray) -> Split:
    depth, first, second, closeness = pair
    median = sorted(valleys, key=lambda valley: valley.p_value)[len(valleys) // 2]
    p_raw = min(1.0, min(len(valleys), 2) * median.p_value)
    if p_raw < 1:
        p_raw = max(p_raw, unfolding.p_value(labels, (first, second)))
    edges = np.histogram_bin_edges(np.append(median.first, median.second), BINS)
    return Split(
        level=depth + 1,
        group=first,
        other=second,
        rows=len(median.first) + len(median.second),
        statistic=median.dip,
        p_raw=p_raw,
        closeness=closeness,
        histograms=[np.histogram(side, edges)[0].tolist() for side in (median.first, median.second)],
    )
