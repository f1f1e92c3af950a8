"""A study that has been checked and is ready to run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from blindtune.api.fingerprint import (
    check_same_libraries,
    check_same_study,
    fingerprint,
    inherited_defaults,
    is_replayable,
    library_versions,
)
from blindtune.api.origin import describe_origin
from blindtune.config.loader import Config, Request, load
from blindtune.config.mode import mode_named
from blindtune.contracts import Given, Sampler, Target
from blindtune.samplers import new_sampler
from blindtune.store.folder import StudyFolder
from blindtune.store.record import Record, Revisions


@dataclass(frozen=True)
class Plan:
    config: Config
    target: Target
    folder: StudyFolder
    record: Record
    """As it stands before the first trial."""

    @property
    def n_trials(self) -> int:
        return self.record.n_trials

    @property
    def jobs(self) -> int:
        from joblib import cpu_count  # minds CPU affinity and cgroup quotas

        return self.config.run.optimize.jobs or cpu_count()

    def new_sampler(self) -> Sampler:
        return new_sampler(self.target, self.config.run)

    def with_limits(self, n_trials: int, max_runs: int | None) -> "Plan":
        optimize = self.record.settings["optimize"] | {"n_trials": n_trials, "max_runs": max_runs}
        return replace(self, record=replace(self.record, settings=self.record.settings | {"optimize": optimize}))

    def rehearse(self, fresh: bool = False) -> list[str]:
        """The plan in words, after the checks that a run would make on its folder."""
        if not fresh and (stored := self.folder.load()):
            check_same_study(stored, self.record, self.target, self.folder)
            if stored.status != "complete" or self.n_trials > stored.n_trials:
                check_same_libraries(stored, self.record, self.folder)
        record, objective = self.record, self.target.objective
        terms = ", ".join(f"{name} ({weight:g})" for name, weight in objective.weights.items())
        return [
            f"Study {record.study_name} in {record.mode} mode, into {self.folder.path}",
            *record.notes,
            *self.target.explain_inputs(),
            f"Sampler: {self.config.run.optimize.sampler}, up to {self.n_trials} trials; jobs: {self.jobs}",
            f"Objective: {'maximise' if objective.maximize else 'minimise'} ({objective.combine}) {terms}",
            "Space:",
            *(f"  {name}: {parameter.summary()}" for name, parameter in self.target.space.parameters.items()),
            self._cost(),
        ]

    def _cost(self) -> str:
        fits, max_runs = self.target.planned_fits(self.n_trials), self.record.max_runs
        if self.target.fewest_runs is None:
            return f"Fits: up to {fits:,}, unless a result needs a second look"
        if max_runs is None:
            return f"Runs of the program: about {fits:,}. --max-runs sets a firm limit"
        return f"Runs of the program: up to {min(fits, max_runs):,}, the final test and the probes included"


HeadStart = Callable[[str], None]
"""Hears the name of the target's class before any data is read, so that workers can import meanwhile."""


def make_plan(
    request: Request, out: Path | None, given: Given, fresh: bool = False, head_start: HeadStart | None = None
) -> Plan:
    """Check everything that can be checked without a fit. Nothing is written."""
    config = load(request)
    optimize, data = config.run.optimize, config.describe().get("data", {})
    stem = request.run_file.stem if request.run_file else Path(data.get("path") or data.get("example") or "study").name
    name = optimize.study_name or Path(stem.removesuffix(".gz")).stem
    folder = StudyFolder((out or config.path(optimize.out_dir or f"results/{name}")).resolve())
    folder.check_ours()
    stored = None if fresh else folder.load()
    if stored and stored.mode == config.mode and is_replayable(stored):
        config = load(request, inherited_defaults(stored))
    mode = mode_named(config.mode)
    if head_start:
        head_start(mode.target)
    revisions = given.revisions or (stored.revisions if stored else Revisions())
    given = replace(given, earlier=folder if stored else None, revisions=revisions, study_name=name)
    target: Target = resolve_name(mode.target)(config, folder.path, given)
    sampler = new_sampler(target, config.run)
    max_runs = _max_runs(config, target, sampler)
    record = Record(
        origin=describe_origin(request, config, folder.path, given.data is not None),
        fingerprint=fingerprint(config, target),
        study_name=name,
        mode=config.mode,
        settings=config.describe(),
        space=target.space.parameters,
        objective=target.objective,
        directions=target.directions,
        front_metrics=target.front_metrics,
        notes=target.notes,
        versions=library_versions(target),
        summary=dict.fromkeys(target.summary_keys),
        steering=target.steering,
        revisions=revisions,
    )
    plan = Plan(config, target, folder, record)
    return plan.with_limits(optimize.n_trials or sampler.natural_length() or max_runs or mode.n_trials, max_runs)


def _max_runs(config: Config, target: Target, sampler: Sampler) -> int | None:
    stated, fewest = config.run.optimize.max_runs, target.fewest_runs
    if stated is None:
        default = fewest and not config.run.optimize.n_trials and sampler.default_max_runs
        return max(default, 2 * fewest) if default and fewest else None
    if fewest is None:
        raise config.error("optimize.max_runs", f"{config.mode} mode runs no program. Use --trials instead.")
    if stated < fewest:
        raise config.error(
            "optimize.max_runs", f"two trials take {fewest} runs, but it is {stated}. Raise it, or use fewer folds."
        )
    return stated
