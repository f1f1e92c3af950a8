"""What the report and the terminal say of a cluster study."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from statistics import fmean

from blindtune.errors import counted
from blindtune.features.describing.genes import TECHNICAL
from blindtune.features.describing.values import Marker
from blindtune.maps.correction_report import correction_citations, correction_evidence, correction_line
from blindtune.maps.preparations import in_words
from blindtune.modes.cluster.findings import Drawn, Findings, Group
from blindtune.modes.cluster.report import figures
from blindtune.modes.cluster.report.columns import column_warnings, dependence_sentences
from blindtune.modes.cluster.report.headline import count_separated, headline, is_separated, p_text
from blindtune.modes.cluster.report.methods import CITATIONS, fit_in_words, method_paragraph
from blindtune.modes.cluster.report.rules import rule_blocks
from blindtune.modes.cluster.spec import Cluster
from blindtune.reporting.document import Block, Bullets, Code, Grid, Heading, Link, Picture
from blindtune.reporting.group_figures import group_pictures
from blindtune.reporting.results import settings_of
from blindtune.reporting.story import Story

NAMED_GROUPS = 12
LISTED_GROUPS = 60
LISTED_MARKERS = 3
STEADY = 0.75
"""Hennig's bar for a stable group."""
LOW_TRANSFER = 0.8
ONE_BATCH = 0.2


