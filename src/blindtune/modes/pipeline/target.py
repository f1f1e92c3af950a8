"""The pipeline target: a full run and one run for each fold, scored together."""

import asyncio
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

from blindtune.config.loader import Config
from blindtune.config.parsing import flatten
from blindtune.contracts import Fits, Outcome, Progress, Searched, Session, Target, all_in_order
from blindtune.errors import FitFailed
from blindtune.model import Measurement, Metrics, Params, Trial
from blindtune.modes.pipeline.command import Command
from blindtune.modes.pipeline.findings import Drawn, Findings
from blindtune.modes.pipeline.probes import inert_settings
from blindtune.modes.pipeline.program import Program, Writer
from blindtune.modes.pipeline.pulsar import qc
from blindtune.modes.pipeline.pulsar.pleb import Pleb
from blindtune.modes.pipeline.run import Site, run_program
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.seeds import derive_seed
from blindtune.store.fits import digest
from blindtune.store.folder import FIGURE_DATA, FOLD_DATASETS

COMPLEXITY = "parameter_complexity_penalty"


class PipelineTarget(Target):
    libraries = ("numpy", "scipy", "optuna")

    def __init__(self, config: Config, folder: Path, given: Any) -> None:
        if config.space is None:
            raise config.error("optimize.search_space_path", "a pipeline needs one. `blindtune init` shows how.")
        if config.objective is None:
            raise config.error("optimize.objective_path", "a pipeline needs one. `blindtune init` shows how.")
        self._config, self._folder, self._fixed = config, folder, config.fixed
        held = {name: value for name, value in self._fixed.items() if name in config.space.parameters}
        self.space, self.objective = config.space.pinned(held), config.objective
        self._program: Program = Command(config, self.space) if config.section(Pipeline).command else Pleb(config)
        self._copies = self._program.plan_copies()
        repeats = range(config.folds.n_splits) if config.folds.mode == "repeats" else ()
        self._labels = self._copies.labels or list(map(str, repeats))
        self._parts = [None, *range(len(self._labels))]

        self.defaults = self._base_point()
        known = qc.DIRECTIONS | {COMPLEXITY: -1}
        known |= {f"full_{name}": sign for name, sign in known.items()}
        if not self._program.reports_own_metrics:
            self.objective.check_metrics(known, config.objective_source)
        self.directions = known | self.objective.directions
        self.fits_per_trial = len(self._parts)
        self.notes, self.inputs = self._program.notes, self._program.inputs
        self.context, self.environment = Site(self._program, folder), {}

    def _base_point(self) -> Params:
        """The base config's own values, even those outside the space. What it leaves unset stays unset."""
        base, point = dict(flatten(self._program.base_settings)), dict[str, Any]()
        for name, own in self.space.parameters.items():
            gate_unknown = own.depends_on is not None and own.depends_on not in base and own.depends_on not in point
            if (own.type == "fixed" or name in base) and (gate_unknown or self.space.is_active(name, point)):
                point[name] = own.value if own.type == "fixed" else base[name]
        return self.space.locate(point)

    async def prepare(self, progress: Progress) -> None:
        writers = {f"fold_{index:02}": writer for index, writer in enumerate(self._copies.folds)}
        for name, writer in (writers | ({"full": self._copies.full} if self._copies.full else {})).items():
            self._build(self._folder / FOLD_DATASETS / name, writer)
            await asyncio.sleep(0)

    @staticmethod
    def _build(folder: Path, writer: Writer) -> None:
        if not folder.exists():
            scratch = folder.with_suffix(".tmp")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            writer(scratch)
            scratch.rename(folder)

    async def _run(self, fits: Fits, name: str, params: Params, fold: int | None = None) -> dict[str, Any]:
        part = "full" if fold is None else f"fold_{fold:02}"
        reduced = fold is not None and bool(self._copies.folds)
        data = f"{FOLD_DATASETS}/{part}" if reduced else f"{FOLD_DATASETS}/full" if self._copies.full else None
        seed = derive_seed(self._config.seed, "run", 0 if reduced or fold is None else fold + 1)
        run_dir = f"runs/{name}/{part}"
        return await fits.fit(run_program, run_dir, self._fixed | params, data, seed) | {"run_dir": run_dir}

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        full, *folds = await all_in_order(self._run(fits, f"trial_{trial_id:04}", params, n) for n in self._parts)
        active = sum(self.space.is_active(name, params) for name in self.space.parameters)
        complexity = {COMPLEXITY: active / len(self.space.parameters)}
        of_full, *of_folds = (complexity | _run_metrics(run, full) for run in (full, *folds))
        metrics = _across_folds(of_folds or [of_full], "rows" in full)
        metrics |= {f"full_{name}": value for name, value in _across_folds([of_full], "rows" in full).items()}
        if trial_id == 0:  # only now is it known what the program reports
            self.objective.check_metrics(metrics, self._config.objective_source)
        if lacking := [name for name in self.objective.needs(metrics) if name not in metrics]:
            raise FitFailed(f"missing output: no metric {lacking[0]}; see {full['run_dir']}/stderr.log")
        summaries = [
            {"label": label, "metrics": own, "run_dir": run["run_dir"]}
            for label, own, run in zip(self._labels, of_folds, folds, strict=True)
        ]
        extra = {"run_dir": full["run_dir"], "_outputs": [_output(run) for run in (full, *folds)]}
        return Measurement(self.objective.score(metrics), metrics, summaries, extra)

    async def conclude(self, session: Session, search: Searched) -> Outcome:
        ranked = self.objective.ranked(search.trials)
        best = ranked[0]

        async def probe(name: str, point: Params, trial: Trial) -> bool:
            for part, output in zip(self._parts, trial.extra["_outputs"], strict=True):
                if _output(await self._run(session.fits, name, self.space.resolve(point), part)) != output:
                    return True
            return False

        session.begin("checking which settings matter")
        finished = ranked + [trial for trial in search.trials if trial.status == "ok" and not trial.feasible]
        inert = await inert_settings(self.space, finished, probe if self._config.section(Pipeline).probe else None)
        full = await self._run(session.fits, f"trial_{best.trial_id:04}", best.params)
        drawn = {FIGURE_DATA: Drawn.model_validate(full)} if "rows" in full else {}
        return Outcome(best.trial_id, Findings(inert=inert), values=drawn)


def _run_metrics(run: dict[str, Any], full: dict[str, Any]) -> Metrics:
    if "rows" not in run or "rows" not in full:
        return run["metrics"]
    return {"flag_agreement": qc.flag_agreement(run["rows"], run["bad"], full["rows"], full["bad"])} | run["metrics"]


def _across_folds(folds: list[Metrics], has_tables: bool) -> Metrics:
    shared = [name for name in folds[0] if all(name in fold for fold in folds)]
    means = {name: fmean(fold[name] for fold in folds) for name in shared}
    spreads = {"stability": "bad_fraction", "event_stability": "event_fraction"}
    steady = {name: qc.steadiness([f[of] for f in folds]) for name, of in spreads.items() if of in shared}
    return (steady if has_tables else {}) | means


def _output(run: dict[str, Any]) -> str:
    return digest({name: value for name, value in run.items() if name != "run_dir"})
