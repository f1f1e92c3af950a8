"""The pipeline target: a full run and one run for each fold, scored together."""

from collections.abc import Sequence
from pathlib import Path

from blindtune.config.loader import Config
from blindtune.config.parsing import flatten
from blindtune.contracts import Fits, Outcome, Searched, Session, Target
from blindtune.errors import suggest
from blindtune.model import Measurement, Params, Trial
from blindtune.modes.pipeline.command import Command
from blindtune.modes.pipeline.final_test import FinalTest
from blindtune.modes.pipeline.findings import Drawn, Findings, Rescore
from blindtune.modes.pipeline.folds import FRESH_MODES
from blindtune.modes.pipeline.playoff import PLAYOFF_RUNS, play_off
from blindtune.modes.pipeline.probes import inert_settings, matter_elsewhere
from blindtune.modes.pipeline.program import Program
from blindtune.modes.pipeline.pulsar import qc
from blindtune.modes.pipeline.pulsar.pleb import Pleb
from blindtune.modes.pipeline.racing import race
from blindtune.modes.pipeline.run import Site
from blindtune.modes.pipeline.scoring import COMPLEXITY, Scorer, trial_name
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.store.fits import digest
from blindtune.store.folder import FIGURE_DATA, StudyFolder
from blindtune.store.record import Record


class PipelineTarget(Target):
    libraries = ("numpy", "scipy", "optuna")
    summary_keys = ("verdict", "lead", "lead_interval")

    def __init__(self, config: Config, folder: Path, given: object) -> None:
        if config.space is None:
            raise config.error("parameters", "a pipeline needs [parameters.NAME] or optimize.search_space_path.")
        if config.objective is None:
            raise config.error("objective", "a pipeline needs [objective] or optimize.objective_path.")
        self._config, self._own = config, config.section(Pipeline)
        held = {name: value for name, value in config.fixed.items() if name in config.space.parameters}
        self.space, self.objective = config.space.pinned(held), config.objective
        self._program: Program = Command(config, self.space) if self._own.command else Pleb(config)
        self._scorer = Scorer(config, self.space, self.objective, self._program.plan_copies(), folder)
        self._test = FinalTest(self._scorer, config)
        self._playoff_runs = PLAYOFF_RUNS if self._own.rescore and config.folds.mode in FRESH_MODES else 0

        self.defaults = self._base_point()
        known = qc.DIRECTIONS | {COMPLEXITY: -1}
        known |= {f"full_{name}": sign for name, sign in known.items()}
        if not self._program.reports_own_metrics:
            self.objective.check_metrics(known, config.objective_source)
        self.directions = known | self.objective.directions
        self.fits_per_trial = 1 if config.run.search.prune else 1 + len(self._scorer.folds)  # that run at once
        self.notes, self.inputs = self._program.notes, self._program.inputs.digests()
        self.context, self.environment = Site(self._program, folder), {}

    def _base_point(self) -> Params:
        """The user's own values, even those outside the space. What they leave unset stays unset."""
        names, stated, point = self.space.parameters, dict(flatten(self._own.defaults)), Params()
        for name in sorted(stated.keys() - names.keys()):
            raise self._config.error(f"pipeline.defaults.{name}", f"there is no such setting. {suggest(name, names)}")
        base = dict(flatten(self._program.base_settings)) | stated
        for name, own in names.items():
            gate_unknown = own.depends_on is not None and own.depends_on not in base and own.depends_on not in point
            if (own.type == "fixed" or name in base) and (gate_unknown or self.space.is_active(name, point)):
                point[name] = own.value if own.type == "fixed" else base[name]
        return self.space.locate(point)

    def planned_fits(self, n_trials: int) -> int:
        return n_trials * (1 + len(self._scorer.folds)) + self._playoff_runs + self._test.runs

    def changed_inputs(self, stored: Record, folder: StudyFolder) -> list[str]:
        return self._program.inputs.changes(stored.fingerprint.inputs)

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        return await self._scorer.measure(fits, trial_id, params)

    async def race(self, fits: Fits, trial_id: int, params: Params, ranked: Sequence[Trial]) -> Measurement | None:
        return await race(self._scorer, fits, trial_id, params, ranked)

    async def conclude(self, session: Session, search: Searched) -> Outcome:
        fits, scorer = session.fits, self._scorer
        session.begin("scoring the leaders afresh")
        base, n_rivals = search.trials[0], sum(trial.status != "failed" for trial in search.trials[1:])
        challenger = await play_off(scorer, fits, search.trials, self._playoff_runs)
        if challenger is not base:
            rescore = await self._test.judge(fits, challenger, base, n_rivals)
        else:
            rescore = Rescore(verdict="no_better") if n_rivals else Rescore(doubt="no other setting gave a score")
        best = search.trials[0 if rescore.verdict == "no_better" else rescore.challenger]

        async def probe(name: str, point: Params, trial: Trial) -> bool:
            for part, output in zip((scorer.full, *scorer.folds), trial.extra["_outputs"], strict=True):
                if digest(await scorer.run(fits, name, self.space.resolve(point), part)) != output:
                    return True
            return False

        session.begin("checking which settings matter")
        best_first = self.objective.ranked(search.trials) + [trial for trial in search.trials if not trial.usable]
        inert = await inert_settings(self.space, best_first, probe if self._own.probe else None)
        full, lead = await scorer.run(fits, trial_name(best.trial_id), best.params, scorer.full), rescore.lead
        return Outcome(
            best.trial_id,
            Findings(inert=inert, inert_only_locally=matter_elsewhere(inert, search.trials), rescore=rescore),
            {"verdict": rescore.verdict, "lead": lead and lead.mean, "lead_interval": lead and [lead.low, lead.high]},
            values={} if full.rows is None else {FIGURE_DATA: Drawn.model_validate(full, from_attributes=True)},
        )
