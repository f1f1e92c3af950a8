"""A cluster study's part of the methods paragraph, and its sources."""

from collections.abc import Iterator

from blindtune.config.schema import Folds
from blindtune.errors import counted
from blindtune.maps.correction_report import correction_method
from blindtune.maps.preparations import in_words
from blindtune.model import Params, Trial
from blindtune.modes.cluster.findings import Findings
from blindtune.modes.cluster.report.columns import dependence_sentences
from blindtune.modes.cluster.spec import Cluster
from blindtune.modes.cluster.validation.separation import PARTITIONS
from blindtune.reporting.document import settings_text
from blindtune.reporting.methods import UMAP
from blindtune.reporting.results import settings_of
from blindtune.store.record import Record

CITATIONS = (
    UMAP,
    "McInnes, Healy and Astels (2017). hdbscan: Hierarchical density based clustering. "
    "Journal of Open Source Software 2(11), 205.",
    "Traag, Waltman and van Eck (2019). From Louvain to Leiden: guaranteeing well-connected communities. "
    "Scientific Reports 9, 5233.",
    "Hartigan and Hartigan (1985). The dip test of unimodality. Annals of Statistics 13(1), 70-84.",
    "Meinshausen, Meier and Bühlmann (2009). P-values for high-dimensional regression. "
    "Journal of the American Statistical Association 104(488), 1671-1681.",
    "Rosenthal and Rubin (1983). Ensemble-adjusted p values. Psychological Bulletin 94(3), 540-541.",
    "Hennig (2007). Cluster-wise assessment of cluster stability. "
    "Computational Statistics and Data Analysis 52(1), 258-271.",
)
CLUSTERERS = {"hdbscan": "HDBSCAN", "leiden": "Leiden", "mixture": "a Gaussian mixture", "ward": "Ward's method"}
NOISE = {
    "place": "Rows that it left as noise joined their neighbours' group, unless they lay far from it.",
    "keep": "",
    "field": "Only groups much denser than their surroundings were kept, and the other rows were left as background.",
}


def fit_in_words(settings: Params) -> str:
    clusterer = CLUSTERERS.get(
        settings.get("clusterer", "hdbscan" if "min_cluster_size" in settings else ""), "your clusterer"
    )
    return (
        f"UMAP, then {clusterer}"
        if settings.get("reducer", "umap" if "min_dist" in settings else "") == "umap"
        else clusterer
    )


def method_paragraph(record: Record, best: Trial, found: Findings | None) -> str:
    sentences = list(_search(record, best, found))
    if found and found.earlier_method:
        sentences.append(
            "The groups and their p-values came from the methods that the manual of that release describes."
        )
    elif found:
        sentences += [*_answer(record, best, found), *_evidence(record.section(Cluster), found)]
    return " ".join(filter(None, sentences))


def _search(record: Record, best: Trial, found: Findings | None) -> Iterator[str]:
    folds = record.section(Folds)
    if "witness_agreement" in best.metrics:
        yield (
            "Here witness_agreement is the adjusted Rand index of a trial's groups with the closest result of Leiden "
            "and of Gaussian mixtures, averaged over both and over the preparations of the features, and modularity "
            "is Newman's, on the graph of nearest neighbours."
        )
    if best.fold_summaries:
        yield f"Each trial was fitted on the same {folds.n_splits} random subsets of {folds.fraction:.0%} of the rows."
    if "gap" in best.metrics:
        yield f"Trials were ranked by their score less that on a null table ({record.section(Cluster).gap_family})."
    if found and found.finalists:
        yield f"The winner was the best of {counted(len(found.finalists), 'finalist')} on new subsets."


