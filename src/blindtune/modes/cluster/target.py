"""The cluster target: search, choose, grow the tree, label every row, and judge."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from blindtune.config.loader import Config
from blindtune.constants import (
    DIRECT_COLUMNS,
    MOST_REPEATS,
    PURSUED,
    REFIT_SHARE,
    SHAPE_COLUMNS,
    SWEPT_MAPS,
)
from blindtune.contracts import Fits, Given, Outcome, Searched, Session
from blindtune.errors import FitFailed, InputError, listing
from blindtune.features.spec import Data
from blindtune.maps.preparations import suited_preparations
from blindtune.maps.script import hdbscan_script, umap_script
from blindtune.maps.settings import HDBSCAN_SETTINGS, PREPARATION, pick
from blindtune.maps.stored import FittedRows
from blindtune.maps.target import MapTarget
from blindtune.model import Measurement, Params, Trial
from blindtune.modes.cluster.findings import Copies
from blindtune.modes.cluster.labelling import Labeller, Selection
from blindtune.modes.cluster.null.verdict import against_copies, judge
from blindtune.modes.cluster.null.words import are_like_shuffled
from blindtune.modes.cluster.outputs import Results
from blindtune.modes.cluster.search import finalists, rescore, space
from blindtune.modes.cluster.search.rows import Context, subset_size
from blindtune.modes.cluster.search.scoring import (
    DIRECTIONS,
    STARFOLD,
    WITNESSED,
    GapScorer,
    Protocol,
    Scorer,
    is_witnessed,
)
from blindtune.modes.cluster.search.sweep import sweep, weed
from blindtune.modes.cluster.spec import Cluster
from blindtune.modes.cluster.tree import tasks
from blindtune.modes.cluster.tree.growing import Grower
from blindtune.seeds import derive_seed
from blindtune.space import Space

POOL_CELLS = 50_000_000
FEWEST_FITTED = 10


class ClusterTarget(MapTarget):
    summary_keys = ("verdict", "n_groups", "margin", "p_value", "transfer", "level", "n_levels")

    def __init__(self, config: Config, folder: Path, given: Given) -> None:
        super().__init__(config, given)
        self._own = own = config.section(Cluster)
        self.libraries = (*self.libraries, "diptest", "scikit-network")
        matrix, folds = self.features.matrix, config.folds
        pooled = self.sample(max(own.sample_rows, min(own.final_rows, POOL_CELLS // matrix.shape[1])))
        self._rows = rows = Selection(len(matrix), self.sample(own.sample_rows), pooled)
        share = len(rows.sampled) / rows.total
        if (fit_rows := subset_size(len(rows.sampled), folds.fraction)) < FEWEST_FITTED:
            raise InputError(
                f"{config.folds_source}: folds.fraction: a subset would hold {fit_rows} rows, "
                f"and needs {FEWEST_FITTED}. Raise it."
            )
        self._choose_space(share, fit_rows)

        self.objective = config.objective or (STARFOLD if own.protocol == "starfold" else WITNESSED)
        self.objective.check_metrics(DIRECTIONS, config.objective_source)
        self._by_gap = own.rank_by == "gap" and own.gap_family != "none"
        self.directions = DIRECTIONS | self.objective.directions
        self.directions |= {"table_score": 1, "copy_score": -1, "gap": 1} if self._by_gap else {}
        searched = self.space.parameters.get("preparation")
        preparations, few_columns = (
            searched.options if searched else [self.preparation],
            matrix.shape[1] <= SHAPE_COLUMNS,
        )
        # The default score has no use for held-out rows, so its subsets can be like those that users will refit on.
        like_refits = is_witnessed(self.objective) and "fraction" not in folds.model_fields_set
        fraction = REFIT_SHARE if like_refits else folds.fraction
        self._protocol = Protocol(
            self._recipe, self.objective, preparations, few_columns, folds.n_splits, share, fraction, config.seed
        )
        self._scorer = self._new_scorer(None)
        self.fits_per_trial = len(self._scorer.draws) * (1 + self._by_gap)
        self.context = self._context = Context(
            pool=matrix if len(pooled) == rows.total else matrix[pooled],
            sampled=np.searchsorted(pooled, rows.sampled),
            repeats=self._repeats(),
            n_measures=self.features.n_measures,
            metric=self.metric,
            family=own.gap_family,
            fraction=fraction,
            widest=self.widest,
            graph_neighbors=own.graph_neighbors,
            seed=config.seed,
        )
        if errors := config.section(Data).errors:
            self.notes.append(f"Confidence allows for the errors of: {listing(errors)}.")
        if share < 1:
            self.notes.append(
                f"The search uses a sample of {len(rows.sampled):,} of the {rows.total:,} distinct rows "
                "(cluster.sample_rows), and the others are placed by their nearest sampled rows. Group sizes are "
                "carried over as shares." + " Rarer groups are looked for afterwards, among all rows." * own.refine
            )

    def _repeats(self) -> np.ndarray:
        """Among flags and categories alone, equal rows are what a peak is made of. Among measures they are mishaps."""
        counts = np.bincount(self.features.origin + 1)[1:][self._rows.sampled]
        return counts.clip(max=1 if self.features.n_measures or len(counts) < self._rows.total else MOST_REPEATS)

    def _choose_space(self, share: float, fit_rows: int) -> None:
        config, own, sampled = self.config, self._own, self._rows.sampled
        chosen: Space | None = config.space
        if chosen is None and own.protocol == "starfold":
            chosen = space.starfold_space(len(sampled), share)
        n_maps = 0 if config.run.optimize.sampler in ("grid", "walk") else own.sweep_maps
        self._sweep = partial(sweep, n_maps=SWEPT_MAPS if n_maps is None else n_maps)
        defaults: Params = {"n_epochs": own.search_epochs, "init": "spectral"}
        if chosen is None:
            suited = suited_preparations(self.features, config.section(Data), self.features.matrix[sampled])
            direct = len(self.features.names) <= DIRECT_COLUMNS and self.metric == "euclidean"
            chosen = space.default_space(len(sampled), share, suited, direct, config.fixed, own.refine)
            chosen = space.with_islands(chosen) if self.features.kind == "components" else chosen
            self.swept, self._sweep = space.SWEPT, partial(weed, n_maps=own.sweep_maps)
            defaults["n_neighbors"] = max(chosen.parameters["n_neighbors"].options)
        self.set_space(chosen, space.SETTINGS | PREPARATION, fit_rows, defaults)
        space.refuse_idle_settings(self.space, self.metric)

    def _recipe(self, params: Params) -> space.Recipe:
        sizes = {"min_cluster_size": 5, "cluster_selection_method": "eom"} | pick(params, HDBSCAN_SETTINGS)
        return space.Recipe(
            preparation=params.get("preparation", self.preparation),
            n_measures=self.features.n_measures,
            metric=self.metric,
            umap={} if params.get("reducer") == "none" else self.umap_settings(params),
            hdbscan=sizes | {"min_samples": sizes.get("min_samples", sizes["min_cluster_size"])},
            table_rows=self._rows.total,
            noise=params.get("noise", "place" if self._own.refine else "keep"),
            graph_neighbors=self._own.graph_neighbors,
        )

    def _new_scorer(self, null: str | None) -> Scorer:
        return (GapScorer if self._by_gap else Scorer)(self._protocol, null)

    def planned_fits(self, n_trials: int) -> int:
        own, subsets = self._own, self.config.folds.n_splits
        again = min(own.rescore_top + 1, n_trials) * subsets * (1 + self._rescore_copies) if own.rescore_top else 0
        return (
            n_trials * self.fits_per_trial * (1 + (own.copies or 0))
            + again
            + own.refits
            + subsets
            + 2
            + PURSUED * bool(self.swept)
        )

    @property
    def _rescore_copies(self) -> int:
        copied = self._own.gap_family != "none" and (self._by_gap or not self._protocol.witnessed)
        return self._own.rescore_copies * copied

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        return await self._scorer.evaluate(fits, trial_id, params)

    async def preview(self, fits: Fits, params: Params) -> float | None:
        return await self._scorer.preview(fits, params)

    async def conclude(self, session: Session, search: Searched) -> Outcome:
        fits, own, rows = session.fits, self._own, self._rows
        session.begin("cutting the maps")
        await self._sweep(fits, self._scorer, search, self.space)
        ranked = self.objective.ranked(search.trials)
        session.begin("checking the best settings")
        choice = await self._choose(fits, ranked, search.trials[0])
        winner = choice.winner
        session.begin("refitting the winner, and testing its groups")
        grower = Grower(fits, self._scorer, self._context, winner, own)
        tree = await grower.grow(ranked, choice.clearest or winner)
        session.begin("labelling all rows")
        labelled = await Labeller(fits, grower, self.features, rows, own, self.config.seed).label(tree)
        best_split = min(tree.best_split, choice.best_split, *labelled.rare_p_values)
        texts = self.features.texts
        if like_shuffled := bool(texts and are_like_shuffled(texts, derive_seed(self.config.seed, "words"))):
            tree, labelled = tree.unproven(), replace(labelled, rare_p_values=[1.0] * len(labelled.rare_p_values))
        copies = partial(self._against_copies, session, search.trials)
        judgement = await judge(min([tree.p_value, *labelled.rare_p_values]), best_split, choice.agreed, copies, own)
        judgement = judgement.model_copy(update={"like_shuffled": like_shuffled})

        _, umap, seed = self._scorer.map_arguments(winner.params, None)
        script = umap_script(umap, seed, self.widest, "hdbscan") + hdbscan_script(
            grower.recipe.hdbscan_on(self._protocol.share)
        )
        fitted = FittedRows(
            X=(await fits.compute(tasks.prepared_rows, grower.view)).map, rows=self.input_rows(rows.sampled)
        )
        return Results(self.features, rows, tree, labelled, judgement, own.refine).outcome(
            winner.trial_id, choice.finalists, script, fitted
        )

    async def _choose(self, fits: Fits, ranked: list[Trial], first: Trial) -> finalists.Choice:
        top = self._own.rescore_top
        if not top:
            return finalists.Choice(ranked[0], [])
        if self._protocol.witnessed and not self._by_gap:
            return await finalists.choose(fits, self._scorer, ranked, top, self._own.alpha)
        return await rescore.rescore(
            fits, self._protocol, rescore.leaders(ranked, first, top), self._rescore_copies, self._by_gap
        )

    async def _against_copies(self, session: Session, trials: list[Trial]) -> Copies:
        async def search_null(number: int) -> float:
            session.begin(f"searching null table {number + 1} of {self._own.copies}")
            scorer = self._new_scorer(f"verdict {number}")
            search = await session.search_again(scorer)
            await self._sweep(session.fits, scorer, search, self.space)
            # A search in which a fit failed is weaker than the table's was, and would flatter it.
            if failed := next((trial for trial in search.trials if trial.status == "failed"), None):
                raise FitFailed(failed.error or "")
            return await self._strength(session.fits, scorer, search.trials)

        return await against_copies(await self._strength(session.fits, self._scorer, trials), search_null, self._own)

    async def _strength(self, fits: Fits, scorer: Scorer, trials: list[Trial]) -> float:
        """The best score. Witnesses agree on one cloud too, so under theirs it is -log10 p of the clearest gap."""
        done = [replace(trial, feasible=True) for trial in trials if trial.status == "ok"]
        if not self._protocol.witnessed:
            return max(self.objective.sign * trial.metrics.get("table_score", trial.score or 0.0) for trial in done)
        tested = await finalists.shortlisted(fits, scorer, self.objective.ranked(done), self._own.rescore_top)
        return -math.log10(min(own.best_split for own in tested) + 1e-20)
