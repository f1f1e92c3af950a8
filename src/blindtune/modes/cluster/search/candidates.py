"""The finished trials of a search with their groups, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from blindtune.contracts import Fits, all_in_order
from blindtune.metrics.groups import adjusted_rand
from blindtune.model import Measurement, Params, Trial
from blindtune.modes.cluster import hints as steering
from blindtune.modes.cluster import selection
from blindtune.modes.cluster.search.scoring import Scorer
from blindtune.modes.cluster.search.space import Recipe

FINALISTS_SUBSETS = (("finalists 0", 0.95), ("finalists 1", 0.95))
"""These fits help to choose, so they are not the refits by which the answer's stability is measured."""


@dataclass(frozen=True)
class Candidates:
    """The best comes first."""

    scorer: Scorer
    trials: list[Trial]
    labels: np.ndarray
    scores: np.ndarray

    @classmethod
    async def of(cls, fits: Fits, scorer: Scorer, trials: Sequence[Trial]) -> "Candidates":
        ranked = scorer.problem.objective.ranked(trials)
        labels = np.array([(await scorer.candidate(fits, trial.params)).labels for trial in ranked])
        return cls(scorer, ranked, labels, np.array([trial.score for trial in ranked]))

    def recipe(self, trial: Trial) -> Recipe:
        return self.scorer.problem.recipe(trial.params)

    def where(self, kept: Sequence[bool]) -> "Candidates":
        """All of them, if none is `kept`."""
        places = np.flatnonzero(kept if any(kept) else [True] * len(kept))
        return Candidates(
            self.scorer, [self.trials[place] for place in places], self.labels[places], self.scores[places]
        )

    def of_clusterers(self, names: Sequence[str]) -> "Candidates":
        return self.where([self.recipe(trial).clusterer in names for trial in self.trials])

    def with_groups(self, fewest: int, most: float) -> "Candidates":
        return self.where([fewest <= trial.metrics["n_groups"] <= most for trial in self.trials])

    async def winner(self, fits: Fits, n_finalists: int, hints: steering.Hints | None = None) -> Trial:
        if hints:
            # A few hints cannot tell finer differences, and one grouping must not take every place.
            rounded = steering.merits(self.labels, self.scores, hints).clip(0).round(2)
            merits = selection.highest(rounded, n_finalists or 1)
        else:
            has_background = np.array([self.recipe(trial).noise == "field" for trial in self.trials])
            pool = selection.Pool(self.labels, self.scores, has_background)
            merits = selection.finalists(pool, await self.scorer.references(fits), n_finalists or 1)
        stabilities = dict.fromkeys(merits, 1.0)
        if n_finalists and len(merits) > 1:
            # Each map must be fitted again, so those on the best one come first, and of equals on the cheapest.
            maps = {place: self._map_of(self.trials[place]) for place in merits}
            best = min(merits, key=lambda place: (-merits[place], maps[place][1].get("n_neighbors", 0)))
            first = [place for place in merits if maps[place] == maps[best]]
            stabilities = await self._stabilities(fits, first)
            if not selection.is_settled(merits, stabilities):
                stabilities = await self._stabilities(fits, list(merits))
        return self.trials[selection.steadiest(merits, stabilities)]

    def _map_of(self, trial: Trial) -> tuple[str, Params]:
        return (recipe := self.recipe(trial)).preparation, recipe.umap

    async def _stabilities(self, fits: Fits, places: list[int]) -> dict[int, float]:
        settings = [self.trials[place].params for place in places]
        again = await all_in_order(self.scorer.fit(fits, settings, subset) for subset in FINALISTS_SUBSETS)
        return {
            place: float(np.mean([adjusted_rand(self.labels[place], refit.labels) for refit in refits]))
            for place, *refits in zip(places, *again, strict=True)
        }


@dataclass
class SideSearch:
    """The trials of a search within one group, which are no rows of the study's trials.csv."""

    trials: list[Trial] = field(default_factory=list)

    def add_sweep(self, point: Params, measurement: Measurement) -> None:
        self.trials.append(Trial(len(self.trials), point, point, "ok", feasible=True, **vars(measurement)))
