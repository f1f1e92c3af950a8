"""What a report says of the batch corrections that were compared."""

from collections.abc import Iterator

from blindtune.maps.corrections import Comparison
from blindtune.model import Trial
from blindtune.reporting.document import Block, Grid, Heading

HARMONY = (
    "Korsunsky and others (2019). Fast, sensitive and accurate integration of single-cell data with Harmony. "
    "Nature Methods 16, 1289-1296."
)
DONE = {
    "none": "were left uncorrected",
    "center": "were each centred on the mean of all rows",
    "harmony": "were aligned by Harmony",
}


def correction_citations(best: Trial) -> list[str]:
    return [HARMONY] if best.params.get("correction") == "harmony" else []


def correction_line(comparison: Comparison) -> str:
    mixing = {assessment.correction: assessment.mixing for assessment in comparison.assessments}
    before = f"; {mixing['none']:.2f} without it" if "none" in mixing and comparison.chosen != "none" else ""
    return (
        f"Batches ({comparison.n_batches}, in {comparison.column}) {DONE[comparison.chosen]} "
        f"(correction = {comparison.chosen}). Among neighbouring rows they mix at {mixing[comparison.chosen]:.2f} "
        f"(1 is fully{before})."
    )


def correction_method(comparison: Comparison) -> str:
    source = " (Korsunsky and others 2019)" * (comparison.chosen == "harmony")
    done = f"The {comparison.n_batches} batches in the column {comparison.column} {DONE[comparison.chosen]}{source}."
    if len(comparison.assessments) < 2:
        return done
    return (
        f"{done} The search was run under each correction "
        f"({', '.join(assessment.correction for assessment in comparison.assessments)}). They were compared without "
        "labels, by how well the batches mixed among nearest neighbours, how many neighbours within a batch were kept, "
        "and how far the best score fell; of those with about the highest merit, the mildest was preferred."
    )


def correction_evidence(comparison: Comparison) -> Iterator[Block]:
    yield Heading("Batches")
    yield Grid(
        ["correction", "best trial", "mixing", "neighbours kept", "clarity", "merit"],
        [
            [
                one.correction + " (taken)" * (one.correction == comparison.chosen),
                one.trial_id,
                *(f"{value:.2f}" for value in (one.mixing, one.kept, one.clarity, one.merit)),
            ]
            for one in comparison.assessments
        ],
    )
    yield (
        "Mixing is how often a row's neighbours come from other batches, where 1 is as often as by chance. Neighbours "
        "kept are those within a row's own batch. Clarity is the best trial's score as a share of the first line's, "
        "and falls when a correction erases real groups. The merit is their product, with clarity counted twice. "
        "A stronger correction is chosen only if its merit is clearly higher."
    )
