"""The parts of the tree of groups, without any map."""

import asyncio

import numpy as np
import pytest
import synthetic
from blindtune.constants import RIDGE, TRIES
from blindtune.modes.cluster.null.verdict import against_copies, judge
from blindtune.modes.cluster.search.witnesses import Witnesses
from blindtune.modes.cluster.tree import rare, separation, steadying
from blindtune.modes.cluster.tree.levels import nest, with_parts
from blindtune.modes.cluster.tree.splits import Split, Tester, adjusted, clearest, joined, separation_space, together
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import combine_pvalues
from sklearn.cluster import KMeans
from sklearn.datasets import make_circles, make_moons, make_s_curve
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from blindtune.metrics.groups import adjusted_rands, by_size
from blindtune.models import neighbors, witnesses
from blindtune.models.preprocess import fit_preparation, without_false_peaks
from blindtune.modes.cluster.spec import Cluster

Tester.__test__ = False


def splits(matrix, labels):
    points, steps = separation_space(matrix, "standard", matrix.shape[1], "euclidean")
    return adjusted(
        Tester(points, steps, neighbors.neighbors_within(points, 15), np.arange(len(points))).splits(labels), TRIES
    )


@pytest.mark.parametrize("kind", synthetic.KINDS)
def test_no_cut_through_one_cloud_passes_although_it_was_chosen_on_the_same_rows(kind):
    for seed, (rows, columns) in enumerate([(300, 8), (150, 60), (1500, 8)]):
        matrix = synthetic.structureless(kind, rows, columns, seed)
        for count in (2, 5):
            assert clearest(splits(matrix, KMeans(count, random_state=0).fit_predict(matrix))) > 0.05


@pytest.mark.parametrize(
    "table",
    [
        synthetic.two_blobs(60, 4, 0),
        synthetic.two_blobs(300, 30, 0),
        make_circles(400, noise=0.03, factor=0.4, random_state=0),
        make_moons(400, noise=0.05, random_state=0),
    ],
    ids=["few rows", "many columns", "rings", "moons"],
)
def test_a_real_gap_passes(table):
    assert clearest(splits(*table)) < 0.01


@pytest.mark.parametrize(("noise", "tested"), [(0.5, "log"), (100, "none")])
def test_logs_are_tested_as_they_are_unless_they_bend_below_zero(noise, tested):
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.lognormal(3, 1, (300, 4)), rng.normal(0, noise, 300)])
    assert without_false_peaks("log+local", matrix) == f"{tested}+local"


def test_the_fold_of_one_sheet_is_no_gap():
    matrix, along = make_s_curve(1500, noise=0.05, random_state=0)
    assert min(clearest(splits(matrix, (along > cut).astype(int))) for cut in (-3.5, -2, 0, 2, 3.5)) > 0.05
    matrix, along = make_s_curve(1000, noise=0.05, random_state=15)  # thin by chance where it is cut
    assert clearest(splits(matrix, (along > 0.3).astype(int))) > 0.05


def test_many_weak_splits_count_together():
    weak = [Split(first=n, second=n + 1, p_value=0.05, rows=20, tie=0) for n in range(30)]
    assert clearest(adjusted(weak)) == 1 and together(weak) == pytest.approx(combine_pvalues([0.05] * 30).pvalue)


def test_leiden_does_not_depend_on_what_a_worker_did_before():
    graph = neighbors.neighbors_within(np.random.default_rng(0).normal(size=(400, 5)), 10)[0]
    assert len({witnesses.leiden(graph, [1.5])[0].tobytes() for _ in range(5)}) == 1


def test_joining_undoes_the_cuts_without_a_gap():
    matrix, classes = synthetic.two_blobs(600, 2, 0)
    pieces = 2 * classes + (matrix[:, 1] > 0)
    assert adjusted_rand_score(joined(pieces, splits(matrix, pieces), 0.05), classes) == 1


def test_each_row_lies_on_a_ridge_line_that_was_fitted_without_it():
    points, second = synthetic.two_blobs(40, 3, 0)
    target = second - second.mean()
    centred = points - points.mean(axis=0)
    within = (centred**2).sum() - ((centred.T @ target) ** 2).sum() / (target @ target)
    expected = cross_val_predict(Ridge(RIDGE * within / 3), points, target, cv=LeaveOneOut())
    no_steps = np.empty((0, 3)), np.empty((40, 0))
    assert separation._discriminant(points, second == 0, second == 1, no_steps, 0) == pytest.approx(expected)


labelings = st.integers(12, 40).flatmap(
    lambda n: st.lists(st.lists(st.integers(-1, 4), min_size=n, max_size=n), min_size=2, max_size=6).map(np.array)
)


@given(labelings)
def test_many_aris_at_once_are_scikit_learns(found):
    expected = [[adjusted_rand_score(first, second) for second in found[1:]] for first in found[:2]]
    assert adjusted_rands(found[:2], found[1:]) == pytest.approx(np.array(expected))


