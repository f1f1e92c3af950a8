"""The batch correction as a setting of the search, and the choice among the corrections."""

from collections.abc import Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from blindtune.errors import InputError
from blindtune.features.batches import METHODS, Method
from blindtune.features.extract import Features
from blindtune.metrics.batches import neighbor_mixing, neighbors_kept
from blindtune.model import Params, Trial, Value
from blindtune.models.harmony import INSTALL, has_harmony
from blindtune.models.preprocess import fit_preparation, prepared
from blindtune.space import Parameter, Space

MEASURED_ROWS = 5_000
MARGIN = 0.05
"""The merit that a stronger correction must add. Among few rows it is 1 over their root, since chance gives more."""


class Assessment(Value):
    """What one correction does to the table. Each measure runs from 0 to 1."""

    correction: Method
    trial_id: int
    """The best with this correction."""
    mixing: float
    """How often a row's neighbours come from other batches, as a share of what chance gives."""
    kept: float
    """The share of a row's neighbours within its own batch that it keeps."""
    clarity: float
    """The trial's score, as a share of that under the mildest correction. Erasing real groups lowers it."""

    @property
    def merit(self) -> float:
        return self.mixing * self.kept * self.clarity**2


class Comparison(Value):
    column: str
    n_batches: int
    assessments: list[Assessment]
    """The mildest first."""
    chosen: Method


def with_correction(space: Space, features: Features) -> tuple[Space, list[str]]:
    """The space with every correction that can be had, unless it names its own; and notes on those that cannot."""
    stated = space.parameters.get("correction")
    if features.batches is None:
        if stated:
            raise InputError(f"{space.source}: correction: there are no batches to correct. Name them with --batch.")
        return space, []
    methods, notes = list(METHODS), []
    if len(np.unique(features.batch_codes)) < 2:
        methods, notes = ["none"], [f"All rows are in one batch ({features.batches.column}), so none is corrected."]
    elif not features.n_measures:
        methods, notes = ["none"], ["The table has only flags and categories, which cannot be corrected for batches."]
    elif not has_harmony():
        methods, notes = ["none", "center"], [f"Harmony is not installed, so it is not tried. To add it: {INSTALL}"]
    if stated is None:
        searched = Parameter.model_validate({"type": "categorical", "choices": methods})
        return Space(space.parameters | {"correction": searched}, space.source), notes
    if stated.depends_on:
        raise InputError(f"{space.source}: correction: every trial needs one. Remove depends_on.")
    if lacking := [method for method in corrections_of(space) if method not in methods]:
        raise InputError(f"{space.source}: correction cannot be {lacking[0]}. {notes[0]}")
    return space, []


def corrections_of(space: Space) -> list[Method]:
    searched = space.parameters.get("correction")
    return [method for method in METHODS if method in searched.options] if searched else ["none"]


def correction_in(params: Params) -> Method:
    return params.get("correction", "none")


def compare_corrections(
    features: Features, corrected: Mapping[Method, Features], winners: Mapping[Method, Trial], preparation: str
) -> Comparison:
    """`winners` has the best trial of each correction that has any, the mildest first. No label is used."""
    assert features.batches
    rows = np.sort(np.random.default_rng(0).permutation(len(features.matrix))[:MEASURED_ROWS])
    batches, mildest, assessments = features.batch_codes[rows], next(iter(winners.values())), []
    with threadpool_limits(1):
        scaling = fit_preparation(preparation, features.matrix[rows], features.n_measures)
        before = prepared(scaling, features.matrix[rows])
        for method, trial in winners.items():
            after = prepared(scaling, corrected[method].matrix[rows])
            assessment = Assessment(
                correction=method,
                trial_id=trial.trial_id,
                mixing=round(neighbor_mixing(after, batches), 4),
                kept=round(neighbors_kept(before, after, batches), 4),
                clarity=_clarity(trial.score or 0.0, mildest.score or 0.0),
            )
            assessments.append(assessment)
    return Comparison(
        column=features.batches.column,
        n_batches=len(np.unique(features.batch_codes)),
        assessments=assessments,
        chosen=mildest_of_the_best(assessments, len(rows)),
    )


def mildest_of_the_best(assessments: Sequence[Assessment], rows: int) -> Method:
    """Mixing alone would reward erasing the groups, since noise mixes best. So the merit counts what is lost too."""
    enough = max(assessment.merit for assessment in assessments) - max(MARGIN, rows**-0.5)
    return next(assessment.correction for assessment in assessments if assessment.merit >= enough)


def _clarity(score: float, mildest: float) -> float:
    return max(score / mildest, 0.0) if score < mildest and mildest > 0 else 1.0
