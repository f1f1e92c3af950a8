"""The test of separation and the verdict, without any map."""

import asyncio

import numpy as np
import pandas as pd
import pytest
import synthetic
from diptest import diptest
from helpers import blobs
from sklearn.cluster import KMeans
from sklearn.datasets import make_circles, make_moons, make_s_curve

from blindtune.modes.cluster.findings import Split
from blindtune.modes.cluster.spec import Cluster
from blindtune.modes.cluster.validation.observations import observe, without_false_peaks
from blindtune.modes.cluster.validation.separation import corrected, separate
from blindtune.modes.cluster.validation.valley import Labelled, dip_test, held_out_valley
from blindtune.modes.cluster.validation.verdict import against_copies, judge

RNG = np.random.default_rng(0)
SIDES = np.arange(300) % 2


def splits(matrix, labels, unsearched=None):
    _, first, counts = np.unique(matrix, axis=0, return_index=True, return_counts=True)
    rng, unsearched = np.random.default_rng(0), np.zeros(len(matrix), bool) if unsearched is None else unsearched
    observed = observe(matrix[first], counts, "standard", matrix.shape[1], "euclidean", rng)
    return corrected(separate(observed, np.atleast_2d(labels)[:, first], unsearched[first], False, rng))


def p_value(*arguments):
    return min(split.p_value for split in splits(*arguments))


@pytest.mark.parametrize("kind", synthetic.KINDS)
def test_no_cut_through_one_population_passes_although_all_rows_chose_it(kind):
    for seed, (rows, columns) in enumerate([(150, 40), (900, 8)]):
        matrix = synthetic.structureless(kind, rows, columns, seed)
        scaled = (matrix - matrix.mean(axis=0)) / (matrix.std(axis=0) + 1e-9)
        assert p_value(matrix, [KMeans(count, random_state=0).fit_predict(scaled) for count in (2, 5)]) > 0.05


def test_even_the_emptiest_seam_of_a_flat_cloud_seldom_passes():
    """The worst that the labels could carry over from the held-out rows, on the null hypothesis's hardest case."""
    passed = 0
    for seed in range(40):
        matrix = np.random.default_rng(seed).random((300, 2))
        ordered = np.sort(matrix[:, 0])
        seam = ordered[68 + (ordered[76:240] - ordered[60:224]).argmax()]
        passed += p_value(matrix, (matrix[:, 0] > seam).astype(int)) <= 0.05
    assert passed <= 2


@pytest.mark.parametrize(
    "table",
    [
        (RNG.normal(size=(60, 12)) + 8 / 12**0.5 * SIDES[:60, None], SIDES[:60]),
        synthetic.two_blobs(300, 5, 0),
        (np.clip(RNG.normal(1.5 + 3 * SIDES[:, None], 0.6, (300, 3)).round(), 1, 5), SIDES),
        (np.column_stack([SIDES * RNG.normal(200, 10, 300), RNG.normal(size=300)]), SIDES),
        (SIDES[:, None] * RNG.normal(200, 10, (300, 3)), SIDES),
        (RNG.normal(size=(1000, 4)) + 8 * (np.arange(1000) < 25)[:, None], (np.arange(1000) < 25).astype(int)),
        make_circles(600, noise=0.03, factor=0.4, random_state=0),
        make_moons(400, noise=0.05, random_state=0),
    ],
    ids=["few rows", "columns of noise", "ratings", "a pile of zeros", "rows of zeros", "unequal", "rings", "moons"],
)
def test_a_real_valley_passes(table):
    assert p_value(*table) < 0.01


def test_the_fold_of_one_sheet_is_no_valley():
    matrix, along = make_s_curve(1500, noise=0.05, random_state=0)
    assert min(p_value(matrix, (along > cut).astype(int)) for cut in (-3.5, -2, 0, 2, 3.5)) > 0.05


@pytest.mark.parametrize("columns", [2, 5, 10])
def test_the_two_halves_of_a_noisy_ring_seldom_pass(columns):
    rings = (synthetic.structureless("ring", 300, columns, seed) for seed in range(10))
    assert sum(p_value(ring, KMeans(2, random_state=0).fit_predict(ring)) <= 0.05 for ring in rings) <= 1


def test_a_small_group_between_two_arcs_fills_their_valley():
    angles = np.random.default_rng(0).uniform(0, 1, 120)
    matrix = np.column_stack([np.cos(3 * angles), np.sin(3 * angles)]) + RNG.normal(0, 0.01, (120, 2))
    labels = np.searchsorted(np.sort(angles)[[50, 69]], angles)
    assert p_value(matrix, labels) > 0.05