def _answer(record: Record, best: Trial, found: Findings) -> Iterator[str]:
    settings, asked = settings_of(best), record.section(Cluster).groups
    used = found.noise_rows + sum(group.size for group in found.groups.values())
    rows = f"All {used:,} rows" if used == found.input_rows else f"Of the {found.input_rows:,} rows, {used:,}"
    yield f"{rows} were used, with {found.features}."
    for note in record.notes:
        if note.startswith(("Scaled each cell", "Took ")):
            statement = note.split(". ")[0].removesuffix(".")  # advice on settings may follow it
            yield f"We {statement[0].lower()}{statement[1:]}."
    if any(note.startswith("Values are missing") for note in record.notes):
        missing = record.settings["data"]["missing"]
        fates = {"nearest": "filled from the most similar row", "median": "filled with the column's median"}
        yield f"Missing values were {fates.get(missing, 'a reason to leave a row out')}."
    if found.distinct_rows < used:
        yield f"Repeated rows were fitted once, which left {found.distinct_rows:,} distinct rows."
    if found.sampled_rows < found.distinct_rows:
        yield (
            f"A random sample of {found.sampled_rows:,} was searched, and the others took the group of their "
            "nearest sampled rows."
        )
    if found.corrections:
        yield correction_method(found.corrections)
        yield "Markers were measured within batches, and two groups that lay in different batches were not tested."
    if asked:
        yield f"Only trials with {asked} groups could win."
    stability = ", and by its stability on new subsets" * bool(record.section(Cluster).rescore_top)
    if hints := found.hints:
        yield (
            f"The winner was chosen by its score and its agreement with the known class of {hints.n_hints:,} rows"
            f"{stability}. Groups of one class were joined."
        )
    elif not found.finalists and settings.get("noise") == "field":
        yield "The winner was the trial with the most dense groups that other trials found too."
    elif not found.finalists:
        yield f"The winner was chosen by its score and its resemblance to the other high-scoring trials{stability}."
    yield f"Its distances were measured on {in_words(settings['preparation'])}."
    yield from dependence_sentences(found)
    in_prose = ("correction", "preparation", "reducer", "clusterer", "noise")
    shown = {name: value for name, value in settings.items() if name not in in_prose}
    yield f"The groups were found by {fit_in_words(settings)} ({settings_text(shown)})."
    yield NOISE[settings.get("noise", "keep")]
    if found.isolated_groups:
        yield f"Small sets of rows that lay apart from all others ({found.isolated_groups}) became groups of their own."
    if found.edits:
        yield (
            f"After seeing the groups, the analyst {'; '.join(found.edits)}. The tests do not allow for these choices."
        )


def _evidence(settings: Cluster, found: Findings) -> Iterator[str]:
    if found.transfer is not None:
        yield (
            f"Stability was measured on {len(found.refit_counts)} refits with new seeds and resampled rows, which "
            f"had no say in the groups (mean adjusted Rand index {found.transfer:.2f}; Hennig 2007)."
        )
    if found.splits:
        is_free = found.unsearched_rows >= found.sampled_rows
        drawing, tested = (
            ("The searched rows", "Rows outside the sample")
            if is_free
            else ("A random third of the rows", "The other rows")
        )
        yield (
            "Neighbouring groups were tested against the null hypothesis that their rows have one peak of density "
            f"along the line between them. {drawing} defined that line: Leiden cut them into small pieces, each piece "
            "was assigned to the group that held most of it, and a shrunken linear discriminant was fitted. "
            f"{tested} were projected on it and given the dip test (Hartigan and Hartigan 1985)."
        )
        if not is_free:
            yield (
                f"This was done on {PARTITIONS} random partitions, and twice the median p-value was taken "
                "(Meinshausen, Meier and Bühlmann 2009)."
            )
        if len(names := sorted({split.preparation for split in found.splits})) > 1:
            yield f"Pairs were tested in {len(names)} preparations: {'; and '.join(map(in_words, names))}."
        yield (
            "Safeguards against false dips, from discrete values, narrow borders and curved shapes, could only raise a "
            "p-value. "
            "A weighted Bonferroni correction (Rosenthal and Rubin 1983) covered the "
            f"{counted(len(found.splits), 'test')}, "
            f"with each level having an equal share of alpha = {settings.alpha:g}."
        )
    if copies := found.judgement.copies:
        yield f"The search was repeated on {counted(len(copies.nulls), 'null table')} ({settings.gap_family})."
