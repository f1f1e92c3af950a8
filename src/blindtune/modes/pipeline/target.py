"""The pipeline target: a full run and one run for each fold, scored together."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from blindtune.config.loader import Config
from blindtune.config.parsing import flatten
from blindtune.contracts import Fits, Given, Outcome, Searched, Session, Target
from blindtune.errors import listing, suggest
from blindtune.model import Measurement, Metrics, Params, Trial
from blindtune.modes.pipeline.budget import Reserve
from blindtune.modes.pipeline.command import Command
from blindtune.modes.pipeline.final_test import FinalTest
from blindtune.modes.pipeline.findings import Drawn, Findings
from blindtune.modes.pipeline.folds import DATA_MODES, FRESH_MODES
from blindtune.modes.pipeline.function import Function
from blindtune.modes.pipeline.playoff import PLAYOFF_RUNS, play_off
from blindtune.modes.pipeline.probes import Prober, matter_elsewhere
from blindtune.modes.pipeline.program import Program
from blindtune.modes.pipeline.pulsar import qc
from blindtune.modes.pipeline.pulsar.pleb import Pleb
from blindtune.modes.pipeline.racing import race
from blindtune.modes.pipeline.run import Site
from blindtune.modes.pipeline.scoring import COMPLEXITY, SEEDS_A_REPEAT, Scorer, runs_of
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.store.folder import FIGURE_DATA, StudyFolder
from blindtune.store.record import Record


class PipelineTarget(Target):
    summary_keys = ("verdict", "lead", "lead_interval", "n_runs")

    def __init__(self, config: Config, folder: Path, given: Given) -> None:
        if config.space is None:
            raise config.error("parameters", "a pipeline needs [parameters.NAME] or optimize.search_space_path.")
        if config.objective is None:
            raise config.error("objective", "a pipeline needs [objective] or optimize.objective_path.")
        self._config, self._pipeline = config, config.section(Pipeline)
        held = {name: value for name, value in config.fixed.items() if name in config.space.parameters}
        self.space, self.objective = config.space.pinned(held), config.objective
        self._program = self._choose_program(given)
        self._scorer = Scorer(config, self.space, self.objective, self._program.plan_copies(), folder)
        self._test = FinalTest(self._scorer, config)
        self._models_noise = config.run.optimize.models_noise
        self.libraries = ("numpy", "scipy", "scikit-learn" if self._models_noise else "optuna")
        self._runs_a_trial = 1 if self._scorer.runs_once else len(self._scorer.parts)
        self.fewest_runs = 2 * len(self._scorer.parts)

        self._varied = [name for name, parameter in self.space.parameters.items() if parameter.count > 1]
        self.defaults = self._base_point()
        known = qc.DIRECTIONS | {COMPLEXITY: -1}
        known |= {f"full_{name}": sign for name, sign in known.items()}
        if not self._program.reports_own_metrics:
            self.objective.check_metrics(known, config.objective_source)
        self.directions = known | self.objective.directions
        self.fits_per_trial = 1 if config.run.search.prune else self._runs_a_trial  # that run at once
        self.notes, self.inputs = [*self._program.notes, *self._unknown_switches()], self._program.inputs.digests()
        self.context, self.environment = Site(self._program, folder), {}

    def _choose_program(self, given: Given) -> Program:
        if self._pipeline.function:
            return Function(self._config, self.space, given)
        return Command(self._config, self.space) if self._pipeline.command else Pleb(self._config)

    def _base_point(self) -> Params:
        """The user's own values, even those outside the space. What they leave unset stays unset."""
        names, stated, point = self.space.parameters, dict(flatten(self._pipeline.defaults)), Params()
        for name in sorted(stated.keys() - names.keys()):
            raise self._config.error(f"pipeline.defaults.{name}", f"there is no such setting. {suggest(name, names)}")
        base = dict(flatten(self._program.base_settings)) | stated
        for name, parameter in names.items():
            gate_unknown = (
                parameter.depends_on is not None
                and parameter.depends_on not in base
                and parameter.depends_on not in point
            )
            if (parameter.type == "fixed" or name in base) and (gate_unknown or self.space.is_active(name, point)):
                point[name] = parameter.value if parameter.type == "fixed" else base[name]
        return self.space.locate(point)

    def _unknown_switches(self) -> list[str]:
        """The program has a default for a switch that its config leaves unset, but we cannot know it."""
        switches = {parameter.depends_on or "" for parameter in self.space.parameters.values()} - {""}
        unset = sorted(name for name in switches - self.defaults.keys() if self.space.is_active(name, self.defaults))
        if not (unset and self.objective.weights.get(COMPLEXITY)):
            return []
        return [
            f"Your settings leave {listing(unset)} unset, so {COMPLEXITY} takes that for off in trial 0. If the "
            "program's default is on, say so in pipeline.defaults, or trial 0 gets a lead that it has not earned."
        ]

    def _reserve(self, run_budget: int | None) -> Reserve:
        scorer, folds = self._scorer, self._config.folds
        completing = len(scorer.folds) if scorer.runs_once else 0
        if self._models_noise:
            choice = max(2 * completing, 3 * SEEDS_A_REPEAT * (folds.mode not in DATA_MODES))
        else:
            choice = PLAYOFF_RUNS if self._pipeline.rescore and folds.mode in FRESH_MODES else 0
        wanted = Reserve(choice, self._test.runs, len(self._varied) + 1 if self._pipeline.probe else 0)
        return wanted.within(run_budget, len(scorer.parts) + self._runs_a_trial, completing)

    def planned_fits(self, n_trials: int) -> int:
        return len(self._scorer.parts) + (n_trials - 1) * self._runs_a_trial + self._reserve(None).total

    def affords(self, finished: Sequence[Trial], more: int, run_budget: int) -> bool:
        made = sum(map(self._scorer.runs_made, finished)) if finished else len(self._scorer.parts) - self._runs_a_trial
        return made + more * self._runs_a_trial + self._reserve(run_budget).total <= run_budget

    def runs_of(self, trial: Trial) -> Mapping[str, Metrics]:
        return runs_of(trial)

    def changed_inputs(self, stored: Record, folder: StudyFolder) -> list[str]:
        return self._program.inputs.changes(stored.fingerprint.inputs)

    def keep_inputs(self, folder: StudyFolder) -> None:
        self._program.keep(folder)

    async def evaluate(self, fits: Fits, trial_id: int, params: Params) -> Measurement:
        return await self._scorer.measure(fits, trial_id, params)

    async def race(self, fits: Fits, trial_id: int, params: Params, ranked: Sequence[Trial]) -> Measurement | None:
        if self._scorer.runs_once:
            return None
        return await race(self._scorer, fits, trial_id, params, ranked, self._config.run.optimize.seeks_front)

    async def conclude(self, session: Session, search: Searched) -> Outcome | None:
        """Choose among the leaders, test the choice against trial 0, and look for settings that change nothing."""
        fits, scorer, reserve = session.fits, self._scorer, self._reserve(session.run_budget)
        # What the search has left, as when its space is small, goes to the choice.
        made, done_before = sum(map(scorer.runs_made, search.trials)), session.runs_done
        left = session.run_budget - made if session.run_budget else reserve.total
        last_run, suspects = session.runs_done + left, self._varied
        for_choice = max(0, left - reserve.test - reserve.probes)

        session.begin("running the leaders again")
        if self._models_noise:
            from blindtune.modes.pipeline.choice import Chooser  # loads scikit-learn

            chooser = Chooser(scorer, self.space)
            challenger = await chooser.choose(fits, search, for_choice)
            if challenger is None:
                return None
            search.trials[:] = chooser.with_estimates(search.trials)
            suspects = chooser.least_telling_first(search.trials) if self._pipeline.probe and suspects else suspects
        else:
            challenger = await play_off(scorer, fits, search.trials, min(for_choice, reserve.choice))

        session.begin("testing the lead")
        rescore = await self._test.judge(fits, challenger, search.trials, last_run - session.runs_done)
        best = search.trials[0 if rescore.verdict == "no_better" else rescore.challenger]

        session.begin("checking which settings matter")
        best_first = [best, *(trial for trial in self.objective.ranked(search.trials) if trial is not best)]
        best_first += [trial for trial in search.trials if not trial.usable]
        for_probes = max(0, last_run - session.runs_done) if session.run_budget else None
        prober = Prober(scorer, fits, self.space, best_first, for_probes if self._pipeline.probe else 0)
        inert = await prober.inert_settings(suspects)

        full, lead = await scorer.full_run(fits, best), rescore.lead
        verdict = {
            "verdict": rescore.verdict,
            "lead": lead and lead.mean,
            "lead_interval": lead and [lead.low, lead.high],
        }
        has_rows = full is not None and full.rows is not None
        return Outcome(
            best.trial_id,
            Findings(inert=inert, inert_only_locally=matter_elsewhere(inert, search.trials), rescore=rescore),
            verdict | {"n_runs": session.spent_runs + made + session.runs_done - done_before},
            values={FIGURE_DATA: Drawn.model_validate(full, from_attributes=True)} if has_rows else {},
        )
