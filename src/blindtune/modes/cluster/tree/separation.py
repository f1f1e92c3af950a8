"""The test of separation: is there a valley of density between two groups? Every function here is plain.

Rows are laid on the line that best tells the groups apart. Were there one peak, no stretch between the groups would be
emptier than a stretch on each side of it. The evidence is the likelihood ratio of the best such three stretches. Curved
groups have no straight valley, so the same is asked again of ever fewer rows around the place where they come closest.
"""

import numpy as np
from scipy import linalg, special
from scipy.spatial.distance import cdist

from blindtune.constants import (
    CHOICES,
    CLOSE_UPS,
    EDGES,
    FEWEST_ROWS,
    HOLLOW,
    RIDGE,
    ROWS_PER_AXIS,
    TUBE,
    WIDTHS,
)


def separation(
    points: np.ndarray, first: np.ndarray, second: np.ndarray, steps: tuple[np.ndarray, ...], strict: bool = True
) -> float:
    """The p-value of one split, allowing for its having been chosen on these rows. `steps` are from `column_steps`.

    Unless `strict`, it allows less for curves and steps. That finds shallower valleys, but cannot vouch for them.
    """
    sizes = sorted([first.sum(), second.sum()])
    if sizes[0] < FEWEST_ROWS:
        return 1.0
    contact, bridges = _contact(points[first], points[second])
    hollow = _is_hollow(points[first]) or _is_hollow(points[second])
    p_value = _view(points, first, second, None if hollow else contact, steps, strict)
    # A category that goes with the groups draws the line to itself and is blurred, so the others are asked alone.
    if 0 < len(steps[0]) < points.shape[1] and p_value > 1e-8:
        smooth = points @ linalg.null_space(steps[0])
        alone = separation(smooth, first, second, (np.zeros((0, smooth.shape[1])), steps[1][:, :0]), strict)
        p_value = min(p_value, alone / CHOICES)
    away = ((points - contact[0]) ** 2).sum(axis=1)
    reaches = [max(np.sort(away[side])[:n][-1] for side in (first, second)) for n in CLOSE_UPS if 2 * n <= sizes[1]]
    views = [(away <= reach, contact[((contact - contact[0]) ** 2).sum(axis=1) <= reach / 4]) for reach in reaches]
    # Where one group wraps around the other, no ball shows a straight valley, but a tube across the gap does.
    views += [(_across(points, *bridge), bridge.mean(axis=0, keepdims=True)) for bridge in bridges]
    for near, touching in views:
        if p_value < 1e-8 or min(first[near].sum(), second[near].sum()) < FEWEST_ROWS:
            continue
        own = _view(points[near], first[near], second[near], touching, (steps[0], steps[1][near]), strict)
        # The clustering could have put the border in as many places as such neighbourhoods fit into the groups.
        p_value = min(p_value, own * sum(sizes) / (first | second)[near].sum())
    return float(min(1.0, CHOICES * p_value))


