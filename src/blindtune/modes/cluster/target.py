"""The cluster target: what is searched, and the steps from the trials to the files."""

import asyncio
import itertools
import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blindtune.config.loader import Config
from blindtune.contracts import Fits, Given, Outcome, Searched, Session
from blindtune.errors import FitFailed, InputError, listing
from blindtune.features.batches import Method
from blindtune.features.extract import Features
from blindtune.features.spec import Data
from blindtune.maps.corrections import correction_in
from blindtune.maps.preparations import suited_preparations
from blindtune.maps.settings import PREPARATION, Setting
from blindtune.maps.target import MapTarget
from blindtune.model import Measurement, Params, Trial
from blindtune.modes.cluster import tasks
from blindtune.modes.cluster.answer import Answerer, Dataset, Fit
from blindtune.modes.cluster.edits import Edit, parse_edits
from blindtune.modes.cluster.evidence import Evidence, gather
from blindtune.modes.cluster.findings import Doubt, Finalist, Judgement
from blindtune.modes.cluster.maps import draw_maps
from blindtune.modes.cluster.outputs import Results
from blindtune.modes.cluster.search import space, starfold
from blindtune.modes.cluster.search.candidates import Candidates, SideSearch
from blindtune.modes.cluster.search.rows import Context, Sample, subset_size
from blindtune.modes.cluster.search.scoring import DEFAULT_OBJECTIVE, DIRECTIONS, Problem, Scorer, is_default_score
from blindtune.modes.cluster.search.sweep import Sweep, cuts_of
from blindtune.modes.cluster.spec import Cluster
from blindtune.modes.cluster.steering import check_steering, hints_among, review_hints
from blindtune.modes.cluster.validation.separation import corrected
from blindtune.modes.cluster.validation.verdict import against_copies, is_borne_out, judge
from blindtune.seeds import derive_seed
from blindtune.space import Space
from blindtune.store.fits import digest
from blindtune.store.record import Revisions

POOL_CELLS = 50_000_000
FEWEST_FITTED = 10
SWEPT_MAPS = 4
"""In a space of the user's own, or Starfold's, the best maps that are cut again."""


class Choice(NamedTuple):
    """What the search under one batch correction has found. A study without batches has one."""

    candidates: Candidates
    eligible: Candidates
    winner: Trial
    finalists: list[Finalist]


def _trial_in_use(winner: Trial, edits: list[Edit], trials: list[Trial]) -> Trial:
    """A person may have taken another trial, and with it another correction."""
    taken = [edit.trial for edit in edits if edit.trial is not None][-1:]
    return next((trial for trial in trials if trial.trial_id in taken and trial.usable), winner)


