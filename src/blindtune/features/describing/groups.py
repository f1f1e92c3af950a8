"""From labels to a description of each group."""

from collections.abc import Sequence

import numpy as np

from blindtune.features.describing.columns import ColumnVariables
from blindtune.features.describing.contrasts import Contrast, against_group, against_the_rest, sums_by
from blindtune.features.describing.genes import GeneVariables
from blindtune.features.describing.naming import distinct_names, name_words, strongest
from blindtune.features.describing.sampling import Sample, sample_groups
from blindtune.features.describing.values import Description, Marker
from blindtune.features.describing.variables import Variables
from blindtune.features.describing.words import WordVariables
from blindtune.features.extract import Features

MARKERS = 50
SIBLING_MARKERS = 10
EXAMPLES = 3
DECIMALS = 3


def describe(
    features: Features,
    labels: np.ndarray,
    parents: Sequence[int | None] | None = None,
    batches: np.ndarray | None = None,
) -> list[Description]:
    """Markers and a name for each group number up to the highest. A number without rows gets an empty description.

    Markers are ranked by effect size, since p-values mislead on the rows that the groups were drawn from.

    `labels` gives the group of each row of `features.matrix`, or -1. `parents` gives each group's parent; without it,
    all groups are siblings. `batches` has a code for each input row, and effects are then measured within batches.
    """
    if labels.max() < 0:
        return []
    sample = sample_groups(features, labels, batches)
    variables = variables_of(features, sample)
    rest = against_the_rest(variables.values, sample)
    siblings = _nearest_siblings(features, sample, list(rest), parents)
    pairs = {group: against_group(variables.values, sample, group, other) for group, other in siblings.items()}
    words = {group: name_words(variables, contrast, pairs.get(group)) for group, contrast in rest.items()}
    names = distinct_names(words, variables.words_in_name)

    descriptions = [Description(name="", markers=[])] * (labels.max() + 1)
    for group, contrast in rest.items():
        sibling = siblings.get(group)
        descriptions[group] = Description(
            name=names[group],
            markers=_markers(variables, contrast, "others", MARKERS),
            examples=_typical_texts(features, sample.rows[contrast.inside]),
            sibling=sibling,
            sibling_markers=_markers(variables, pairs[group], f"group {sibling}:", SIBLING_MARKERS) if pairs else [],
            follows_batch=contrast.follows_batch,
        )
    return descriptions


def variables_of(features: Features, sample: Sample) -> Variables:
    if features.texts:
        return WordVariables([features.texts[row] for row in features.origin[sample.rows]], sample)
    return GeneVariables(features.counts, sample) if features.counts else ColumnVariables(features, sample)


def _markers(variables: Variables, contrast: Contrast, others: str, most: int) -> list[Marker]:
    effects = variables.effects(contrast)
    return [
        variables.marker(variable, round(float(effects[variable]), DECIMALS), contrast, others)
        for variable in strongest(np.abs(effects), 10**-DECIMALS)[:most]
    ]


def _nearest_siblings(
    features: Features, sample: Sample, groups: list[int], parents: Sequence[int | None] | None
) -> dict[int, int]:
    """By the distance between the groups' means in the searched matrix, with each batch centred."""
    from scipy.spatial.distance import cdist

    def means_by(codes: np.ndarray) -> np.ndarray:
        return sums_by(codes, sample.weights / np.bincount(codes, sample.weights)[codes], matrix)

    matrix = features.matrix[features.origin[sample.rows]].astype(float)
    if features.kind == "measures":
        measures = matrix[:, : features.n_measures]
        measures /= measures.std(axis=0).clip(1e-30)
    matrix -= means_by(sample.batches)[sample.batches]
    centres = means_by(sample.groups + 1)[1:][groups]
    distances, nearest = cdist(centres, centres), {}
    for place, group in enumerate(groups):
        others = [groups[other] for other in np.argsort(distances[place], kind="stable") if other != place]
        siblings = [other for other in others if parents is not None and parents[other] == parents[group]]
        if others:
            nearest[group] = (siblings or others)[0]
    return nearest


def _typical_texts(features: Features, rows: np.ndarray) -> list[str]:
    """Those of these input rows that lie nearest their mean."""
    if not features.texts:
        return []
    distinct = np.unique(features.origin[rows])
    vectors = features.matrix[distinct].astype(float)
    nearness = (vectors * vectors.mean(axis=0)).sum(axis=1)
    return [features.texts[row] for row in distinct[np.argsort(-nearness, kind="stable")[:EXAMPLES]]]
