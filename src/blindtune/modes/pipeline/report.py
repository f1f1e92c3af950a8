"""The report of a pipeline or workflow study."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from blindtune.config.schema import Folds, Optimize
from blindtune.errors import listing
from blindtune.modes.pipeline.findings import Drawn, Findings, Lead, Rescore
from blindtune.modes.pipeline.scoring import fold_metrics, fold_scores
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.reporting.document import Block, Grid, Heading, Picture, shown
from blindtune.reporting.drawing import BLACK, BLUE, GREY, ORANGE, RED, WIDTH, panels, shared_legend
from blindtune.reporting.story import Story

FEW_FLAGGED, MANY_FLAGGED = 0.002, 0.5
MOST_PANELS = 9
FOLDS = {
    "none": "",
    "time_blocks": "with each of {n} equal blocks of time held out in turn",
    "backend_holdout": "with each of {n} backends held out in turn",
    "subsets": "on {n} random subsets of {fraction:.0%} of the rows",
    "repeats": "with {n} other seeds",
}
TESTS = {"blocks": "separate blocks of rows", "seeds": "new seeds", None: "folds"}


class PipelineStory(Story):
    baseline_name = "the base config"
    pruning = "before their last fold, as paired differences from the leaders left them little chance of winning"

    @cached_property
    def _findings(self) -> Findings:
        return Findings.model_validate(self.record.findings)

    def answer(self) -> Iterator[str]:
        rescore = self._findings.rescore
        if rescore and rescore.verdict == "no_better":
            yield from self._keep(rescore)
        else:
            yield self.winner_line()
            yield from self._gain(rescore)
        yield from self._warnings()
        if self.best.trial_id:
            where = "best_overrides.toml" if self.record.section(Optimize).write_best_config else "these settings"
            yield f"Next: check the winner's output in {self.best.extra['run_dir']}, and add {where} to your config."

    def _keep(self, rescore: Rescore) -> Iterator[str]:
        score = shown(self.best.score)
        if rescore.lead is None:
            yield f"Keep your settings: no trial did better than trial 0, the base config, which scored {score}."
            return
        challenger = self.record.trials[rescore.challenger]
        yield "Keep your settings: the search's lead over trial 0, the base config, did not hold."
        yield f"In the search, trial {challenger.trial_id} scored {shown(challenger.score)} against {score}."
        yield f"Verdict: no better. {self._lead_line(rescore.lead)}"

    def _gain(self, rescore: Rescore | None) -> Iterator[str]:
        if rescore and (fresh := rescore.lead):
            why = " So it may be luck." if fresh.mean > 0 else " It wins because trial 0 broke a constraint."
            yield f"Verdict: {rescore.verdict}. {self._lead_line(fresh)}" + why * (rescore.verdict == "unclear")
        elif rescore:
            yield f"Verdict: unclear. Any lead over the base config is unconfirmed: {rescore.doubt}."
        yield self.gain_line()
        if lead := self._lead():
            name, *_, share = max(lead, key=lambda row: self.record.objective.sign * row[-1])
            yield f"The largest part of {'that change' if rescore else 'the lead'} comes from {name} ({share:+.3g})."
        if (top := self.record.objective.ranked(self.record.trials)[0]) is not self.best:
            yield f"Trial {top.trial_id} scored {shown(top.score)} in the search, but lost or failed on new folds."
        if rescore is None:
            yield from self._as_in_format_1()

    def _as_in_format_1(self) -> Iterator[str]:
        """Such a study has no re-score, and keeps the answer that it gave."""
        if self.baseline is None or self.baseline is self.best or not self.best.fold_summaries:
            yield from self.runner_up_line()
            if not self.best.fold_summaries:
                yield "There were no folds, so nothing shows how robust the choice is."
            return
        pair = (self.best, self.baseline)
        leads = np.subtract(*(fold_scores(self.record.objective, own.metrics, fold_metrics(own)) for own in pair))
        clear = leads.mean() > 2 * leads.std(ddof=1) / len(leads) ** 0.5
        yield (
            f"It beats the base config in {(leads > 0).sum()} of {len(leads)} folds; the lead is "
            f"{'larger than' if clear else 'within'} the noise between folds."
        )

    def _lead_line(self, lead: Lead) -> str:
        where = TESTS[lead.design]
        return (
            f"On {lead.n_folds} {where}, its lead over the base config is {lead.mean:+.3g} "
            f"(95% interval {lead.low:+.3g} to {lead.high:+.3g})."
        )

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

    def _lead(self) -> list[list[Any]]:
        """Each metric's part: how far the score moves when that metric alone goes from trial 0's to the winner's."""
        if self.baseline is None or self.baseline is self.best:
            return []
        objective, before, after = self.record.objective, self.baseline.metrics, self.best.metrics
        return [
            [
                name,
                weight,
                before[name],
                after[name],
                objective.score(before | {name: after[name]}) - objective.score(before),
            ]
            for name, weight in objective.weights.items()
            if weight
        ]

    def evidence(self) -> Iterator[Block]:
        if lead := self._lead():
            yield Heading("Where the lead comes from")
            yield Grid(["metric", "weight", "base config", "winner", "part of the lead"], lead)
        if self._fold_metrics():
            yield Heading("By fold")
            yield Picture("folds", "Each metric in each fold, for the winner and the base config.", self._draw_folds)
        if (rows := self.drawn(Drawn)) and np.isfinite(rows.residual).any():
            yield Heading("What the winner flags")
            yield Picture(
                "residuals", "The residuals of the winner's run on the full data.", partial(self._draw_residuals, rows)
            )

    def _fold_metrics(self) -> list[str]:
        folds = self.best.fold_summaries
        return [name for name in self.record.front_metrics if folds and name in folds[0]["metrics"]][:MOST_PANELS]

    def _draw_folds(self, figure: Any) -> None:
        names, labels = self._fold_metrics(), [fold["label"][:18] for fold in self.best.fold_summaries]
        long = max(map(len, labels)) > 3
        for axes, name in zip(all_axes := panels(figure, len(names), 3.2 if long else 2.4), names, strict=True):
            for trial, title, colour, marker in (
                (self.baseline, "base config", BLUE, "o"),
                (self.best, "winner", ORANGE, "*"),
            ):
                if trial:
                    values = [fold["metrics"][name] for fold in trial.fold_summaries]
                    axes.plot(
                        values,
                        marker,
                        color=colour,
                        label=title,
                        ms=11 if marker == "*" else 6,
                        mec=BLACK,
                        mew=0.4,
                    )
            axes.set_xticks(range(len(labels)), labels, rotation=90 if long else 0)
            axes.set(title=name, xlabel="fold", xlim=(-0.5, len(labels) - 0.5))
        shared_legend(figure, all_axes[0])

    def _draw_residuals(self, rows: Drawn, figure: Any) -> None:
        figure.set_size_inches(WIDTH, 4)
        axes = figure.subplots()
        for chosen, title, style in (
            (~rows.bad & ~rows.member, "clean", {"color": GREY, "s": 7}),
            (~rows.bad & rows.member, "in an event", {"color": BLUE, "s": 10, "marker": "^"}),
            (rows.bad, "flagged", {"color": RED, "s": 26, "marker": "x"}),
        ):
            axes.scatter(rows.time[chosen], rows.residual[chosen], label=f"{title} ({chosen.sum():,})", **style)
        own = self.record.section(Pipeline).columns
        axes.set(
            xlabel=own.time or self.record.section(Folds).time_col,
            ylabel=own.residual or "residual (µs)",
        )
        shared_legend(figure, axes)

    def method(self) -> str:
        folds = self.record.section(Folds)
        reruns = FOLDS[folds.mode].format(n=len(self.best.fold_summaries), fraction=folds.fraction)
        program = "The program" if self.record.section(Pipeline).command else "PLEB"
        text = f"{program} was run with each setting on the full data"
        text += f", and again {reruns}; metrics are means over those reruns." if reruns else "."
        rescore = self._findings.rescore if self.complete else None
        if rescore and rescore.lead:
            text += (
                f" The best of the leading trials then met the base config on {rescore.lead.n_folds} "
                f"{TESTS[rescore.lead.design]}; the interval is Student's, on their paired differences."
            )
        return text
