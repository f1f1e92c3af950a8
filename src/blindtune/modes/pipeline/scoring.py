"""From a setting to its runs, and from those to its metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from blindtune.config.loader import Config
from blindtune.contracts import Fits, all_in_order
from blindtune.errors import FitFailed
from blindtune.model import Json, Measurement, Metrics, Params, Trial
from blindtune.modes.pipeline.findings import Run
from blindtune.modes.pipeline.folds import DATA_MODES, FULL, PAIRS, block_name, fold_name, fresh_name
from blindtune.modes.pipeline.program import Copies
from blindtune.modes.pipeline.pulsar import qc
from blindtune.modes.pipeline.run import run_program
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.objective import Objective
from blindtune.seeds import derive_seed
from blindtune.space import Space
from blindtune.store.fits import digest
from blindtune.store.folder import FOLD_DATASETS

COMPLEXITY, AGREEMENT = "parameter_complexity_penalty", "flag_agreement"
STABILITIES = {"stability": "bad_fraction", "event_stability": "event_fraction"}
SEEDS_A_REPEAT, MOST_SEEDS = 2, 24


@dataclass(frozen=True)
class Part:
    """The data and the seed of one run."""

    name: str
    data: str | None
    seed: int


class Scorer:
    def __init__(self, config: Config, space: Space, objective: Objective, copies: Copies, study: Path) -> None:
        self._study = study
        self._config, self._space, self._copies, self.objective = config, space, copies, objective
        repeats = range(config.folds.n_splits) if config.folds.mode == "repeats" else ()
        self._labels = copies.labels or list(map(str, repeats))
        self.full = self._part(FULL, "run", 0)
        self.folds = [self._part(fold_name(n), "run", n + 1 if repeats else 0) for n in range(len(self._labels))]
        blocks = range(PAIRS) if config.section(Pipeline).test_on == "blocks" else ()
        self.blocks = [self._part(block_name(n), "block run", n) for n in blocks if block_name(n) in copies.writers]
        self.needs_full = any(name == AGREEMENT or name.startswith("full_") for name in objective.directions)
        self.parts = [self.full, *self.folds]
        compares_runs = any(
            name in (AGREEMENT, *STABILITIES) or name.startswith("full_") for name in objective.needs(())
        )
        self.runs_once = config.run.optimize.models_noise and not compares_runs
        """Whether a trial starts with one run, and gets the others only if it turns out to be a leader."""

    def _part(self, name: str, *purpose: str | int) -> Part:
        copy = next((f"{FOLD_DATASETS}/{folder}" for folder in (name, FULL) if folder in self._copies.writers), None)
        return Part(name, copy, derive_seed(self._config.seed, *purpose))

    def fresh(self, number: int) -> Part:
        """A new seed, on a new fold if one was planned under that number, and else on all the data."""
        return self._part(fresh_name(number), "fresh run", number)

    async def run(self, fits: Fits, name: str, params: Params, part: Part) -> Run:
        if part.data:
            self._copies.build(self._study / part.data)
        return await fits.fit(run_program, _run_dir(name, part), self._config.fixed | params, part.data, part.seed)

    async def measure(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        if not (self.runs_once and trial_id and self.folds):
            return await self._measure_fully(fits, trial_id, params, 0)
        # Trials take the folds in turn, so that the search does not learn the luck of one.
        name, number = trial_name(trial_id), trial_id % len(self.folds)
        part = self.folds[number]
        run = await self.run(fits, name, params, part)
        metrics = self.metrics(params, run, None)
        self._require(self.objective.needs(metrics), metrics, name, part)
        extra = {"run_dir": _run_dir(name, part), "_outputs": [digest(run)], "_first_part": 1 + number}
        summary = _summary(self._labels[number], metrics, name, part, run)
        return Measurement(self.objective.score(metrics), metrics, [summary], run.texts | extra)

    async def _measure_fully(self, fits: Fits, trial_id: int, params: Params, more_seeds: int) -> Measurement:
        name, seeds = trial_name(trial_id), range(1, 1 + more_seeds)
        parts = [*self.folds, *(self._part(f"seed_{n:02}", "further run", n) for n in seeds)]
        full, *folds = await all_in_order(self.run(fits, name, params, part) for part in (self.full, *parts))
        of_full, *of_folds = (self.metrics(params, run, full) for run in (full, *folds))
        metrics = across_folds(of_folds or [of_full]) | as_full(across_folds([of_full]))
        if trial_id == 0:  # only now is it known what the program reports
            self.objective.check_metrics(metrics, self._config.objective_source)
        self._require(self.objective.needs(metrics), metrics, name, self.full)
        labelled = zip([*self._labels, *(f"seed {n}" for n in seeds)], of_folds, parts, folds, strict=True)
        summaries = [_summary(label, found, name, part, run) for label, found, part, run in labelled]
        digests = [digest(run) for run in (full, *folds[: len(self.folds)])]
        extra = {"run_dir": _run_dir(name, self.full), "_outputs": digests}
        return Measurement(self.objective.score(metrics), metrics, summaries, full.texts | extra)

    def is_complete(self, trial: Trial) -> bool:
        return len(outputs(trial)) == len(self.parts)

    def runs_made(self, trial: Trial) -> int:
        """For a trial that failed, the most that it can have taken."""
        if trial.status == "pruned":
            return trial.extra["folds_run"] + self.needs_full
        if trial.status == "failed":
            return 1 if self.runs_once and trial.trial_id else len(self.parts)
        return len(trial.fold_summaries) + self.is_complete(trial)

    def runs_to_repeat(self, trial: Trial) -> int:
        """What `repeat` would cost; 0 if there is nothing more to run."""
        if not self.is_complete(trial):
            return len(self.folds)
        has_more = self._config.folds.mode not in DATA_MODES and len(trial.fold_summaries) < MOST_SEEDS
        return SEEDS_A_REPEAT if has_more else 0

    async def repeat(self, fits: Fits, trial: Trial) -> Measurement:
        """A finished trial with the runs that it lacks or, if it has them all, with further seeds."""
        more_seeds = len(trial.fold_summaries) - len(self.folds) + SEEDS_A_REPEAT if self.is_complete(trial) else 0
        return await self._measure_fully(fits, trial.trial_id, trial.params, more_seeds)

    async def measure_again(self, fits: Fits, trial: Trial, parts: Sequence[Part]) -> list[Metrics]:
        """A finished trial's metrics on other parts."""
        name, full = trial_name(trial.trial_id), await self.full_run(fits, trial)
        runs = await all_in_order(self.run(fits, name, trial.params, part) for part in parts)
        folds = [self.metrics(trial.params, run, full) for run in runs]
        used = self.objective.needs(trial.metrics)
        reported = across_folds(fold_metrics(trial) or [self.metrics(trial.params, full or runs[0], full)])
        needed = sorted(metric for metric in reported if metric in used or f"full_{metric}" in used)
        for part, fold in zip(parts, folds, strict=True):
            self._require(needed, across_folds([fold]), name, part)
        return folds

    async def full_run(self, fits: Fits, trial: Trial) -> Run | None:
        """The stored run of a finished trial on all the data, if it had one."""
        name = trial_name(trial.trial_id)
        return await self.run(fits, name, trial.params, self.full) if self.is_complete(trial) else None

    def _require(self, needed: Sequence[str], metrics: Metrics, name: str, part: Part) -> None:
        if lacking := [metric for metric in needed if metric not in metrics]:
            raise FitFailed(f"missing output: no metric {lacking[0]}; see {_run_dir(name, part)}/stderr.log")

    def metrics(self, params: Params, run: Run, full: Run | None) -> Metrics:
        active = sum(self._space.is_active(name, params) for name in self._space.parameters)
        ours = {COMPLEXITY: active / len(self._space.parameters)}
        if full and run.rows is not None and run.bad is not None and full.rows is not None and full.bad is not None:
            ours[AGREEMENT] = qc.flag_agreement(run.rows, run.bad, full.rows, full.bad)
        return ours | run.metrics


