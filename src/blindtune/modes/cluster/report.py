"""The report of a cluster study."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean, median
from typing import Any

from blindtune.modes.cluster import figures
from blindtune.reporting.document import Block, Code, Grid, Heading, Picture
from blindtune.reporting.methods import HDBSCAN, UMAP
from blindtune.reporting.story import Story

LISTED_GROUPS = 60
STEADY = 0.75
"""Hennig's bar for a stable group."""
HENNIG = (
    "Hennig (2007). Cluster-wise assessment of cluster stability. "
    "Computational Statistics and Data Analysis 52(1), 258-271."
)
FAMILIES = {
    "unimodal": "keeps the rank correlations, with each column smoothed to one peak",
    "gaussian_copula": "keeps each column's values and the rank correlations",
    "independent_marginals": "keeps each column's values, shuffled apart",
}


class ClusterStory(Story):
    citations = (UMAP, HDBSCAN, HENNIG)

    @property
    def findings(self) -> dict[str, Any]:
        return self.record.findings

    @property
    def _verdict(self) -> str | None:
        return self.record.summary["verdict"]

    @property
    def _own(self) -> dict[str, Any]:
        return self.record.settings["cluster"]

    def answer(self) -> Iterator[str]:
        if self._verdict == "none":
            yield "No groups: this table shows no more structure than a copy of it that has none."
            yield self._margin_line()
            yield (
                "In labels.csv, cluster is -1 for every row. "
                "fit_cluster holds the cuts that HDBSCAN makes in any table; they are not findings."
            )
            yield "Next: if you expected groups, check the columns and their scaling. Columns of noise can hide them."
            return
        sizes, count = self.findings["sizes"], self.record.summary["n_groups"]
        found = f"{counted(count, 'group')}, with {sizes[0] / sum(sizes):.1%} of the rows as noise"
        yield {
            "groups": f"Found {found}. They stand out from what a table without groups gives.",
            "unclear": f"Unclear: the search drew {found}, but a table without groups could give much the same.",
            None: f"The search drew {found}. There is no verdict on whether they are real, as no copy was searched.",
        }[self._verdict]
        yield from [self._margin_line()] if self._verdict else []
        if column := self.findings["column"]:
            yield f"The groups are the two peaks of the column {column}. The other columns hide them from the maps."
        elif self.findings["mapless"]:
            yield "The groups are parted by a valley of density in the columns, which HDBSCAN missed on the maps."
        yield from self._refit_line()
        yield self.winner_line()
        if ties := sum(t.usable and t.score == self.best.score for t in self.record.trials) - 1:
            yield f"{counted(ties, 'other setting')} had the very same score, and would do as well."
        yield from self._gain_lines()
        if classes := self.findings["classes"]:
            yield f"Recovery of the known classes, which the search never saw: {classes['recovery']:.3f}."
        yield (
            "Next: each row's group and confidence are in labels.csv; blindtune apply places new rows."
            if self._verdict == "groups"
            else "Next: treat labels.csv as a hypothesis. A new study with --set cluster.copies=19 buys a p-value."
        )

    def _margin_line(self) -> str:
        verdict = self.findings["verdict"]
        copies = verdict["copies"]
        rivals = "a structureless copy" if len(copies) == 1 else f"{len(copies)} structureless copies, on average,"
        p_value = "" if verdict["p_value"] is None else f"; p = {verdict['p_value']:.3g}"
        return (
            f"Margin {verdict['margin']:+.2f} (groups need {self._own['margin']:g}{p_value}): the table's strength is "
            f"{verdict['table']['strength']:.2f}, and {rivals} searched in the same way reached "
            f"{fmean(copy['strength'] for copy in copies):.2f}."
        )

    def _refit_line(self) -> Iterator[str]:
        recurrence, counts = self.findings["recurrence"], self.findings["refit_counts"]
        if recurrence:
            steady = sum(value >= STEADY for value in recurrence)
            yield (
                f"{len(counts)} refits on resampled rows gave {span(counts)} groups; {steady} of the {len(recurrence)} "
                f"came back steadily (median recurrence {median(recurrence):.2f})."
            )

    def _gain_lines(self) -> Iterator[str]:
        leads = self.findings.get("leads")
        if not leads or self.best.trial_id == 0:
            yield self.gain_line()
            return
        for lead in [lead for lead in leads if lead["over"] == 0 or lead is leads[0]][::-1]:
            rival = self.baseline_name if lead["over"] == 0 else f"the next finalist, trial {lead['over']},"
            noise = (
                ""
                if lead["noise"] is None
                else ", which is " + ("within noise" if lead["size"] <= lead["noise"] else "more than noise")
            )
            yield f"On new subsets it leads {rival} by {lead['size']:.3f}{noise}."

    def evidence(self) -> Iterator[Block]:
        if drawn := self.drawn(dict):
            yield Heading("The map")
            caption = "The winner's settings in two dimensions. " + (
                "UMAP draws clumps in any table."
                if self._verdict == "none"
                else "Numbers are groups, and grey is noise. Distances between groups mean little."
            )
            yield Picture("map", caption, partial(figures.group_map, drawn["map"], drawn["labels"]))
        if self._verdict:
            yield from self._against_copies()
        if self._verdict != "none" and self.record.summary["n_groups"]:
            yield from self._groups()
        if "rescored" in self.findings:
            yield from self._rescore()
        yield Heading("Repeat the winner's fit")
        column = "fit_cluster" if self.findings["voters"] or self._verdict == "none" else "cluster"
        yield f"Run in the study folder, this gives embedding.csv and {column} in labels.csv for the fitted rows."
        if self.findings["voters"]:
            yield "Its group numbers are hdbscan's own, and differ from those in cluster."
        yield Code("python", self.findings["script"])

    def _against_copies(self) -> Iterator[Block]:
        verdict = self.findings["verdict"]
        yield Heading("The table against structureless copies")
        yield (
            f"A copy {FAMILIES[self._own['gap_family']]}, and goes through the same search. "
            "Strength is the best score, plus a part for the deepest valley of density between the groups."
        )
        draw = partial(figures.against_copies, verdict["table"], verdict["copies"], self._own["margin"])
        yield Picture("verdict", "The table beside its copies. The dashed line is what the verdict groups needs.", draw)

    def _groups(self) -> Iterator[Block]:
        findings, classes = self.findings, self.findings["classes"]
        noise, *sizes = findings["sizes"]
        unrefined = f", and the refits had {span(findings['refit_fit_counts'])} before they were refined"
        yield Heading("The groups")
        yield (
            "Recurrence is a group's mean overlap (Jaccard) with its closest match in the refits; under "
            f"{STEADY} it is doubtful. Each column is given with its mean's distance from the other rows', in standard "
            f"deviations. The winner's single fit has {counted(findings['fit_groups'], 'group')}"
            f"{unrefined if findings['voters'] and not findings['mapless'] else ''}. "
            f"{counted(noise, 'row')} {'is' if noise == 1 else 'are'} noise."
        )
        rows = [
            [
                group,
                size,
                f"{size / (noise + sum(sizes)):.1%}",
                f"{recurrence:.2f}",
                ", ".join(f"{name} ({shift:+.1f})" for name, shift in markers),
            ]
            for group, (size, recurrence, markers) in enumerate(
                zip(sizes, findings["recurrence"], findings["markers"], strict=False)
            )
        ]
        yield Grid(["group", "rows", "share", "recurrence", "what sets it apart"], rows[:LISTED_GROUPS])
        yield from [f"{len(rows) - LISTED_GROUPS} more groups are in labels.csv."] * (len(rows) > LISTED_GROUPS)
        if classes:
            yield Heading("Against the known classes")
            yield (
                "Recovery, the adjusted Rand index on the rows in groups times their share of all rows, "
                f"is {classes['recovery']:.3f}"
                + f"; the winner's single fit has {classes['fit_recovery']:.3f}" * bool(findings["voters"])
                + ". The classes took no part in any choice."
            )
            draw = partial(figures.against_classes, classes["names"], classes["counts"])
            yield Picture("classes", "Where the rows of each class went. Shading is the share of the class.", draw)

    def _rescore(self) -> Iterator[Block]:
        scores = {trial.trial_id: trial.score for trial in self.record.trials}
        by_gap = "gap" in self.best.metrics
        yield Heading("The finalists on new subsets")
        yield (
            "The best of many noisy scores is too high, so the leaders and the defaults were scored again. The best "
            f"fresh {'gap' if by_gap else 'score'} wins. A gap is a score less the same setting's score on a new copy."
        )
        leads = {lead["over"]: lead for lead in self.findings["leads"]}
        rows = [
            [
                f"{trial_id}{' (winner)' * (trial_id == self.best.trial_id)}{' (defaults)' * (trial_id == 0)}",
                scores[trial_id], score, gap, *(leads.get(trial_id, {}).get(key) for key in ("size", "noise")),
            ]
            for trial_id, score, gap in self.findings["rescored"]
        ]  # fmt: skip
        yield Grid(
            [
                "trial",
                f"{'gap' if by_gap else 'score'} in the search",
                "fresh score",
                "fresh gap",
                "winner's lead",
                "noise",
            ],
            rows,
        )

    def method(self) -> str:
        settings, findings = self.record.settings, self.findings
        folds, data, rows = settings["folds"], settings["data"], findings.get("rows")
        sentences = [
            f"Each setting was fitted with umap-learn ({data['metric']} distance) and hdbscan on the same "
            f"{folds['n_splits']} random subsets of {folds['fraction']:.0%} of the rows"
            + (f" of a sample of {rows['sampled']:,}." if rows and rows["sampled"] < rows["distinct"] else ".")
        ]
        if "gap" in self.best.metrics:
            sentences.append(f"Trials were ranked by their score less that on a {self._own['gap_family']} copy.")
        if "rescored" in findings:
            sentences.append(
                f"{counted(len(findings['rescored']), 'finalist')} met again on new subsets, and the best there won."
            )
        if findings.get("column"):
            sentences.append(f"The labels are the two sides of a valley of density in the column {findings['column']}.")
        elif findings.get("mapless"):
            sentences.append("The labels come from valleys of density along linear discriminants of the columns.")
        elif findings.get("voters"):
            sentences.append(
                f"The labels are the consensus of {findings['voters']} leading fits, with groups joined where "
                "the columns show no valley of density between them, and divided where they show one."
            )
        if self._verdict:
            copies = len(findings["verdict"]["copies"])
            sentences.append(
                f"The verdict ({self._verdict}) compares the table with {copies} {self._own['gap_family']} "
                f"{'copy' if copies == 1 else 'copies'} searched in the same way."
            )
        return " ".join(sentences)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def span(counts: list[int]) -> str:
    return str(counts[0]) if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"