class ClusterTarget(MapTarget):
    summary_keys = ("verdict", "n_groups", "margin", "p_value", "transfer", "level", "n_levels")
    sweeps = True

    def __init__(self, config: Config, folder: Path, given: Given) -> None:
        super().__init__(config, given)
        self._settings = settings = config.section(Cluster)
        self._estimator, self._revisions = given.clusterer, given.revisions or Revisions()
        self._edits, self._name = parse_edits(self._revisions.edits), given.study_name
        self.libraries = (*self.libraries, "diptest", "scikit-network")
        self.inputs |= {"the clusterer": repr(given.clusterer)} if given.clusterer else {}
        self.steering = digest(self.features.hints) if self.features.hints else ""
        matrix, hinted = self.features.matrix, self.features.hinted_rows
        sampled = self.sample(settings.sample_rows, hinted)
        pooled = self.sample(max(settings.sample_rows, min(settings.final_rows, POOL_CELLS // matrix.shape[1])), hinted)
        self._hints = hints_among(self.features, sampled)
        data = Dataset(self.features, sampled, pooled, self._hints, settings, config.seed)

        self.objective = config.objective_or(
            starfold.STARFOLD_OBJECTIVE if settings.protocol == "starfold" else DEFAULT_OBJECTIVE
        )
        self.objective.check_metrics(DIRECTIONS, config.objective_source)
        self._by_gap = settings.rank_by == "gap" and settings.gap_family != "none"
        self._on_subsets = self._by_gap or not is_default_score(self.objective)
        self.directions = DIRECTIONS | self.objective.directions
        self.directions |= {"table_score": 1, "copy_score": -1, "gap": 1} if self._by_gap else {}
        check_steering(config, data, self._on_subsets)
        self._choose_space(replace(self.features, matrix=matrix[sampled]))

        self._data = {method: replace(data, features=features) for method, features in self.corrected.items()}
        self._scorers = {method: self._new_scorer(self._problem(method)) for method in self.corrected}
        self.fits_per_trial = config.folds.n_splits * (1 + self._by_gap) if self._on_subsets else 1
        self.context = Context(
            pools={
                self._scorers[method].problem.sample.key: features.matrix[pooled if len(pooled) < len(matrix) else ...]
                for method, features in self.corrected.items()
            },
            sampled=np.searchsorted(pooled, sampled),
            metric=self.metric,
            null_family=settings.gap_family,
            widest=self.widest,
            graph_neighbors=settings.graph_neighbors,
            seed=config.seed,
            estimator=self._estimator,
        )
        if errors := config.section(Data).errors:
            self.notes.append(f"Confidence allows for the errors of: {listing(errors)}.")
        if len(sampled) < len(matrix):
            self.notes.append(
                f"The search uses a sample of {len(sampled):,} of the {len(matrix):,} distinct rows "
                "(cluster.sample_rows). The others get the group of their nearest sampled rows."
            )

    def _choose_space(self, sample: Features) -> None:
        config, settings = self.config, self._settings
        if (fit_rows := subset_size(len(sample.matrix), config.folds.fraction)) < FEWEST_FITTED:
            raise InputError(
                f"{config.folds_source}: folds.fraction: a subset would hold {fit_rows} rows, "
                f"and needs {FEWEST_FITTED}. Raise it."
            )
        chosen, known, share = config.space, space.SETTINGS, len(sample.matrix) / len(self.features.matrix)
        defaults: Params = {"n_epochs": settings.search_epochs, "init": "spectral"}
        if self._estimator:
            given = (chosen or Space({})).pinned(config.fixed).parameters
            names = self._estimator.get_params()
            known = PREPARATION | {name: Setting(names[name], given.get(name, space.choices(0))) for name in names}
            suited = suited_preparations(sample, config.section(Data), sample.matrix)
            chosen = Space({"preparation": space.choices(*suited)} | given, "space")
        elif chosen is None and settings.protocol == "starfold":
            chosen = starfold.starfold_space(len(sample.matrix), share)
        elif chosen is None:
            chosen = self._default_space(sample, share, config.fixed)
            self.swept = [name for name in chosen.parameters if name not in space.GRIDDED]
            defaults["n_neighbors"] = max(chosen.parameters["n_neighbors"].options)
        self.set_space(chosen, known, fit_rows, defaults)
        if not self._estimator:
            space.refuse_idle_settings(self.space, self.metric)

    def _default_space(self, sample: Features, share: float, fixed: Params) -> Space:
        return space.default_space(
            len(sample.matrix),
            share,
            suited_preparations(sample, self.config.section(Data), sample.matrix),
            direct=sample.matrix.shape[1] <= space.DIRECT_COLUMNS and self.metric == "euclidean",
            components=sample.kind == "components",
            fixed=fixed,
            refine=self._settings.refine,
        )

    def _recipe(self, n_measures: int, table_rows: int, has_estimator: bool, params: Params) -> space.Recipe:
        clusterer = params.get("clusterer", "estimator" if has_estimator else "hdbscan")
        reducer = params.get("reducer", "umap" if clusterer == "hdbscan" else "none")
        return space.Recipe(
            preparation=params.get("preparation", self.preparation),
            n_measures=n_measures,
            metric=self.metric,
            umap=self.umap_settings(params) if reducer == "umap" and clusterer != "leiden" else {},
            clusterer=clusterer,
            arguments=space.clusterer_arguments(clusterer, params),
            table_rows=table_rows,
            noise=params.get("noise", "place" if self._settings.refine and clusterer == "hdbscan" else "keep"),
            graph_neighbors=self._settings.graph_neighbors,
        )

    def _problem(self, method: Method) -> Problem:
        """Each batch correction gives other features, and so a search of its own."""
        features, searched = self.corrected[method], self.space.parameters.get("preparation")
        sample = features.matrix[self._data[method].sampled]
        return Problem(
            Sample(digest(sample), features.n_measures),
            sample.shape,
            searched.options if searched else [self.preparation],
            partial(self._recipe, features.n_measures, len(features.matrix), bool(self._estimator)),
            self.objective,
            self.config.seed,
            {"correction": method} if features.batches else {},
        )

    def _new_scorer(self, problem: Problem, null: str | None = None) -> Scorer:
        if self._on_subsets:
            kind, folds = starfold.GapScorer if self._by_gap else starfold.SubsetScorer, self.config.folds
            return kind(problem, folds.n_splits, folds.fraction, null)
        scorer = Scorer(problem, null)
        if self.swept and self._settings.sweep_maps is None:
            scorer.also_cut = lambda params: list(cuts_of(self.space, params, 1))
        return scorer

    def planned_fits(self, n_trials: int) -> int:
        settings, again = self._settings, 0
        if self._on_subsets and settings.rescore_top:
            again = min(settings.rescore_top + 1, n_trials) * self.config.folds.n_splits * (1 + settings.rescore_copies)
        return n_trials * self.fits_per_trial * (1 + (settings.copies or 0)) + again + settings.refits + 13

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        return await self._scorers[correction_in(params)].evaluate(fits, trial_id, params)

    async def preview(self, fits: Fits, params: Params) -> float | None:
        return await self._scorers[correction_in(params)].preview(fits, params)

    async def conclude(self, session: Session, search: Searched) -> Outcome | None:
        fits, choices = session.fits, dict[Method, Choice]()
        session.begin("trying clusterers")
        for method, scorer in self._scorers.items():
            await self._sweep(fits, scorer, search, self._settings.group_range)
            if self.objective.ranked(trials := scorer.problem.trials_among(search.trials)):
                choices[method] = await self._choose(fits, scorer, trials)
        if not choices:
            return None
        corrections = self.compare_corrections({method: choice.winner for method, choice in choices.items()})
        winner = choices[corrections.chosen if corrections else "none"].winner

        session.begin("labelling the rows, and testing the groups")
        # The numbers in a person's edits mean nothing once the search has another answer.
        origin = digest(winner.params, self.steering, self._settings.groups)
        edits = self._edits if self._revisions.answer in ("", origin) else []
        method = correction_in(_trial_in_use(winner, edits, search.trials).params)
        corrections = corrections and corrections.model_copy(update={"chosen": method})
        data, scorer, (candidates, eligible, _, finalists) = self._data[method], self._scorers[method], choices[method]
        answer = await Answerer(fits, data, candidates, partial(self._search_within, fits)).answer(winner, edits)
        base = answer.parts[0].fits[answer.first_level]
        maps = asyncio.ensure_future(draw_maps(fits, data, answer, base, scorer))
        evidence = await gather(fits, data, answer, base, scorer.problem.preparations[0])
        judgement = await self._judge(session, scorer, evidence, base, search.trials)
        review = review_hints(data, eligible, answer.tree.cluster[evidence.placed.leaves]) if data.hints else None
        results = Results(data, answer, evidence, await maps, judgement, review, corrections, edits, self._name)
        outcome = results.outcome(finalists, list(scorer.problem.preparations), self.widest, self._estimator)
        return replace(outcome, revisions=Revisions(self._revisions.edits, origin) if edits else Revisions())

    async def _sweep(self, fits: Fits, scorer: Scorer, search: Searched, wanted: tuple[int, int] | None) -> None:
        sweep, n_maps = Sweep(fits, scorer, search, self.space), self._settings.sweep_maps
        if not scorer.problem.trials_among(search.trials):  # the sampler has not come to this correction
            await sweep.add(trial.point for trial in self.objective.ranked(search.trials)[:1])
        if self.swept:
            await sweep.cut_default_space(n_maps)
        elif not self._estimator and self.config.run.optimize.sampler not in ("grid", "walk"):
            await sweep.cut_best_maps(SWEPT_MAPS if n_maps is None else n_maps)
        is_open = self.swept and "clusterer" not in self.config.fixed and not self._on_subsets
        if is_open or ((wanted or self._hints) and not self._estimator):
            await sweep.add(sweep.other_clusterers(wanted))

    def _eligible(self, candidates: Candidates, steered: bool) -> Candidates:
        """Unless a person steers, or names other clusterers, the winner is HDBSCAN's."""
        if steered:
            wanted = self._settings.group_range or (0, math.inf)
            if not any(wanted[0] <= trial.metrics["n_groups"] <= wanted[1] for trial in candidates.trials):
                raise InputError(
                    f"No usable trial has {self._settings.groups} groups. Widen the space or cluster.groups."
                )
            return candidates.with_groups(*wanted)
        return candidates.of_clusterers(["hdbscan"]) if self.swept else candidates

    async def _choose(self, fits: Fits, scorer: Scorer, trials: list[Trial]) -> Choice:
        candidates = await Candidates.of(fits, scorer, trials)
        eligible = self._eligible(candidates, steered=bool(self._hints or self._settings.groups))
        if not isinstance(scorer, starfold.SubsetScorer):
            return Choice(
                candidates, eligible, await eligible.winner(fits, self._settings.rescore_top, self._hints), []
            )
        n_nulls = self._settings.rescore_copies * (self._settings.gap_family != "none")
        winner, finalists = await starfold.rescore(fits, scorer, trials, self._settings.rescore_top, n_nulls)
        return Choice(candidates, eligible, winner, finalists)

    async def _search_within(self, fits: Fits, sample: Features) -> Candidates:
        """The default search of one group's rows, among the trials that part them."""
        within, rows = self._default_space(sample, 1, {}), len(sample.matrix)
        options = {name: within.parameters[name].options for name in (*space.GRIDDED, "n_neighbors")}
        recipe = partial(self._recipe, sample.n_measures, rows, False)
        problem = Problem(
            Sample.of(sample.matrix, sample.n_measures),
            sample.matrix.shape,
            options["preparation"],
            recipe,
            DEFAULT_OBJECTIVE,
            self.config.seed,
        )
        scorer, search, widest = Scorer(problem), SideSearch(), {"n_neighbors": max(options["n_neighbors"])}
        sweep, grid = Sweep(fits, scorer, search, within), itertools.product(*(options[name] for name in space.GRIDDED))
        starts = [within.nearest(dict(zip(space.GRIDDED, values, strict=True)) | widest) for values in grid]
        await sweep.add(cut for start in starts for cut in cuts_of(within, start, 1))
        await sweep.cut_default_space(None)
        await sweep.add(problem.reference_points())
        candidates = (await Candidates.of(fits, scorer, search.trials)).with_groups(2, math.inf)
        return candidates.where(
            [candidates.recipe(trial).noise != "field" for trial in candidates.trials]
        ).of_clusterers(["hdbscan"])

    async def _judge(
        self, session: Session, scorer: Scorer, evidence: Evidence, winner: Fit, trials: list[Trial]
    ) -> Judgement:
        settings = self._settings
        if settings.copies == 0 or settings.gap_family == "none":
            return Judgement(withheld="none was asked for")
        copies = None
        try:
            if settings.copies:
                strength = await self._strength(session.fits, scorer, trials)
                copies = await against_copies(strength, partial(self._search_null, session, scorer.problem), settings)
        except FitFailed as failure:
            return Judgement(withheld=f"a fit on a null table failed: {failure.reason}")
        agreement = winner.trial.metrics.get("witness_agreement", 0)
        doubt: Doubt | None = "no_valley" if is_borne_out(agreement, *scorer.problem.shape) else None
        # The references agree less on texts than on measures, the more so where one of their views is poor.
        doubt = doubt or ("blending_topics" if self.features.texts else None)
        doubt = "background" if winner.recipe.noise == "field" and winner.labels.max() >= 0 else doubt
        doubt = "batch" if evidence.follows_batch else doubt
        return judge(evidence.splits, "shuffled_words" if evidence.like_shuffled else doubt, copies, settings)

    async def _search_null(self, session: Session, problem: Problem, number: int) -> float:
        session.begin(f"searching null table {number + 1} of {self._settings.copies}")
        scorer = self._new_scorer(problem, f"verdict {number}")
        search = await session.search_again(scorer)
        await self._sweep(session.fits, scorer, search, None)
        # A search in which a fit failed is weaker than the table's was, and would flatter it.
        if failed := next((trial for trial in search.trials if trial.status == "failed"), None):
            raise FitFailed(failed.error or "")
        return await self._strength(session.fits, scorer, search.trials)

    async def _strength(self, fits: Fits, scorer: Scorer, trials: list[Trial]) -> float:
        """The best score. References agree on one cloud too, so under theirs it is the winner's deepest valley."""
        done = [replace(trial, feasible=True) for trial in scorer.problem.trials_among(trials) if trial.status == "ok"]
        if self._on_subsets:
            return max(self.objective.sign * trial.metrics.get("table_score", trial.score or 0.0) for trial in done)
        candidates = self._eligible(await Candidates.of(fits, scorer, done), steered=False)
        trial = await candidates.winner(fits, self._settings.rescore_top)
        recipe, labels = candidates.recipe(trial), (await scorer.candidate(fits, trial.params)).labels
        view, seed = scorer.view(recipe), derive_seed(self.config.seed, "test")
        if not scorer.null:  # like a null table, it has only the searched rows
            data = self._data[correction_in(trial.params)]
            view = replace(view, sample=Sample.of(data.features.matrix[data.sampled], recipe.n_measures))
        facts = np.ones(len(labels), int), labels[None], np.zeros(len(labels), bool)
        found = await fits.compute(
            tasks.separate_groups, view, self.features.matrix[:0], facts, recipe.noise == "field", seed
        )
        return -math.log10(min((split.p_value for split in corrected(found.splits)), default=1.0))
