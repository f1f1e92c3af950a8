"""The report of a cluster study."""

from collections.abc import Iterator
from functools import cached_property, partial
from statistics import fmean

from blindtune.constants import DISTINCT
from blindtune.errors import counted
from blindtune.features.spec import Data
from blindtune.maps.preparations import in_words
from blindtune.modes.cluster import figures
from blindtune.modes.cluster.findings import Drawn, Findings, Group, Level
from blindtune.modes.cluster.method import HDBSCAN, HENNIG, LEIDEN, method_paragraph
from blindtune.modes.cluster.spec import Cluster
from blindtune.reporting.document import Block, Bullets, Code, Grid, Heading, Picture, settings_text
from blindtune.reporting.methods import UMAP
from blindtune.reporting.results import settings_of
from blindtune.reporting.story import Story

NAMED_GROUPS = 12
LISTED_GROUPS = 60
LISTED_MARKERS = 4
STEADY = 0.75
"""Hennig's bar for a stable group."""
LOW_TRANSFER = 0.8


class ClusterStory(Story):
    citations = (UMAP, HDBSCAN, LEIDEN, HENNIG)
    baseline_name = "the default settings"

    @cached_property
    def _found(self) -> Findings:
        return Findings.model_validate(self.record.findings)

    @property
    def _alpha(self) -> float:
        return self.record.section(Cluster).alpha

    def _has_gap(self, group: Group) -> bool:
        return group.p_value is not None and group.p_value <= self._alpha

    def answer(self) -> Iterator[str]:
        found, verdict = self._found, self._found.judgement.verdict
        yield self._lead()
        if found.earlier_method:
            yield f"blindtune {self.record.versions['blindtune']} made this study, by an earlier method."
        if verdict == "none":
            yield from self._copies_line()
            yield (
                "In labels.csv, cluster is -1 for every row. "
                "fit_cluster holds the cuts that HDBSCAN makes in any table; they are not findings."
            )
            yield self.winner_line()
            yield "Next: if you expected groups, check the columns. Classes that blend into each other leave no gap."
            return
        if found.transfer is not None and found.transfer < LOW_TRANSFER:
            yield (
                f"Warning: these groups depend on the seed and the rows. New fits of the winning settings agree with "
                f"them at only {found.transfer:.2f} (ARI), so expect other groups from your own code."
            )
        if found.judgement.like_shuffled:
            yield (
                "The words of these texts go together no more than shuffled words do. One shared word can draw such "
                "texts into a group, so no gap between groups counts as proof."
            )
        elif verdict == "unclear" and not found.earlier_method:
            yield (
                "The verdict is not none, because some setting shows a hint of a gap or other algorithms cut the table "
                "alike. One long or curved cloud can do that too, and its cuts can come back steadily."
            )
        yield from self._copies_line()
        yield from self._group_lines()
        yield self.winner_line()
        if preparation := settings_of(self.best).get("preparation"):
            metric = self.record.section(Data).metric
            yield f"Distances come from {in_words(preparation)}{f', by the {metric} metric' * bool(metric)}."
        yield from self._refit_line()
        if found.classes:
            yield f"Recovery of the known classes, which the search never saw: {found.classes.recovery:.2f}."
        yield (
            "Next: labels.csv has each row's group, and groups.csv what each is. blindtune apply places new rows."
            if verdict == "groups"
            else "Next: treat labels.csv as a hypothesis. More rows or better columns could settle it."
        )

    def _lead(self) -> str:
        found, judgement = self._found, self._found.judgement
        p_value = "" if judgement.p_value is None else f" ({p_text(judgement.p_value, 'p ')})"
        if judgement.verdict == "none":
            return f"No groups: this table shows no more structure than one without groups{p_value}."
        total = found.noise_rows + sum(group.size for group in found.groups)
        drew = f"{counted(len(found.groups), 'group')}, with {found.noise_rows / total:.1%} of the rows as noise"
        return {
            "groups": f"Found {drew}. The table has real groups{p_value}.",
            "unclear": f"Unclear: the search drew {drew}, but a table without groups could give the same{p_value}.",
            None: f"The search drew {drew}. There is no verdict on whether they are real: {judgement.withheld}.",
        }[judgement.verdict]

    def _copies_line(self) -> Iterator[str]:
        if copies := self._found.judgement.copies:
            margin = self.record.section(Cluster).margin
            yield (
                f"The table's strength is {copies.table:.2f}, and {counted(len(copies.nulls), 'null table')} "
                f"searched alike reached {fmean(copies.nulls):.2f} on average: a margin of {copies.margin:+.2f}"
                + (f", where groups need {margin:g}" if margin is not None else "")
                + (f" ({p_text(copies.p_value, 'p ')})." if copies.p_value else ".")
            )

    def _group_lines(self) -> Iterator[str]:
        found = self._found
        for number, group in enumerate(found.groups[:NAMED_GROUPS]):
            mark = "" if self._has_gap(group) or found.earlier_method else "; no proven gap to its nearest group"
            mark += "; unsteady in refits" * (group.recurrence is not None and group.recurrence < STEADY)
            yield f"Group {number}: {group.description.name} ({counted(group.size, 'row')}{mark})"
        if (more := len(found.groups) - NAMED_GROUPS) > 0:
            yield f"{counted(more, 'smaller group')} follow in groups.csv."
        if found.rare_groups:
            yield f"The last {counted(found.rare_groups, 'group')}, too rare for the sample, showed among all rows."
        if len(found.levels) > 1:
            counts = ", ".join(str(len(level.groups)) for level in found.levels)
            yield (
                f"The groups nest in {len(found.levels)} levels, of {counts} groups; these are level {found.level}. "
                "Other levels may cut where there is no gap: see their p-values."
            )

    def _refit_line(self) -> Iterator[str]:
        found, counts = self._found, self._found.refit_counts
        steady = sum((group.recurrence or 0) >= STEADY for group in found.groups)
        span = str(min(counts)) + f" to {max(counts)}" * (max(counts) > min(counts))
        transfer = "" if found.transfer is None else f", and agree with cluster at {found.transfer:.2f} (transfer)"
        yield (
            f"{len(counts)} refits on resampled rows gave {span} groups{transfer}; "
            f"{steady} of the {len(found.groups) - found.rare_groups} came back steadily."
            + " The refits do not look for rare groups, and reproduce.py may miss one."
            * bool(found.rare_groups)
        )

    def evidence(self) -> Iterator[Block]:
        found = self._found
        if drawn := self.drawn(Drawn):
            yield Heading("The map")
            caption = "Each group has its number once, and grey is noise. Distances between groups mean little."
            names = [group.description.name for group in found.groups]
            yield Picture(
                "map", caption if names else "UMAP draws clumps in any table.", partial(figures.group_map, drawn, names)
            )
        if found.groups:
            yield from self._groups()
        if len(found.levels) > 1:
            yield from self._levels()
        if found.groups and (classes := found.classes):
            yield Heading("Against the known classes")
            yield (
                "Recovery, the adjusted Rand index on the rows in groups times their share of all rows, "
                f"is {classes.recovery:.2f}. The classes took no part in any choice."
            )
            draw = partial(figures.against_classes, classes.names, classes.counts)
            yield Picture("classes", "Where the rows of each class went. Shading is the share of the class.", draw)
        if found.finalists:
            yield from self._finalists()
        yield Heading("Repeat the winner's fit")
        if not found.earlier_method:
            yield "On any table with these columns, this fits the winner anew with public libraries alone:"
            yield Code("sh", "python reproduce.py TABLE OUT.csv --seed 1")
        yield "The script below, run in the study folder, gives embedding.csv and HDBSCAN's labels as they came."
        if found.sampled_rows < found.distinct_rows:
            yield "Its sizes are those of the best settings, scaled down to the sample."
        yield Code("python", found.script)

    def _groups(self) -> Iterator[Block]:
        found = self._found
        yield Heading("The groups")
        yield (
            f"p is for a gap between a group and its nearest sibling, allowing for all that was tried; above "
            f"{self._alpha:g} the border may be a convention. Recurrence is a group's mean overlap (Jaccard) with its "
            f"closest match in the refits; under {STEADY} it is doubtful. Markers are ranked by effect size."
        )
        rows = [
            [
                number, group.description.name, f"{group.size:,}", p_text(group.p_value), share_text(group.recurrence),
                "; ".join(f"{own.feature}: {own.text}" for own in group.description.markers[:LISTED_MARKERS]),
            ]
            for number, group in enumerate(found.groups[:LISTED_GROUPS])
        ]  # fmt: skip
        yield Grid(["group", "name", "rows", "p", "recurrence", "what sets it apart"], rows)
        for number, group in enumerate(found.groups[:LISTED_GROUPS]):
            if group.description.examples:
                yield f"Typical of group {number}, {group.description.name}:"
                yield Bullets(group.description.examples)

    def _levels(self) -> Iterator[Block]:
        found = self._found
        yield Heading("The tree")
        caption = (
            "Each group lies within the one to its left. A hatched group has no clear gap to its nearest sibling. "
            "Small groups are drawn larger than they are."
        )
        yield Picture("tree", caption, partial(figures.tree, found.levels, found.level, self._alpha))
        header = ["level", "groups", "with a gap", "closest settings"] + ["recovery"] * bool(found.classes)
        rows = [
            [
                f"{number}{' (cluster)' * (number == found.level)}", len(level.groups),
                sum(map(self._has_gap, level.groups)), self._settings(level), share_text(level.recovery),
            ][: len(header)]
            for number, level in enumerate(found.levels, 1)
        ]  # fmt: skip
        yield Grid(header, rows)
        yield (
            f"The fit of another level's trial agrees with that level at an ARI of {DISTINCT} or more. "
            "blindtune pareto DIR --trial N prints all the settings of a trial."
        )

    def _settings(self, level: Level) -> str:
        if level.trial_id is None:
            return "no single fit comes close"
        return f"trial {level.trial_id}: {settings_text(self.record.trials[level.trial_id].params)}"

    def _finalists(self) -> Iterator[Block]:
        finalists = self._found.finalists
        yield Heading("The finalists on new subsets")
        yield "The best of many noisy scores is too high, so the leaders were fitted again. " + (
            "Stability is how far the new fits agree with the first. Merit is the mean score of all these fits, times "
            "the root of the stability, and the highest wins."
            if finalists[0].merit is not None
            else "The best there wins. A gap is a score less the same setting's score on a new null table."
        )
        names = [
            name for name in type(finalists[0]).model_fields if any(getattr(own, name) is not None for own in finalists)
        ]
        rows = [
            [own.trial_id, self.record.trials[own.trial_id].score, *(getattr(own, name) for name in names[1:])]
            for own in finalists
        ]
        yield Grid(["trial", "in the search", *(name.replace("_", " ") for name in names[1:])], rows)

    def method(self) -> str:
        return method_paragraph(self.record, self.best, self._found if self.complete else None)


def p_text(value: float | None, prefix: str = "") -> str:
    """Smaller values would claim more than the test's calibration can."""
    if value is None:
        return ""
    return f"{prefix}< 0.001" if value < 0.001 else f"{prefix}{'= ' * bool(prefix)}{value:.2g}"


def share_text(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"
