"""Which preparations suit a table, and each in words. `models/preprocess.py` fits them."""

import numpy as np

from blindtune.features.extract import Features
from blindtune.features.spec import UNSCALED_METRICS, Data
from blindtune.models.preprocess import AXES, COMPONENTS, PARTS, peaked_columns, skewed_columns, usual_size

ALL_SKEWED = 0.9
"""The share of skewed columns from which a table is taken for intensities."""
SPARSE = 0.6
"""The share of zeros from which a wide table is taken for counts."""
FEW = 8
"""Where at most one column in this many has several peaks, the others would drown it."""
WIDE = 16
"""From this many columns, the leading components are another view of the rows."""
MANY_ROWS = 2_000
"""Among more rows, finding neighbours in all columns of a wide table costs more than reducing them first."""
IDLE = 0.02
"""Flags and categories with less variance than this, all together, add nothing to standardised measures."""
SCALINGS = {
    "standard": "the standardised columns",
    "robust": "the columns scaled by their medians and quartiles",
    "range": "each column scaled to its range",
    "asinh": "the standardised columns, with skewed ones compressed first (asinh)",
    "log": "the features on one logarithmic scale (asinh)",
    "peaks": "the standardised columns, with those that have several peaks weighted up",
    "root": "the square roots of the columns",
    "none": "the features without further scaling",
}
STEPS = {
    "measures": "leaving out the flags, categories and other weighted columns",
    "model": "keeping only the sentence model's vectors",
    "pieces": "keeping only the TF-IDF of pieces of words",
    "local": "whitened by the differences between near neighbours",
    "components": f"reduced to principal components ({COMPONENTS}, or half the number of columns if fewer)",
    "axes": f"reduced to at most {AXES} principal components",
    "cosine": "with each row scaled to unit length, so that only its direction counts",
}
ENDINGS = ("", "+local", "+cosine", "+components", "+components+cosine", "+cosine+components", "+axes", "+cosine+axes")
PREPARATIONS = [
    scaling + part + steps
    for part in ("", *(f"+{name}" for name in PARTS))
    for scaling in SCALINGS
    for steps in ENDINGS
]
FOR_COUNTS = ["root+cosine", "root+cosine+components", "none+cosine", "standard+components+cosine"]
"""Among sparse counts, a row's length tells only how much was counted, and standardising blows up rare columns."""
FOR_INTENSITIES = ["standard", "log", "log+local", "asinh+local", "log+components+cosine"]
"""Where all columns span decades, as a cytometer's do, views on a straight scale would outvote those that see more."""
FOR_TEXTS = ["", "+components+cosine", "+model+components+cosine", "+pieces"]
"""After the scaling. A model knows synonyms in its own language, and pieces of words serve in any."""


def in_words(preparation: str) -> str:
    scaling, *steps = preparation.split("+")
    return ", ".join([SCALINGS[scaling], *(STEPS[step] for step in steps)])


def plain_preparation(features: Features, data: Data) -> str:
    """For a study that searches none."""
    as_given = features.kind != "measures" or data.metric in UNSCALED_METRICS or not features.n_measures
    return data.scaling or ("none" if as_given else "standard")


def suited_preparations(features: Features, data: Data, matrix: np.ndarray) -> list[str]:
    """A stated scaling is the only scaling, and a stated metric the only distance."""
    plain, measures = plain_preparation(features, data), matrix[:, : features.n_measures]
    if data.metric not in (None, "euclidean"):
        return [plain]
    if features.texts:
        endings = FOR_TEXTS if features.n_measures < matrix.shape[1] else FOR_TEXTS[:1]
        return [plain + steps for steps in endings if not (data.metric and "cosine" in steps)]
    # Flags and categories are weighted to stand beside standardised measures, which rules out the other scales.
    free, mixed = data.scaling is None and plain == "standard", features.n_measures < matrix.shape[1]
    own_scale = "none" if free and not mixed else plain
    one_sided = own_scale == "none" and matrix.shape[1] > 2 and (matrix >= 0).all() and data.metric is None
    if one_sided and free and matrix.shape[1] >= WIDE and np.mean(matrix == 0) > SPARSE:
        return FOR_COUNTS
    if free and not mixed and _are_intensities(measures):
        return FOR_INTENSITIES[: None if matrix.shape[1] >= WIDE else -1]
    peaked = free and 0 < FEW * peaked_columns(measures).sum() <= features.n_measures
    alone = mixed and features.kind == "measures" and features.n_measures > 1
    if alone and matrix[:, features.n_measures :].var(axis=0).sum() < IDLE:
        names = (name.partition("+") for name in suited_preparations(features, data, measures))
        return [f"{scaling}+measures{plus}{steps}" for scaling, plus, steps in names]
    wanted = {
        plain: True,
        f"{plain}+local": not (mixed or data.scaling),
        "range+local": free and not mixed,
        f"{own_scale}{'+cosine' * bool(one_sided)}": True,
        f"asinh{'+local' * (not mixed)}": free and skewed_columns(measures).any(),
        f"{own_scale}+components{'+cosine' * (data.metric is None)}": matrix.shape[1] >= WIDE,
        "none+cosine": (features.kind == "components" and not (data.scaling or data.metric)) or one_sided,
        "peaks": peaked,
        f"{plain}+measures{'+local' * (not data.scaling)}": alone,
        "asinh+measures+local": alone and free and skewed_columns(measures).any(),
    }
    is_large = len(matrix) > MANY_ROWS and matrix.shape[1] > 2 * AXES
    return [_reduced(name) if is_large else name for name, suits in wanted.items() if suits]


def _reduced(name: str) -> str:
    return name if {"local", "components"} & {*name.split("+")} else f"{name}+axes"


def _are_intensities(measures: np.ndarray) -> bool:
    """Skewed columns in one unit. A column that never reaches the usual size has another."""
    return bool(np.mean(skewed_columns(measures) & (measures.max(axis=0) > usual_size(measures))) >= ALL_SKEWED)