class ClusterStory(Story):
    citations = CITATIONS
    baseline_name = "the default settings"

    @cached_property
    def _found(self) -> Findings:
        return Findings.model_validate(self.record.findings)

    @cached_property
    def _settings(self) -> Cluster:
        return self.record.section(Cluster)

    @cached_property
    def _names(self) -> list[str]:
        return [group.description.name for group in self._found.levels[self._found.level - 1].groups]

    def answer(self) -> Iterator[str]:
        found = self._found
        yield headline(found, self._settings)
        yield from column_warnings(found)
        if found.earlier_method:
            yield (
                f"blindtune {self.record.versions['blindtune']} made this study, by an earlier method. "
                "For p-values that a paper can cite, run it again with --fresh."
            )
        yield from self._copies_line()
        yield from [correction_line(found.corrections)] if found.corrections else ()
        if not found.groups:
            yield "In labels.csv, cluster is -1 for every row. fit_cluster holds cuts such as any table can be given."
            yield f"Those cuts are from trial {self.best.trial_id}, whose settings are in best_overrides.toml."
            yield (
                "Next: if you expected groups, check the columns. To cut the rows into segments anyway, add "
                "--groups 4-6."
            )
            return
        yield from self._group_lines()
        yield from self._steering_lines()
        yield from filter(None, [" ".join(dependence_sentences(found))])
        yield self._refit_line()
        settings = settings_of(self.best)
        how = f", on {in_words(settings['preparation'])}" if "preparation" in settings else ""
        yield (
            f"Method: {fit_in_words(settings)}{how}. The settings, of trial {self.best.trial_id}, are in "
            "best_overrides.toml."
        )
        if found.classes:
            yield (
                f"Agreement with your labels, which the search never saw: {found.classes.recovery:.2f} (1 is "
                "identical, 0 is chance)."
            )
        placing = "Place" if found.earlier_method else "Name, merge or split groups with blindtune revise, and place"
        yield (
            f"Next: labels.csv has each row's group. {placing} new rows with blindtune apply."
            if found.judgement.verdict == "groups"
            else "Next: labels.csv has each row's group. Use these as segments or as a hypothesis, not as proof "
            "of distinct kinds."
        )

    def _copies_line(self) -> Iterator[str]:
        if copies := self._found.judgement.copies:
            margin = self._settings.margin
            yield (
                f"The table's strength is {copies.table:.2f}, and {counted(len(copies.nulls), 'random table')} without "
                f"groups reached {fmean(copies.nulls):.2f} on average: a margin of {copies.margin:+.2f}"
                + (f", where groups need {margin:g}" if margin is not None else "")
                + (f" (p-value {p_text(copies.p_value)})." if copies.p_value else ".")
            )

    def _group_lines(self) -> Iterator[str]:
        found = self._found
        total = found.noise_rows + sum(group.size for group in found.groups.values())
        is_mixed = found.judgement.verdict == "groups" and not found.earlier_method
        for number, group in list(found.groups.items())[:NAMED_GROUPS]:
            is_doubtful = is_mixed and not is_separated(group, self._settings.alpha)
            marks = f"; not shown to be separate{self._neighbour(number, ' from group {}')}" * is_doubtful
            marks += "; often changes on other samples" * (group.recurrence is not None and group.recurrence < STEADY)
            marks += "; nearly all from one batch" * (group.batch_mixing is not None and group.batch_mixing < ONE_BATCH)
            yield f"Group {number}: {group.description.name} ({counted(group.size, 'row')}{marks})"
        if (more := len(found.groups) - NAMED_GROUPS) > 0:
            yield f"groups.csv has the other {counted(more, 'group')}."
        if found.noise_rows:
            yield f"In no group (cluster -1): {counted(found.noise_rows, 'row')}, or {found.noise_rows / total:.1%}."
        if len(found.levels) > 1:
            counts = ", ".join(str(len(level.numbered)) for level in found.levels)
            yield (
                f"Coarser and finer groupings: levels 1 to {len(found.levels)} have {counts} groups. This is "
                f"level {found.level}.{self._proven_level()}"
            )

    def _neighbour(self, number: int, words: str) -> str:
        """The `words`, with the group against which this one's p-value was taken; nothing if it has none."""
        other = self._found.groups[number].tested_against
        return "" if other is None else words.format(other)

    def _proven_level(self) -> str:
        """Where some of the reported groups may be cuts, the finest level at which none is."""
        found = self._found
        proven = [
            number
            for number, level in enumerate(found.levels, 1)
            if count_separated(level, self._settings.alpha) == len(level.numbered)
        ]
        if found.judgement.verdict != "groups" or found.earlier_method or found.level in proven or not proven:
            return ""
        return f" At level {proven[-1]}, every group is separated from its nearest neighbour."

    def _steering_lines(self) -> Iterator[str]:
        if hints := self._found.hints:
            yield (
                f"Your {counted(hints.n_hints, 'hint')} of {hints.n_classes} classes steered the choice. As a check, "
                f"each was hidden from it once, and {hints.agreement:.0%} still landed in a group of their class."
            )
            listed = [f"{counted(len(hints.doubtful), 'hint')} that may be wrong"] * bool(hints.doubtful)
            listed += [f"{counted(len(hints.to_ask), 'row')} where a further hint would help most"] * bool(hints.to_ask)
            yield from [f"hints_review.csv lists {', and '.join(listed)}."] if listed else ()
        if self._found.edits:
            yield f"Changed by hand: {'; '.join(self._found.edits)}."

    def _refit_line(self) -> str:
        counts, transfer = self._found.refit_counts, self._found.transfer
        span = str(min(counts)) + f" to {max(counts)}" * (max(counts) > min(counts))
        if transfer is None:
            return f"Running these settings again on other samples gives {span} groups."
        alike = "nearly the same" if transfer >= 0.9 else "similar" if transfer >= LOW_TRANSFER else "quite different"
        opening = "Warning: running" if transfer < LOW_TRANSFER else "Running"
        was_split = any(edit.startswith("split ") for edit in self._found.edits)
        may_mislead = transfer >= LOW_TRANSFER and self._found.judgement.verdict in ("unclear", "none")
        return (
            f"{opening} these settings again on other samples of the rows gives {alike} groups ({span} of them; "
            f"adjusted Rand index {transfer:.2f}, where 1 means identical)."
            + " This leaves out your splits: groups.csv says how well each part comes back." * was_split
            + " That does not make them separate: a cut can fall in the same place each time." * may_mislead
        )

    def evidence(self) -> Iterator[Block]:
        found, drawn = self._found, self.drawn(Drawn)
        yield Link("Explore the rows in map.html", "map.html")
        if found.groups:
            yield from self._groups()
        if drawn:
            caption = "Each point is a row, and similar rows lie close together. Distances between islands mean little."
            caption += " Grey rows are in no group." * bool(found.groups and found.noise_rows)
            caption += " Such a map shows clumps in any table." * (found.judgement.verdict != "groups")
            yield Picture("map", caption, partial(figures.group_map, drawn, self._names))
            yield from group_pictures(drawn.summary, self._names) if drawn.summary else ()
        if found.groups:
            yield from self._markers()
        yield from rule_blocks(found, LISTED_GROUPS)
        yield from self._batches()
        if found.splits:
            yield from self._tests()
        if len(found.levels) > 1:
            yield from self._levels()
        if found.groups and (classes := found.classes):
            yield Heading("Against your labels")
            yield (
                f"The agreement is {classes.recovery:.2f}, where 1 is identical and 0 is chance: the adjusted Rand "
                "index on the rows in groups, times their share of all rows. The labels took no part in any choice."
            )
            draw = partial(figures.against_classes, classes.names, classes.counts)
            yield Picture("classes", "Where the rows of each label went. Shading is the share of the label.", draw)
        if found.finalists and not found.earlier_method:
            yield from self._finalists()
        yield Heading("In your own code")
        if "reproduce.py" in self.record.files or not found.earlier_method:
            yield "On any table with these columns, this fits the same settings anew:"
            yield Code("sh", "python reproduce.py TABLE OUT.csv --seed 1")
        if found.script:
            yield (
                "The script below, run in the study's folder, repeats the winner's own fit exactly. It gives "
                "embedding.csv, and the column fit_cluster of labels.csv: the groups before noise was placed or "
                "anything was revised."
            )
            yield Code("python", found.script)

    def _groups(self) -> Iterator[Block]:
        found = self._found
        yield Heading("The groups")
        rows = [
            [number, one.description.name, f"{one.size:,}", self._separation(number, one), _share(one.recurrence)]
            for number, one in list(found.groups.items())[:LISTED_GROUPS]
        ]
        yield Grid(["group", "name", "rows", "separated?", "comes back"], rows)
        yield (
            "“Separated” means that a test found a dip in density between the group and its nearest neighbour (a "
            f"p-value of {self._settings.alpha:g} or less). “Not shown” may mean that the two blend into each other, "
            "or that they have too few rows to tell. “Comes back” is the group's overlap with its closest match when "
            f"the settings are run again on other samples, from 0 to 1; under {STEADY} the group is doubtful."
        )

    def _markers(self) -> Iterator[Block]:
        described = [(number, group.description) for number, group in self._found.groups.items()][:LISTED_GROUPS]
        rows = [
            [
                f"{number} · {one.name}",
                _markers_text(one.markers, LISTED_MARKERS),
                _markers_text(one.sibling_markers, 2),
            ]
            for number, one in described
        ]
        yield Heading("What sets each group apart")
        yield Grid(["group", "from all other rows", "from the most similar group"], rows)

    def _batches(self) -> Iterator[Block]:
        found = self._found
        yield from correction_evidence(found.corrections) if found.corrections else ()
        if found.corrections and found.groups:
            groups = list(found.groups.items())[:LISTED_GROUPS]
            rows = [[number, group.description.name, _share(group.batch_mixing)] for number, group in groups]
            yield Grid(["group", "name", "batch mixing"], rows)
            yield (
                "Batch mixing is 1 where a group holds the batches in the same proportions as the table, and 0 where "
                "it lies in one batch. Markers compare a group with other rows of the same batches."
            )

    def _separation(self, number: int, group: Group) -> str:
        if group.p_value is None:
            return "not tested"
        verdict = "yes" if is_separated(group, self._settings.alpha) else "not shown"
        against = self._neighbour(number, ", against group {}")
        return f"{verdict} (p {'= ' * (group.p_value >= 0.001)}{p_text(group.p_value)}{against})"

    def _tests(self) -> Iterator[Block]:
        yield Heading("Are the groups separated?")
        yield (
            "Any table can be cut into groups. So for each pair of neighbouring groups, some rows were used to find "
            "the direction in which the two differ most, and the other rows were counted along it. Two humps with a "
            "clear dip between them mean separate groups; one hump means a cut. A small group may have too few rows to "
            "prove its dip. splits.csv has the numbers."
        )
        caption = (
            "A histogram for each pair with enough rows. The reported groups come first, in their colours; those of "
            "other levels are grey. Bold type marks a dip that the test confirms. The p-values allow for the number of "
            "tests, which raises many of them to 1."
        )
        yield Picture(
            "splits",
            caption,
            partial(figures.split_histograms, self._found.splits, self._found.level, self._settings.alpha),
        )

    def _levels(self) -> Iterator[Block]:
        found, alpha = self._found, self._settings.alpha
        yield Heading("Coarser and finer groupings")
        caption = (
            "Each group lies within the one to its left. A filled box is separated from its nearest neighbour, and a "
            "white one is not shown to be. Each level has its own numbers. Small groups are drawn larger than they are."
        )
        yield Picture("tree", caption, partial(figures.tree, found.levels, found.level, alpha))
        header = ["level", "groups", "separated", "found by"] + ["agreement with your labels"] * bool(found.classes)
        rows = []
        for number, level in enumerate(found.levels, 1):
            trial = None if level.trial_id is None else self.record.trials[level.trial_id]
            source = f"trial {trial.trial_id}: {fit_in_words(settings_of(trial))}" if trial else ""
            title = f"{number}{' (reported)' * (number == found.level)}"
            rows.append(
                [title, len(level.numbered), count_separated(level, alpha), source, _share(level.recovery)][
                    : len(header)
                ]
            )
        yield Grid(header, rows)
        yield Bullets(
            [
                "To take another level: blindtune revise DIR --level N",
                "For a trial's settings: blindtune pareto DIR --trial N",
            ]
        )

    def _finalists(self) -> Iterator[Block]:
        finalists = self._found.finalists
        yield Heading("The finalists on new subsets")
        yield (
            "The best of many noisy scores is too high, so the leaders were fitted again, and the best there wins. "
            "A gap is a score less the same setting's score on a random table without groups."
        )
        names = [
            name for name in type(finalists[0]).model_fields if any(getattr(one, name) is not None for one in finalists)
        ]
        rows = [
            [one.trial_id, self.record.trials[one.trial_id].score, *(getattr(one, name) for name in names[1:])]
            for one in finalists
        ]
        yield Grid(["trial", "in the search", *(name.replace("_", " ") for name in names[1:])], rows)

    def further_citations(self) -> list[str]:
        return correction_citations(self.best)

    def method(self) -> str:
        return method_paragraph(self.record, self.best, self._found if self.complete else None)


def _markers_text(markers: Sequence[Marker], count: int) -> str:
    """Ribosomal and mitochondrial genes tell a reader little, so they come last."""
    telling = sorted(markers, key=lambda marker: bool(TECHNICAL.fullmatch(marker.feature)))
    return "; ".join(f"{marker.feature}: {marker.text}" for marker in telling[:count])


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"