@given(labelings)
def test_any_answers_become_nested_levels_that_keep_the_first(found):
    found = np.repeat(found, 3, axis=1)
    first = np.where(found[0] < 0, -1, np.unique(found[0], return_inverse=True)[1] - (found[0].min() < 0))
    ring = (np.arange(len(first))[:, None] + [-1, 1]) % len(first)
    levels = nest(first, found[1:-1], np.ones(len(found) - 2), ring)
    levels = with_parts(levels, first, by_size(np.where(first < 0, -1, found[-1])))
    assert len(levels) <= 4 and any(own is first for own in levels)
    for coarse, fine in zip(levels, levels[1:], strict=False):  # noqa: RUF007
        assert ((coarse < 0) == (fine < 0)).all() and len(set(zip(fine, coarse, strict=True))) == len(set(fine))


def test_a_part_that_the_second_look_found_bars_no_other_level():
    rows = np.arange(240)
    halves, quarters, part = rows // 120, rows // 60, np.where(rows < 20, 0, -1)
    ring = (rows[:, None] + [-1, 1]) % 240
    levels = with_parts(nest(halves, quarters[None], np.ones(1), ring), halves, part)
    expected = halves, quarters, np.where(part < 0, quarters, 4)
    assert [adjusted_rand_score(*pair) for pair in zip(levels, expected, strict=True)] == [1, 1, 1]


def test_steadying_outvotes_each_fits_own_mistakes():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [90, 60, 30])
    fits = [rng.permutation(3)[np.where(rng.random(180) < 0.1, rng.integers(3, size=180), truth)] for _ in range(9)]
    assert steadying.steadied(np.array([*fits, np.zeros(180, int)]), np.ones(10)).tolist() == truth.tolist()


def test_a_better_fit_is_not_outvoted_by_fits_that_merge_its_groups():
    truth = np.repeat([0, 1, 2], [90, 60, 30])
    fits = np.array([truth, np.minimum(truth, 1), np.minimum(truth, 1)])
    assert steadying.steadied(fits, np.ones(3)).max() == 1
    assert steadying.steadied(fits, np.array([0.8, 0.6, 0.6])).tolist() == truth.tolist()


def test_recurrence_and_confidence_by_hand():
    labels, refits = np.array([0, 0, 0, 0, 1, 1, -1]), np.array([[1, 1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 1, -1, -1]])
    assert steadying.recurrence(labels, refits) == pytest.approx([(1 + 1 / 2) / 2, (2 / 3 + 1 / 4) / 2])
    assert steadying.confidence(labels, refits).tolist() == [1, 1, 1, 1, 0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("p_value", "best_split", "nulls", "expected"),
    [
        (0.01, 0.001, [], ("groups", 0.01, 0)),
        (0.6, 0.02, [], ("unclear", 0.6, 0)),
        (1.0, 0.4, [], ("none", 1.0, 0)),
        (0.01, 0.001, [0.5] * 19, ("groups", 0.05, 19)),
        (0.01, 0.001, [0.5, 0.5, 0.95] + [0.5] * 16, ("unclear", 0.5, 3)),
        (1.0, 0.4, [0.5] * 19, ("unclear", 1.0, 19)),
    ],
)
def test_the_verdict_follows_its_p_value(p_value, best_split, nulls, expected):
    async def search_null(number):
        return nulls[number]

    own = Cluster(copies=len(nulls) or None)
    found = asyncio.run(judge(p_value, best_split, False, lambda: against_copies(0.9, search_null, own), own))
    assert (found.verdict, found.p_value, len(found.copies.nulls) if found.copies else 0) == expected


def test_local_whitening_makes_the_spread_within_groups_round():
    rng, classes = np.random.default_rng(0), np.arange(600) % 3
    matrix = (rng.normal(size=(600, 8)) + 30 * np.eye(8)[classes]) @ np.diag([1, 1, 1, 1, 1, 1, 2, 0.5])
    standard, local = (
        fit_preparation(name, matrix, 8).transform(matrix)[classes == 0] for name in ("standard", "standard+local")
    )
    assert np.linalg.cond(np.cov(local.T)) < np.linalg.cond(np.cov(standard.T)) / 8


def test_approximate_neighbours_are_nearly_the_exact_ones(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(600, 12)).astype(np.float32)
    exact = neighbors.neighbors_within(rows, 15)[0]
    monkeypatch.setattr(neighbors, "EXACT_UP_TO", 100)
    near, distances = neighbors.neighbors_within(rows, 15)
    assert np.mean([len({*a} & {*b}) for a, b in zip(exact, near, strict=True)]) > 14 and distances.min() > 0


def test_a_witness_is_borne_out_only_by_the_others():
    panels = list(np.random.default_rng(0).integers(0, 2, (3, 2, 40)) + 2 * (np.arange(40) % 2))
    heard, agreements = Witnesses(panels, []).cross_examined
    for place, labels in enumerate(np.vstack(panels)):
        others = [panel for number, panel in enumerate(panels) if number != place // 2]
        expected = np.mean([max(adjusted_rand_score(labels, own) for own in panel) for panel in others])
        assert adjusted_rand_score(heard[place], labels) == 1 and agreements[place] == pytest.approx(expected)


@pytest.mark.parametrize("columns", [2, 50])
def test_a_rare_group_loses_its_strays_and_keeps_its_own_rows(columns):
    rows = np.random.default_rng(0).normal(size=(110, columns))
    rows[97:] += 16 / np.sqrt(columns)
    assert np.array_equal(rare._without_strays(rows), rows[:97])