def trial_name(trial_id: int) -> str:
    return f"trial_{trial_id:04}"


def _run_dir(name: str, part: Part) -> str:
    return f"runs/{name}/{part.name}"


def _summary(label: str, metrics: Metrics, name: str, part: Part, run: Run) -> Json:
    texts = {"extra": run.texts} if run.texts else {}
    return {"label": label, "metrics": metrics, "run_dir": _run_dir(name, part)} | texts


def outputs(trial: Trial) -> dict[int, str]:
    """A digest of each run of a finished trial, by its place in `Scorer.parts`."""
    return dict(enumerate(trial.extra["_outputs"], trial.extra.get("_first_part", 0)))


def runs_of(trial: Trial) -> dict[str, Metrics]:
    """A finished trial's metrics in each run. What is measured across runs, as stability is, counts for each."""
    runs = {f"fold {fold['label']}": trial.metrics | fold["metrics"] for fold in trial.fold_summaries}
    if 0 in outputs(trial):
        across = (AGREEMENT, *STABILITIES) if runs else ()
        full = {
            name: trial.metrics.get(f"full_{name}", value)
            for name, value in trial.metrics.items()
            if name not in across
        }
        runs[FULL] = trial.metrics | full
    return runs


def as_full(metrics: Metrics) -> Metrics:
    return {f"full_{name}": value for name, value in metrics.items()}


def distinct(trials: Sequence[Trial]) -> list[Trial]:
    """Of finished trials whose runs all gave the same, as on a plateau, only the first."""
    first: dict[tuple[str, ...], Trial] = {}
    for trial in trials:
        first.setdefault(tuple(trial.extra["_outputs"]), trial)
    return list(first.values())


def fold_metrics(trial: Trial) -> list[Metrics]:
    return [fold["metrics"] for fold in trial.fold_summaries]


def fold_scores(objective: Objective, overall: Metrics, folds: Sequence[Metrics]) -> np.ndarray:
    """Higher is better."""
    return np.array([objective.sign * objective.score(overall | fold) for fold in folds])


def across_folds(folds: Sequence[Metrics]) -> Metrics:
    """The means and, where the runs wrote QC tables, the stabilities."""
    shared = [name for name in folds[0] if all(name in fold for fold in folds)]
    means = {name: fmean(fold[name] for fold in folds) for name in shared}
    spreads = STABILITIES if "n_toas" in shared else {}
    return {name: qc.steadiness([f[of] for f in folds]) for name, of in spreads.items() if of in shared} | means
