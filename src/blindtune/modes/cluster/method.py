"""A cluster study's part of the methods paragraph."""

from blindtune.config.schema import Folds
from blindtune.errors import counted, listing
from blindtune.maps.preparations import in_words
from blindtune.model import Trial
from blindtune.modes.cluster.findings import Findings
from blindtune.modes.cluster.spec import Cluster
from blindtune.reporting.document import settings_text
from blindtune.reporting.results import settings_of
from blindtune.store.record import Record

HDBSCAN = (
    "McInnes, Healy and Astels (2017). "
    "hdbscan: Hierarchical density based clustering. Journal of Open Source Software 2(11), 205."
)
LEIDEN = (
    "Traag, Waltman and van Eck (2019). "
    "From Louvain to Leiden: guaranteeing well-connected communities. Scientific Reports 9, 5233."
)
HENNIG = (
    "Hennig (2007). Cluster-wise assessment of cluster stability. "
    "Computational Statistics and Data Analysis 52(1), 258-271."
)
NOISE = {
    "place": "Noise rows were given to their neighbours' group, unless they lay far from it.",
    "keep": "Noise rows were left as noise.",
    "field": "Only groups much denser than their surroundings were kept, and the field was left as noise.",
}


def method_paragraph(record: Record, best: Trial, found: Findings | None) -> str:
    own, folds = record.section(Cluster), record.section(Folds)
    rows = (
        f"a sample of {found.sampled_rows:,} rows" if found and found.sampled_rows < found.distinct_rows else "the rows"
    )
    subsets = f"the same {folds.n_splits} random subsets of {folds.fraction:.0%} of " * bool(best.fold_summaries)
    sentences = [f"Each setting was fitted with hdbscan, after umap-learn where it has a map, on {subsets}{rows}."]
    if settings_of(best).get("reducer") == "none":
        sentences.append("The winner needs no map: hdbscan cuts the prepared columns themselves.")
    if "witness_agreement" in best.metrics:
        sentences.append(
            "Its witness agreement is its mean adjusted Rand index with the closest result of Leiden and of "
            "Gaussian mixtures, over the preparations that were searched."
        )
    if "gap" in best.metrics:
        sentences.append(f"Trials were ranked by their score less that on a {own.gap_family} null table.")
    if found and found.finalists:
        sentences.append(f"{counted(len(found.finalists), 'finalist')} met again on new subsets.")
    if found and not found.earlier_method:
        sentences += [*record.notes, *_conclusion(found, best, own)]
    return " ".join(sentences)


def _conclusion(found: Findings, best: Trial, own: Cluster) -> list[str]:
    settings, named = settings_of(best), found.n_columns == len(found.columns)
    sentences = [
        *[f"The features were {listing(found.columns, len(found.columns))}."] * named,
        f"Distances came from {in_words(settings['preparation'])}.",
        f"The winner has {settings_text(settings)}.",
        NOISE[settings["noise"]],
    ]
    if own.refine:
        sentences.append(
            f"Of {own.refits + 1} fits of the winner, a good, typical one gave the groups, and all voted on each row."
        )
    sentences.append(
        "Each group was tested against its nearest sibling for a valley of density along a leave-one-out discriminant, "
        "with a Bonferroni correction over the tree and the choices that were made."
    )
    if copies := found.judgement.copies:
        sentences.append(f"The search was repeated on {counted(len(copies.nulls), f'{own.gap_family} null table')}.")
    return sentences
