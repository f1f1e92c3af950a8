"""The cluster target: UMAP and HDBSCAN on subsets of a table, judged without labels."""

from pathlib import Path
from typing import Any

from blindtune.config.loader import Config
from blindtune.contracts import Fits, Given, Outcome, Searched, Session, all_in_order
from blindtune.errors import InputError
from blindtune.maps.settings import HDBSCAN_SETTINGS, UMAP_SETTINGS, hdbscan_settings, smallest
from blindtune.maps.target import MapTarget
from blindtune.model import Measurement, Params, Trial
from blindtune.modes.cluster import grouping, rescore
from blindtune.modes.cluster.finishing import Finished, finish
from blindtune.modes.cluster.labelling import Labelling
from blindtune.modes.cluster.rows import Context, Selection, subset_size
from blindtune.modes.cluster.scoring import DIRECTIONS, STANDARD, GapScorer, Recipe, Scorer
from blindtune.modes.cluster.spec import Cluster
from blindtune.modes.cluster.sweep import sweep
from blindtune.modes.cluster.verdict import Evidence, gather_evidence, judge
from blindtune.space import Parameter, Space

FINAL_CELLS = 50_000_000
FEWEST_FITTED = 10


class ClusterTarget(MapTarget):
    summary_keys = ("verdict", "n_groups", "margin", "p_value")

    def __init__(self, config: Config, folder: Path, given: Given) -> None:
        super().__init__(config, given)
        self._own = own = config.section(Cluster)
        total, columns = self.features.matrix.shape
        sampled = self.sample(own.sample_rows)
        fitted = self.sample(max(own.sample_rows, min(own.final_rows, FINAL_CELLS // columns)))
        self._rows = Selection(total, sampled, fitted)
        self._share = len(sampled) / total
        rows = subset_size(len(sampled), config.folds.fraction)
        if rows < FEWEST_FITTED:
            raise InputError(
                f"{config.folds_source}: folds.fraction: a subset would hold {rows} rows, "
                f"and needs {FEWEST_FITTED}. Raise it."
            )
        space = config.space or _default_space(len(sampled), self._share)
        self.set_space(space, UMAP_SETTINGS | HDBSCAN_SETTINGS, rows, own.search_epochs)

        self.objective = config.objective or STANDARD
        self.objective.check_metrics(DIRECTIONS, config.objective_source)
        self._copied = own.gap_family != "none"
        self._by_gap = own.rank_by == "gap" and self._copied
        self.directions = DIRECTIONS | self.objective.directions
        self.directions |= {"table_score": 1, "copy_score": -1, "gap": 1} if self._by_gap else {}
        self.fits_per_trial = config.folds.n_splits * (1 + self._by_gap)
        self._copies = own.copies if self._copied else 0
        self._sweep_maps = 0 if config.run.optimize.sampler in ("grid", "walk") else own.sweep_maps

        self._recipe = Recipe(
            self.umap_settings,
            lambda params: hdbscan_settings(params, self._share),
            self.objective,
            config.folds.n_splits,
            config.seed,
        )
        self._scorer = self._new_scorer(None)
        self.context = Context(
            self.matrix if len(fitted) == total else self.matrix[fitted],
            self._rows.sampled_among_fitted,
            self.metric,
            own.gap_family,
            config.folds.fraction,
            self.widest,
            own.graph_neighbors,
            config.seed,
        )
        if self._share < 1:
            self.notes.append(self._sample_note(len(sampled), total))

    def _sample_note(self, sampled: int, total: int) -> str:
        searched = self.space.parameters.get("min_cluster_size")
        size = self._recipe.hdbscan({"min_cluster_size": smallest(searched)} if searched else {})["min_cluster_size"]
        least = size / self._share / self.config.folds.fraction
        return (
            f"The search uses a sample of {sampled:,} of the {total:,} distinct rows, and the others are placed by "
            f"their nearest sampled rows. Group sizes are carried over as shares. A group under about "
            f"{least:,.0f} rows ({least / total:.2%}) cannot be found; cluster.sample_rows raises the sample."
        )

    def _new_scorer(self, copy: str | None) -> Scorer:
        return (GapScorer if self._by_gap else Scorer)(self._recipe, copy, "search")

    def planned_fits(self, n_trials: int) -> int:
        own, subsets = self._own, self.config.folds.n_splits
        finalists = min(own.rescore_top + 1, n_trials) if own.rescore_top else 0
        rescores = finalists * subsets * (1 + own.rescore_copies * self._copied)
        return n_trials * self.fits_per_trial * (1 + self._copies) + rescores + own.refits + 2

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        return await self._scorer.evaluate(fits, trial_id, params)

    async def preview(self, fits: Fits, params: Params) -> float:
        return await self._scorer.preview(fits, params)

    async def conclude(self, session: Session, search: Searched) -> Outcome:
        fits, trials = session.fits, search.trials
        session.begin("checking the best settings")
        await sweep(fits, self._scorer, search, self.space, self._sweep_maps)
        results: list[Any] = await all_in_order([self._verdict(session, trials), self._choose(fits, trials)])
        verdict, (finished, findings) = results
        session.begin("labelling all rows")
        return await Labelling(self, self._rows, finished).outcome(fits, verdict, findings)

    async def _choose(self, fits: Fits, trials: list[Trial]) -> tuple[Finished, dict[str, Any]]:
        """The winner with its groups, and the findings of the re-score."""
        own, ranked, findings = self._own, self.objective.ranked(trials), dict[str, Any]()
        winner = ranked[0]
        if own.rescore_top:
            finalists, copies = rescore.finalists(ranked, trials, own.rescore_top), own.rescore_copies * self._copied
            table = await rescore.rescore(fits, self._recipe, finalists, copies, self._by_gap)
            winner, findings = table[0].trial, rescore.describe(table)
        panel = grouping.panel(self._scorer, trials) if own.refine else []
        return await finish(fits, self._scorer, winner, panel, self._rows, own.refits), findings

    async def _verdict(self, session: Session, trials: list[Trial]) -> dict[str, Any]:
        async def search_copy(number: int) -> Evidence:
            self._copies = max(self._copies, number + 1)  # a close call takes more than were planned
            session.begin(f"searching structureless copy {number + 1} of {self._copies}")
            scorer = self._new_scorer(f"verdict {number}")
            search = await session.search_again(scorer)
            await sweep(session.fits, scorer, search, self.space, self._sweep_maps)
            return await gather_evidence(session.fits, scorer, search.trials)

        if not self._copies:
            return {}
        return await judge(await gather_evidence(session.fits, self._scorer, trials), search_copy, self._own)


def _default_space(rows: int, share: float) -> Space:
    """The range of the group size follows the sample, and is stated in rows of the whole table."""
    low, high = (round(size / share) for size in (5, min(max(50, rows // 20), 1023)))
    parameters = {
        "n_neighbors": Parameter(type="int", low=5, high=100, log=True),
        "min_dist": Parameter(type="float", low=0, high=0.5),
        "n_components": Parameter(type="int", low=2, high=10),
        "min_cluster_size": Parameter(type="int", low=low, high=high, log=True),
        "min_samples": Parameter(type="float", low=0.05, high=1, log=True, share_of="min_cluster_size"),
        "cluster_selection_method": Parameter(type="categorical", choices=["eom", "leaf"]),
    }
    return Space(parameters, "the default space")
