"""The report of a pipeline or workflow study."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from blindtune.config.schema import Optimize
from blindtune.errors import counted, listing
from blindtune.model import Metrics, Trial
from blindtune.modes.pipeline.figures import MOST_PANELS, draw_folds, draw_residuals
from blindtune.modes.pipeline.findings import Drawn, Findings, Lead, Rescore
from blindtune.modes.pipeline.method import method
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.reporting.document import Block, Grid, Heading, Picture, settings_text, shown
from blindtune.reporting.results import front
from blindtune.reporting.story import Story

FEW_FLAGGED, MANY_FLAGGED = 0.002, 0.5
MOST_METRICS = 20
START = "the starting settings"
TESTED = {
    "blocks": "on {} separate blocks of the rows",
    "seeds": "with {} new seeds",
    None: "on {} folds",
}
SCOPES = {
    "blocks": "It should carry over to more data of the same kind, but on all the rows its size may be very different.",
    "seeds": "That holds for the data that the program ran on; other data was not tested.",
    None: "An earlier release made this test. Where its folds share rows, it can mistake luck for a gain.",
}
UNTESTED = Rescore(doubt="the release that ran this study made no final test")


class PipelineStory(Story):
    baseline_name = START
    pruning = "before their last fold, because paired differences from the best trials left them little chance"

    @cached_property
    def _findings(self) -> Findings:
        return Findings.model_validate(self.record.findings)

    @property
    def _test(self) -> Rescore:
        return self._findings.rescore or UNTESTED

    @property
    def _challenger(self) -> Trial:
        """What was set against trial 0: the winner, unless it lost."""
        return self.record.trials[self._test.challenger] if self._test.verdict == "no_better" else self.best

    @property
    def _is_about_front(self) -> bool:
        return self.record.section(Optimize).seeks_front and len(self.record.front_metrics) > 1

    def answer(self) -> Iterator[str]:
        if self._is_about_front:
            yield (
                f"Found {counted(len(front(self.record)), 'best trade-off')} between "
                f"{listing(self.record.front_metrics)}: settings that no other beats on every metric."
            )
            yield "The next lines are about one of them, chosen by the weighted score."
        yield from self._keep() if self.best.trial_id == 0 else self._change()
        yield from self._warnings()
        yield f"Next: {self._advice()}"

    def _keep(self) -> Iterator[str]:
        test = self._test
        yield f"Keep your settings: no trial proved better than trial 0 ({settings_text(self.best.params)})."
        if test.lead:
            yield f"Trial {test.challenger} looked better in the search. {self._lead_line(test.lead)}"
            yield "Verdict: no better. Its good score in the search did not repeat."
        elif test.verdict == "no_better":
            yield f"Verdict: no better. None of the {self.record.n_searched - 1} other trials came out ahead of it."
        else:
            yield f"Verdict: unclear, because {test.doubt}."

    def _change(self) -> Iterator[str]:
        test, found = self._test, f"{settings_text(self.best.params)} (trial {self.best.trial_id})"
        yield (
            f"Better settings found: {found}."
            if test.verdict == "better"
            else f"Best settings found, not proven better: {found}."
        )
        if test.lead is None:
            against = f", and {START} {shown(self.baseline.score)}" if self.baseline else ""
            yield f"Verdict: unclear. No test could confirm a gain, because {test.doubt}."
            yield f"In the search they scored {shown(self.best.score)}{against}. With noise, that may be luck."
            return
        yield self._lead_line(test.lead)
        if test.verdict == "better":
            scope = SCOPES[test.lead.design]
            yield f"Verdict: better. The whole interval is above 0, so the gain is unlikely to be luck. {scope}"
        elif test.lead.mean > 0:
            yield "Verdict: unclear. The interval includes 0, so the gain may be luck."
        else:
            yield "Verdict: unclear. They win only because trial 0 broke a constraint."
        if name := self._main_contributor():
            yield f"The largest part of the lead comes from the metric {name}."

    def _lead_line(self, lead: Lead) -> str:
        weights = {name: weight for name, weight in self.record.objective.weights.items() if weight}
        unit = next(iter(weights)) if list(weights.values()) == [1] else "score"
        way = "higher" if self.record.objective.maximize else "lower"
        return (
            f"In a final test {TESTED[lead.design].format(lead.n_folds)}, the lead over {START} was {lead.mean:+.3g} "
            f"(95% interval {lead.low:+.3g} to {lead.high:+.3g}). A positive lead means a {way} {unit}."
        )

    def _advice(self) -> str:
        if self._is_about_front:
            return "list the trade-offs with blindtune pareto or study.front(), and pick the one that suits you."
        if self.best.trial_id == 0:
            return "change nothing, or search other settings or wider ranges."
        if self.record.section(Pipeline).function:
            use = "call your function with study.winner.params"
        else:
            where = "best_overrides.toml" if self.record.section(Optimize).write_best_config else "these settings"
            use = f"look at the output in {self.best.extra['run_dir']}, and add {where} to your config"
        if self._test.verdict == "better":
            return f"{use}."
        return f"to try them anyway, {use}. Check them on other data before you rely on them."

    def _warnings(self) -> Iterator[str]:
        metrics = self.best.metrics
        share = metrics.get("full_bad_fraction")
        if share is not None and not FEW_FLAGGED <= share <= MANY_FLAGGED:
            amount = "next to nothing" if share < FEW_FLAGGED else "nearly everything" if share > 0.8 else "most rows"
            yield (
                f"Warning: the winner flags {amount} ({share:.1%} of the rows). The objective may reward that; "
                "consider a constraint on bad_fraction."
            )
        if (in_events := metrics.get("full_event_fraction", 0)) > 0.9:
            yield f"Warning: the winner puts nearly everything in events ({in_events:.0%} of the rows)."
        inert = self._findings.inert
        if self._findings.inert_only_locally:
            yield f"With the best trial's other settings, {listing(inert)} made no difference; elsewhere they can."
        elif inert:
            yield (
                f"Warning: {listing(inert)} never changed the output, so the winner's value means nothing. "
                "Check that the program reads the setting."
            )

    @property
    def _compared(self) -> tuple[Metrics, Metrics]:
        """The metrics of trial 0 and of the challenger."""
        return self._test.means or (self.record.trials[0].metrics, self._challenger.metrics)

    def _main_contributor(self) -> str | None:
        objective, (before, after) = self.record.objective, self._compared
        if len(objective.directions) < 2 or not objective.directions.keys() <= before.keys() & after.keys():
            return None
        return max(
            objective.directions, key=lambda name: objective.sign * objective.score(before | {name: after[name]})
        )

    def evidence(self) -> Iterator[Block]:
        if self._challenger.trial_id:
            yield from self._side_by_side()
        folds = self.best.fold_summaries
        if names := [name for name in self.record.front_metrics if len(folds) > 1 and name in folds[0]["metrics"]]:
            yield Heading("By fold")
            caption = f"Each metric in each rerun of the search, for the winner and {START}."
            yield Picture("folds", caption, partial(draw_folds, self.baseline, self.best, names[:MOST_PANELS]))
        if (rows := self.drawn(Drawn)) and np.isfinite(rows.residual).any():
            yield Heading("What the winner flags")
            caption = "The residuals of the winner's run on the full data."
            yield Picture("residuals", caption, partial(draw_residuals, self.record, rows))

    def _side_by_side(self) -> Iterator[Block]:
        base, other, objective = self.record.trials[0], self._challenger, self.record.objective
        titles = ["start (trial 0)", f"{'winner' if other is self.best else 'best rival'} (trial {other.trial_id})"]
        yield Heading("Side by side")
        tuned = [name for name in self.record.space if name in base.params | other.params]
        yield Grid(
            ["setting", *titles], [[name, *(t.params.get(name, "not set") for t in (base, other))] for name in tuned]
        )

        before, after = self._compared
        needed = objective.needs(after)
        rest = [name for name in after if not name.startswith(("full_", "parameter_complexity"))]
        names = list(dict.fromkeys([*needed, *rest]))[: max(MOST_METRICS, len(needed))]
        ways = {1: "higher", -1: "lower", None: ""}
        rows = [
            [name, before.get(name), after.get(name), ways[objective.directions.get(name)], objective.weights.get(name)]
            for name in names
        ]
        yield Grid(["metric", *titles, "better if", "weight in the score"], rows)
        yield (
            "The metrics are means over the final test's runs."
            if self._test.means
            else "The metrics are from the search. They flatter the trial that was chosen for them."
        )

    def method(self) -> str:
        return method(self.record, self.best, self._findings.rescore if self.complete else None)