def _across(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The rows in a tube that is as wide as the way from `start` to `end`, and three times as long."""
    centred, length = points - (start + end) / 2, max(float(np.linalg.norm(end - start)), 1e-300)
    along = centred @ (end - start) / length
    return np.asarray((abs(along) <= 1.5 * length) & ((centred**2).sum(axis=1) - along**2 <= length**2 / 4))


def _contact(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points midway between the groups where they come closest, the closest first; and two pairs of rows across."""
    few, many = (own[:: 1 + len(own) // 600] for own in sorted([first, second], key=len))
    distances = cdist(few, many, "sqeuclidean")
    nearest = np.argpartition(distances, FEWEST_ROWS - 1)[:, :FEWEST_ROWS]
    order = np.argsort(np.take_along_axis(distances, nearest, 1).max(axis=1), kind="stable")
    closest = order[: np.clip(len(few) // 5, 3, 10)]
    ends = closest[[0, -1]]  # the very closest may be a stray
    bridges = np.stack([few[ends], many[nearest[ends, -1]]], axis=1)
    return (few[closest] + many[nearest[closest]].mean(axis=1)) / 2, bridges


def _view(
    points: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    contact: np.ndarray | None,
    steps: tuple[np.ndarray, ...],
    strict: bool,
) -> float:
    """Hollow groups have no `contact` that would tell how they bend, so they get the most allowance."""
    along, members = _discriminant(points, first, second, steps, 0.5 if strict else 0.25), first | second
    low, high = np.median(along[first]), np.median(along[second])
    start, end = points[first].mean(axis=0), points[second].mean(axis=0)
    if high <= low or not (length := np.linalg.norm(end - start)):
        return 1.0
    along = (along - low) / (high - low)
    if contact is None:
        return _scan(along, members, 0.1)

    def squared_offset(rows: np.ndarray) -> np.ndarray:
        return np.maximum(((rows - start) ** 2).sum(axis=1) - ((rows - start) @ (end - start) / length) ** 2, 0)

    # An even arc casts a shadow that is thinner in the middle, by the cosine of the angle through which it turns.
    offsets, detour = squared_offset(points), np.median(squared_offset(contact))
    middle, peaks = members & (abs(along - 0.5) < 0.2), members & (abs(abs(along - 0.5) - 0.5) < 0.25)
    bend = detour - np.median(offsets[peaks if peaks.any() else members])
    if strict and middle.sum() >= FEWEST_ROWS:  # among many columns of noise, only the mean shows the bend
        mean = squared_offset(points[middle].mean(axis=0, keepdims=True))[0]
        bend = max(bend, mean - 2 * offsets[middle].mean() / middle.sum())
    floor = max(np.cos(2 * np.arctan(2 * np.sqrt(max(bend, 0)) / length)), 0.25)
    # Other rows count against a valley, or one group in between would make one. A tube keeps the far ones out.
    least = detour * (2 if floor < 0.9 else 1)
    tubes = {max(np.quantile(offsets[side], TUBE), least) for side in (first, second) if not members.all()}
    return min(_scan(along[offsets <= tube], members[offsets <= tube], floor) for tube in (*tubes, np.inf))


def _discriminant(
    points: np.ndarray, first: np.ndarray, second: np.ndarray, steps: tuple[np.ndarray, ...], blur: float
) -> np.ndarray:
    """Each row's place on a ridge discriminant that was fitted without it: some line parts any two sets of rows.

    This is `RidgeCV`'s leave-one-out formula. Its checks would cost ten times the sums, thousands of times a study.
    """
    members = first | second
    centred = points - points[members].mean(axis=0)
    own, target = centred[members], second[members] - second[members].mean()
    kept = max(2, len(own) // ROWS_PER_AXIS)
    scatter, axes = (part[..., -kept:] for part in np.linalg.eigh(own.T @ own))
    scores = own @ axes
    between = scores.T @ target
    within = max(scatter.sum() - between @ between / (target @ target), 1e-9 * scatter.sum(), 1e-300)
    inverse = 1 / (np.maximum(scatter, 0) + RIDGE * within / len(scatter))
    direction, leverage = axes @ (inverse * between), scores**2 @ inverse + 1 / len(own)
    along = centred @ direction
    along[members] = (along[members] - leverage * target) / np.maximum(1 - leverage, 1e-9)

    # The empty space between two values of a flag, a rating or a count is no valley, so it is blurred away.
    moves, places = steps
    apart = np.minimum(2 * np.abs(places[first].mean(axis=0) - places[second].mean(axis=0)), 1)
    jump = np.abs(moves @ direction * apart).max(initial=0)
    return along + blur * jump * np.random.default_rng(0).normal(size=len(along))


def _is_hollow(rows: np.ndarray) -> bool:
    """Whether a group's centre lies outside it, as a ring's does. Its shadow on a line can then have any shape."""
    rows = rows[:: 1 + len(rows) // 200]
    distances = np.sort(cdist(np.vstack([rows.mean(axis=0), rows[:: 1 + len(rows) // 40]]), rows))
    return bool(distances[0, FEWEST_ROWS - 2] > HOLLOW * np.median(distances[1:, FEWEST_ROWS - 1]))


def _scan(along: np.ndarray, members: np.ndarray, floor: float) -> float:
    """The tail of the clearest valley, if one peak could leave `floor` of its density there."""
    edges = np.linspace(*EDGES)
    starts, widths = (own.ravel() for own in np.meshgrid(np.arange(len(edges)), WIDTHS))
    starts, ends = starts[starts + widths < len(edges)], (starts + widths)[starts + widths < len(edges)]
    inner = (edges[starts] > -1e-9) & (edges[ends] < 1 + 1e-9)
    below, members_below = (np.searchsorted(np.sort(own), edges) for own in (along, along[members]))
    valley, peak = (below[ends] - below[starts])[inner, None], members_below[ends] - members_below[starts]
    width = floor * (ends - starts)[inner, None]
    expected = (valley + peak) * width / (width + ends - starts)
    sides = ends <= starts[inner, None], starts >= ends[inner, None]
    lower = (valley < expected) & (sides[0] | sides[1])
    pairs = (valley, expected), (peak, valley + peak - expected)
    deviance = 2 * sum(special.rel_entr(*own, where=lower, out=np.zeros(expected.shape)) for own in pairs)
    left, right = ((deviance * side).max(axis=1) for side in sides)
    return float(special.ndtr(-np.sqrt(max(np.minimum(left, right).max(), 0))))


def column_steps(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, a typical value and the step from it to the next. A pile at one end steps to the rest."""
    ordered = np.sort(matrix.astype(np.float64), axis=0)
    base, step = ordered[len(ordered) // 2].copy(), np.zeros(matrix.shape[1])
    for index, column in enumerate(ordered.T):
        values, counts = np.unique(column, return_counts=True)
        if 1 < len(values) < len(column):
            end = values[0 if counts[0] >= counts[-1] else -1]
            step[index] = np.median(np.diff(values))
            if max(counts[0], counts[-1]) >= 5 * np.median(counts) or len(values) == 2:
                base[index], step[index] = end, np.median(column[column != end]) - end
    return base, step
