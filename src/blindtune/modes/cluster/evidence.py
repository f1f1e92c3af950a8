"""Gathering the evidence for an answer: its refits, the group of every row, and the test of separation."""

from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.modes.cluster import tasks
from blindtune.modes.cluster.answer import Answer, Dataset, Fit, Part, label_rows
from blindtune.modes.cluster.findings import Split
from blindtune.modes.cluster.model import ClusterModel, Placed
from blindtune.modes.cluster.search.rows import View
from blindtune.modes.cluster.validation.observations import without_false_peaks
from blindtune.modes.cluster.validation.separation import corrected, within_batches
from blindtune.modes.cluster.validation.shuffled_words import are_like_shuffled
from blindtune.modes.cluster.validation.stability import Stability, stability
from blindtune.seeds import derive_seed

OTHER_LEVELS_REFITS = 2


@dataclass(frozen=True)
class Evidence:
    model: ClusterModel
    placed: Placed
    """Of all distinct rows."""
    stability: Stability
    """Of `cluster`, as the study's own search gave it."""
    recurrences: list[dict[int, float]]
    """For each level, by group. A group of `cluster` has that level's figure wherever it stands."""
    splits: list[Split]
    like_shuffled: bool
    """Whether these are texts whose words go together no more than shuffled ones. No valley then counts."""
    follows_batch: bool
    """Whether a valley did not count, since it lay between batches."""


async def gather(fits: Fits, data: Dataset, answer: Answer, winner: Fit, plainest: str) -> Evidence:
    """`plainest` is the first of the preparations that were searched."""
    (whole, *divisions), tree = answer.parts, answer.tree

    async def refits_of(part: Part, fit: Fit) -> list[np.ndarray]:
        count = data.settings.refits if part is not whole or fit.trial is winner.trial else OTHER_LEVELS_REFITS
        # Isolated groups are the same at every level, and so are sought again only for that of `cluster`.
        further = part.voters.matrix[part.voters.n_fitted :]
        isolated = fit is answer.fit and bool(answer.isolated.groups)
        arguments = fit.view, fit.recipe, further, data.counts[part.rows], isolated
        work = (fits.fit(tasks.refit, *arguments, derive_seed(data.seed, "refit", number)) for number in range(count))
        return [refit.labels for refit in await all_in_order(work)]

    async def stabilities_at(depth: int) -> list[Stability]:
        """One for each part."""
        sources = [(whole, whole.fits[depth]), *((part, part.fits[0]) for part in divisions)]
        refits = await all_in_order(refits_of(*source) for source in sources)
        return [
            stability(tree.groups[depth][part.voters.labels], fit.labels, again)
            for (part, fit), again in zip(sources, refits, strict=True)
        ]

    async def labelled() -> tuple[ClusterModel, Placed]:
        model = answer.model([found.confidence for found in await stabilities_at(tree.level)])
        return model, await label_rows(fits, model, answer.matrix, data.features.errors)

    # The preparation that parts the groups best need not show their valleys best.
    searched = data.features.matrix[data.sampled]
    names = dict.fromkeys(without_false_peaks(name, searched) for name in (winner.view.preparation, plainest))
    views = [replace(winner.view, preparation=name) for name in names]
    work: list[Awaitable[Any]] = [labelled(), _test(fits, data, answer, views)]
    (model, placed), splits, *by_level = await all_in_order([*work, *map(stabilities_at, range(len(tree.groups)))])
    levels, texts = tree.groups[:, placed.leaves], data.features.texts
    recurrences = [_recurrences(answer, *pair) for pair in zip(tree.groups, by_level, strict=True)]
    of_cluster = {tree.leaves(group): value for group, value in recurrences[tree.level].items()}
    recurrences = [
        {group: of_cluster.get(tree.leaves(group, depth), value) for group, value in level.items()}
        for depth, level in enumerate(recurrences)
    ]
    if like_shuffled := bool(texts and are_like_shuffled(texts, derive_seed(data.seed, "words"))):
        splits = [split.model_copy(update={"p_raw": 1.0}) for split in splits]
    vouched = within_batches(splits, levels, data.features.batch_codes)
    stable = by_level[tree.level][0]
    return Evidence(model, placed, stable, recurrences, corrected(vouched), like_shuffled, vouched != splits)


def _recurrences(answer: Answer, groups: np.ndarray, stabilities: list[Stability]) -> dict[int, float]:
    """The parts of a split group come back, or not, in the refits of their own search."""
    found = dict[int, float]()
    for part, measured in zip(answer.parts, stabilities, strict=True):
        present = [group for group in np.unique(groups[part.voters.labels]).tolist() if group >= 0]
        if len(present) > 1 or not part.within:
            found |= {group: float(measured.recurrence[group]) for group in present}
    return found


async def _test(fits: Fits, data: Dataset, answer: Answer, views: list[View]) -> list[Split]:
    """The parts of a split group are tested against each other in the features of their own search."""
    (whole, *divisions), seed = answer.parts, derive_seed(data.seed, "test")
    # Only rows that vote need their groups: the test places the others itself.
    leaves = np.full(len(answer.matrix), -1)
    leaves[whole.rows] = whole.voters.labels
    if divisions:
        voting = np.unique(np.concatenate([part.rows for part in answer.parts]))
        leaves[voting] = (await label_rows(fits, answer.model(), answer.matrix[voting])).leaves
    levels = answer.tree.groups[:, leaves]

    def uncorrected(rows: np.ndarray) -> np.ndarray | None:
        return None if data.features.uncorrected is None else data.features.uncorrected[rows]

    # Of an isolated group's rows outside the sample, every other one draws, and the rest may be held out.
    drawing = whole.rows[len(data.sampled) :: 2]
    further = np.setdiff1d(drawing, data.pooled)
    rows = np.append(data.pooled, further)
    facts = data.counts[rows], levels[:, rows], ~np.isin(rows, np.append(data.sampled, drawing))
    arguments = data.features.matrix[further], facts, answer.fit.recipe.noise == "field", seed, uncorrected(rows)
    tested = await all_in_order(fits.compute(tasks.separate_groups, view, *arguments) for view in views)
    splits = [split for found in tested for split in found.splits]
    for part in divisions:
        inside = levels[:, part.rows]
        facts = data.counts[part.rows], inside, np.zeros(len(part.rows), bool)
        arguments = part.voters.matrix[:0], facts, False, seed, uncorrected(part.rows)
        found = await fits.compute(tasks.separate_groups, part.fits[0].view, *arguments)
        splits = [split for split in splits if not np.isin([split.group, split.other], inside[split.level - 1]).all()]
        # The parts are nearer to each other than to any other group, whose closeness is at most 1.
        splits += [split.model_copy(update={"closeness": 3 + np.tanh(split.closeness)}) for split in found.splits]
    return sorted(splits, key=lambda split: (split.level, split.group, split.other))