def test_a_narrow_waist_is_no_valley_where_other_groups_fill_it():
    points = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    labels = np.where(np.abs(points[:, 1]) > np.abs(points[:, 0]), 2, points[:, 0] > 0)  # a bow tie
    halves = Labelled(points[:1000], labels[:1000]), Labelled(points[1000:], labels[1000:])
    found = held_out_valley(*halves, (0, 1), np.empty((0, 2)), RNG)
    alone = diptest(np.append(found.first, found.second))
    assert found.dip == alone[0] and alone[1] < 1e-4 and found.p_value > alone[1]


def test_rows_that_were_never_searched_are_all_held_out():
    matrix, classes = synthetic.two_blobs(1000, 3, 0)
    (split,) = splits(matrix, classes, np.arange(1000) >= 200)
    assert split.rows == 800 == np.sum(split.histograms)
    assert 2 * np.exp(-1600 * split.statistic**2) <= split.p_raw <= 1e-5


def test_the_p_value_is_the_dip_tests_and_never_zero():
    values = RNG.normal(size=200) + 3 * SIDES[:200]
    assert dip_test(values) == diptest(values) and 0 < dip_test(values + 99 * SIDES[:200])[1] < 1e-5


@pytest.mark.parametrize(("noise", "tested"), [(0.5, "log"), (100, "none")])
def test_logs_are_tested_as_they_are_unless_they_bend_below_zero(noise, tested):
    matrix = np.column_stack([RNG.lognormal(3, 1, (300, 4)), RNG.normal(0, noise, 300)])
    assert without_false_peaks("log+local", matrix) == f"{tested}+local"


def test_a_reader_can_recompute_every_p_value_as_the_manual_says(study):
    done = study(blobs(240, groups=4, apart=6)[0])
    table, groups = pd.read_csv(done.path / "splits.csv"), done.groups()
    assert list(table) == ["level", "group", "other", "rows", "statistic", "p_raw", "p_value", "preparation"]
    tests = table.level.nunique() * table.groupby("level")["level"].transform("size")
    assert table.p_value.tolist() == pytest.approx((table.p_raw * tests).clip(upper=1).tolist())
    assert done.summary["p_value"] == pytest.approx(table.p_value.min()) and table.level.nunique() > 1
    by_number = groups.set_index(["level", "group"])
    for group in groups.itertuples():
        pairs = table[(table.level == group.level) & ((table.group == group.group) | (table.other == group.group))]
        parents = [by_number.loc[group.level - 1, group.parent]] if group.level > 1 else []
        inherited = [parent["p_value"] for parent in parents if parent["size"] == group.size]
        assert np.isclose([*pairs.p_value, *inherited], group.p_value, rtol=0.01, atol=0).any()


@pytest.mark.parametrize(
    ("p_raw", "p_value", "doubt", "nulls", "expected"),
    [
        (0.001, 0.01, None, [], ("groups", 0.01, None)),
        (0.02, 0.6, None, [], ("unclear", 0.6, "weak_valley")),
        (1.0, 1.0, "no_valley", [], ("unclear", 1.0, "no_valley")),
        (0.4, 1.0, None, [], ("none", 1.0, None)),
        (0.001, 0.01, None, [0.5] * 19, ("groups", 0.05, None)),
        (0.001, 0.01, None, [0.5, 0.5, 0.95] + [0.5] * 16, ("unclear", 0.5, "null_tables")),
    ],
)
def test_the_verdict_follows_its_p_value(p_raw, p_value, doubt, nulls, expected):
    async def search_null(number):
        return nulls[number]

    settings = Cluster(copies=len(nulls) or None)
    copies = asyncio.run(against_copies(0.9, search_null, settings)) if nulls else None
    split = Split(
        level=1, group=0, other=1, rows=9, statistic=0, p_raw=p_raw, p_value=p_value, closeness=0, histograms=[]
    )
    found = judge([split], doubt, copies, settings)
    assert (found.verdict, found.p_value, found.doubt) == expected


def test_a_merge_at_one_level_leaves_the_tests_of_another_as_they_were():
    rng, classes = np.random.default_rng(0), np.arange(600) % 4
    matrix = (rng.normal(size=(600, 5)) + 3.5 * np.eye(4, 5)[classes]).round(1)
    found = [splits(matrix, np.array([coarse, classes])) for coarse in (classes.clip(0, 2), classes.clip(0, 1))]
    before, after = ([split.p_raw for split in splits if split.level == 2] for splits in found)
    assert before == after and min(before) < 1
