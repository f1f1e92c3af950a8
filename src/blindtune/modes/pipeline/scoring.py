"""From a setting to its runs, and from those to its metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from blindtune.config.loader import Config
from blindtune.contracts import Fits, all_in_order
from blindtune.errors import FitFailed
from blindtune.model import Measurement, Metrics, Params, Trial
from blindtune.modes.pipeline.findings import Run
from blindtune.modes.pipeline.folds import FULL, PAIRS, block_name, fold_name, fresh_name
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

    def _part(self, name: str, *purpose: str | int) -> Part:
        copy = next((f"{FOLD_DATASETS}/{own}" for own in (name, FULL) if own in self._copies.writers), None)
        return Part(name, copy, derive_seed(self._config.seed, *purpose))

    def fresh(self, number: int) -> Part:
        """A new seed, on a new fold if one was planned under that number, and else on all the data."""
        return self._part(fresh_name(number), "fresh run", number)

    async def run(self, fits: Fits, name: str, params: Params, part: Part) -> Run:
        if part.data:
            self._copies.build(self._study / part.data)
        return await fits.fit(run_program, _run_dir(name, part), self._config.fixed | params, part.data, part.seed)

    async def measure(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        name = trial_name(trial_id)
        full, *folds = await all_in_order(self.run(fits, name, params, part) for part in (self.full, *self.folds))
        of_full, *of_folds = (self.metrics(params, run, full) for run in (full, *folds))
        metrics = across_folds(of_folds or [of_full]) | as_full(across_folds([of_full]))
        if trial_id == 0:  # only now is it known what the program reports
            self.objective.check_metrics(metrics, self._config.objective_source)
        if lacking := [own for own in self.objective.needs(metrics) if own not in metrics]:
            raise FitFailed(f"missing output: no metric {lacking[0]}; see {_run_dir(name, self.full)}/stderr.log")
        summaries = [
            {"label": label, "metrics": own, "run_dir": _run_dir(name, part)}
            | ({"extra": run.texts} if run.texts else {})
            for label, own, part, run in zip(self._labels, of_folds, self.folds, folds, strict=True)
        ]
        extra = {"run_dir": _run_dir(name, self.full), "_outputs": list(map(digest, (full, *folds)))}
        return Measurement(self.objective.score(metrics), metrics, summaries, full.texts | extra)

    async def measure_again(self, fits: Fits, trial: Trial, parts: Sequence[Part]) -> list[Metrics]:
        """A finished trial's metrics on other parts."""
        name = trial_name(trial.trial_id)
        full, *runs = await all_in_order(self.run(fits, name, trial.params, part) for part in (self.full, *parts))
        folds = [self.metrics(trial.params, run, full) for run in runs]
        used = self.objective.needs(trial.metrics)
        needed = {own for own in across_folds(fold_metrics(trial)) if own in used or f"full_{own}" in used}
        for part, fold in zip(parts, folds, strict=True):
            if lacking := sorted(needed - across_folds([fold]).keys()):
                raise FitFailed(f"missing output: no metric {lacking[0]}; see {_run_dir(name, part)}/stderr.log")
        return folds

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
    spreads = {"stability": "bad_fraction", "event_stability": "event_fraction"} if "n_toas" in shared else {}
    return {name: qc.steadiness([f[of] for f in folds]) for name, of in spreads.items() if of in shared} | means
