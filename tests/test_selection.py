"""The code that decides, on small arrays: the winner, the levels, the hints and the isolated groups."""

from itertools import pairwise

import numpy as np
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from blindtune.features.extract import extract_features
from blindtune.features.opening import open_table
from blindtune.features.spec import Data
from blindtune.maps.preparations import PREPARATIONS, suited_preparations
from blindtune.metrics.groups import adjusted_rands, by_size
from blindtune.models import neighbors
from blindtune.models.clusterers import leiden_groups, ward_groups
from blindtune.models.preprocess import fit_preparation
from blindtune.modes.cluster import hints as steering
from blindtune.modes.cluster.fitting.isolated import isolated_groups
from blindtune.modes.cluster.hierarchy import Tree, nest
from blindtune.modes.cluster.selection import Pool, References, finalists, is_settled, leaders_merits, steadiest
from blindtune.modes.cluster.validation.stability import stability

ROWS = np.arange(120)
HALVES, THIRDS, QUARTERS = ROWS // 60, ROWS // 40, ROWS // 30
RING = (ROWS[:, None] + [-1, 1]) % 120
labelings = st.integers(12, 40).flatmap(
    lambda n: st.lists(st.lists(st.integers(-1, 4), min_size=n, max_size=n), min_size=2, max_size=6).map(np.array)
)


def references(*families, shapes=()):
    names = [str(number) for number, family in enumerate(families) for _ in family]
    return References(labels=np.vstack(families), families=names, shapes=np.array(shapes, int).reshape(-1, 120))


@given(labelings)
def test_many_aris_at_once_are_scikit_learns(found):
    expected = [[adjusted_rand_score(first, second) for second in found[1:]] for first in found[:2]]
    assert adjusted_rands(found[:2], found[1:]) == pytest.approx(np.array(expected))


def test_agreement_is_the_mean_of_each_familys_closest_member():
    panel = references([HALVES, QUARTERS], [THIRDS])
    other = adjusted_rand_score(QUARTERS, THIRDS)
    assert panel.agreement(QUARTERS[None]) == pytest.approx([(1 + other) / 2])
    assert panel.agreement(QUARTERS[None], without="0") == pytest.approx([other])
    assert panel.agreement(0 * QUARTERS[None]) == 0


def test_in_few_columns_hdbscans_shapes_outvote_the_others():
    """For rings and spirals, which Leiden and mixtures cut into sectors."""
    rings = ROWS % 2
    found = references([QUARTERS], [QUARTERS], shapes=[rings, rings]).agreement(np.array([rings, QUARTERS]))
    assert found[0] > found[1]


def test_a_lone_lucky_cut_loses_to_what_many_settings_give():
    labels = np.array([ROWS % 3, QUARTERS, QUARTERS, QUARTERS])
    assert leaders_merits(labels, np.array([0.80, 0.79, 0.79, 0.79])).argmax() == 1
    assert leaders_merits(labels, np.array([0.80, 0.6, 0.6, 0.6])).argmax() == 0


def test_a_small_group_is_not_lost_because_most_settings_are_too_coarse_for_it():
    with_it = np.where(ROWS < 3, 2, HALVES)
    assert leaders_merits(np.array([with_it, HALVES, HALVES, HALVES]), np.array([0.9, 0.87, 0.87, 0.87])).argmax() == 0


def test_of_equal_finalists_the_steady_one_wins_and_of_those_the_middle_one():
    assert steadiest(dict(enumerate([1, 1, 1, 1, 0.9])), dict(enumerate([0.5, 1, 1, 1, 1]))) == 2


def test_further_finalists_are_fitted_only_while_they_could_win():
    assert is_settled({0: 1, 1: 1}, {0: 0.995}) and is_settled({0: 1, 1: 0.8}, {0: 0.7})
    assert not is_settled({0: 1, 1: 1}, {0: 0.95}) and not is_settled({0: 1, 1: 0.9}, {0: 0.7})


@pytest.mark.parametrize(
    ("ordinary", "agreed", "expected"),
    [(ROWS // 12, ROWS % 7, 1), (QUARTERS, QUARTERS, 0), ((ROWS < 10) + 2 * (ROWS >= 112), ROWS % 7, 0)],
    ids=["star clusters in a field", "tight classes among others", "tight classes beside one large one"],
)
def test_dense_groups_win_only_where_the_best_trial_cuts_their_background_at_random(ordinary, agreed, expected):
    both = np.select([ROWS < 10, ROWS >= 112], [0, 1], -1)
    labels = np.array([ordinary, both, both, np.minimum(both, np.where(ROWS < 10, 0, -1))])
    pool = Pool(labels, np.array([0.5, 0.1, 0.1, 0.2]), np.arange(4) > 0)
    assert list(finalists(pool, references([agreed], [agreed]), 3)) == [expected]


@given(labelings)
def test_any_candidates_become_nested_levels_that_keep_the_answer(found):
    found = np.repeat(found, 3, axis=1)
    answer, ring = by_size(found[0]), (np.arange(found.shape[1])[:, None] + [-1, 1]) % found.shape[1]
    levels = nest(answer, found[1:], np.ones(len(found) - 1), ring)
    assert len(levels) <= 4 and [labels is answer for labels, place in levels if place is None] == [True]
    for (coarse, _), (fine, _) in pairwise(levels):
        assert ((coarse < 0) == (fine < 0)).all() and len(set(zip(fine, coarse, strict=True))) == len(set(fine))


def test_levels_are_the_best_candidates_that_differ():
    levels = nest(QUARTERS, np.array([QUARTERS, ROWS // 15, HALVES]), np.array([1, 0.9, 0.8]), RING)
    assert [(labels.max() + 1, place) for labels, place in levels] == [(2, 2), (4, None), (8, 1)]


def test_a_merge_and_a_split_change_no_other_number():
    tree = Tree.of([HALVES, QUARTERS, ROWS // 15], 1).named(3, "last")
    merged = tree.merged([3, 1])
    assert merged.groups[:2, :-1].tolist() == [[0] * 8, [0, 0, 1, 1, 2, 2, 1, 1]] and merged.name(1, 1, "x") == "last"
    divided = tree.divided(3, 3)
    assert divided.groups[:, 8:-1].tolist() == [[1, 1, 1], [3, 4, 5], [6, 8, 9]]
    assert divided.cluster[:6].tolist() == [0, 0, 1, 1, 2, 2] and divided.name(4, 1, "x") == "last: x"


def hints(rows, classes):
    return steering.Hints(np.array(rows), np.array(classes), ["a", "b", "c"])


def test_hints_outweigh_the_score_but_classes_without_a_hint_stay_apart():
    rows = ROWS[:60:2]
    labels, known = np.array([HALVES, np.minimum(QUARTERS, 2), QUARTERS]), hints(rows, QUARTERS[rows])
    assert steering.merits(labels, np.array([0.9, 0.7, 0.8]), known).argmax() == 2
    assert (
        steering.joined(QUARTERS, hints([1, 31, 61], [0, 1, 0])).tolist() == np.array([0, 1, 0, 2])[QUARTERS].tolist()
    )


def test_a_lone_hint_at_a_border_joins_nothing():
    assert steering.trusted(QUARTERS, hints([5, 6, 30, 75], [0, 0, 0, 1]), RING).rows.tolist() == [5, 6, 75]


def test_hints_are_reviewed():
    rows = ROWS[:90:3]
    known = hints(rows, np.where(rows == 12, 2, QUARTERS[rows]))
    labels, scores = np.array([QUARTERS, HALVES]), np.ones(2)
    assert rows[steering.doubtful(QUARTERS, known)].tolist() == [12]
    assert steering.cross_validated(labels, scores, known) == pytest.approx(29 / 30)
    asked = steering.rows_to_ask(labels, scores, known, QUARTERS)
    assert len({*asked}) == 10 and not {*asked} & {*rows} and QUARTERS[asked[0]] == 3


def test_confidence_falls_when_refits_shatter_or_swallow_a_group():
    found = stability(HALVES, HALVES, [np.where(ROWS < 60, ROWS // 15, 4)])
    assert found.confidence[[0, 119]].tolist() == [0.25, 1] and found.recurrence.tolist() == [0.25, 1]
    assert stability(QUARTERS, QUARTERS, [HALVES]).confidence.tolist() == [0.5] * 120
    joined = stability(HALVES, QUARTERS, [QUARTERS])
    assert joined.confidence.min() == joined.transfer == 1


def isolated(matrix, labels, counts=1):
    preparation, counts = fit_preparation("none", matrix, matrix.shape[1]), np.broadcast_to(counts, len(matrix))
    return isolated_groups(matrix, counts, np.arange(len(labels)), labels, preparation, "euclidean")


@pytest.mark.parametrize("columns", [2, 30])
def test_a_group_that_the_sample_hardly_holds_is_found_and_the_tails_of_a_cloud_are_not(columns):
    matrix = np.random.default_rng(0).normal(size=(30_000, columns))
    assert isolated(matrix, np.zeros(1000, int)) == []
    matrix[::600] += 16 / np.sqrt(columns)
    (found,) = isolated(matrix, np.zeros(1000, int))
    assert not (found % 600).any() and len(found) > 40


def test_groups_that_a_map_has_joined_are_parted():
    matrix, classes = synthetic.two_blobs(200, 3, 0)
    matrix[:, 0] += 9 * classes
    (found,) = isolated(matrix, np.zeros(200, int))
    smaller = np.flatnonzero(classes == np.bincount(classes).argmin())
    assert set(found) <= set(smaller) and len(found) > 0.95 * len(smaller)


def test_a_far_row_that_is_often_repeated_is_a_group_and_a_near_one_is_not():
    """As for customers who have bought nothing."""
    matrix, counts = np.random.default_rng(0).normal(20, 1, (200, 3)), np.where(np.arange(200) < 2, 100, 1)
    matrix[0] = 0
    assert [rows.tolist() for rows in isolated(matrix, np.zeros(200, int), counts)] == [[0]]


def test_leiden_does_not_depend_on_what_a_worker_did_before():
    points = np.random.default_rng(0).normal(size=(400, 5))
    found = leiden_groups(points, neighbors.nearest_others(points, 10)[0], [{"resolution": 1.5}] * 4)
    assert len({labels.tobytes() for labels in found}) == 1


def test_ward_gives_every_count_on_a_lattice():
    points = np.indices((6, 6)).reshape(2, -1).T.astype(float)
    found = ward_groups(points, points, [{"n_clusters": count} for count in range(2, 18)])
    assert [len({*labels}) for labels in found] == list(range(2, 18))


def test_local_whitening_makes_the_spread_within_groups_round():
    rng, classes = np.random.default_rng(0), np.arange(600) % 3
    matrix = (rng.normal(size=(600, 8)) + 30 * np.eye(8)[classes]) @ np.diag([1, 1, 1, 1, 1, 1, 2, 0.5])
    standard, local = (
        fit_preparation(name, matrix, 8).transform(matrix)[classes == 0] for name in ("standard", "standard+local")
    )
    assert np.linalg.cond(np.cov(local.T)) < np.linalg.cond(np.cov(standard.T)) / 8


@pytest.mark.slow
def test_approximate_neighbours_are_nearly_the_exact_ones(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(600, 12)).astype(np.float32)
    exact = neighbors.neighbors_within(rows, 15)[0]
    monkeypatch.setattr(neighbors, "EXACT_UP_TO", 100)
    near, distances = neighbors.neighbors_within(rows, 15)
    assert np.mean([len({*a} & {*b}) for a, b in zip(exact, near, strict=True)]) > 14 and distances.min() > 0


@pytest.mark.parametrize("preparation", ["none+axes", "none+local", "none+components+cosine"])
def test_the_core_of_a_group_in_many_columns_is_not_isolated(preparation):
    # Rows outside the sample spread less along axes that were fitted on it, so they all lie within the core's radius.
    (matrix, classes), sampled = synthetic.planted(8_000, 200), np.arange(1_000)
    fitted = fit_preparation(preparation, matrix[sampled], 200)
    assert isolated_groups(matrix, np.ones(len(matrix), int), sampled, classes[sampled], fitted, "euclidean") == []


@pytest.mark.parametrize(
    ("rows", "columns", "is_reduced"), [(2_500, 150, True), (1_500, 150, False), (2_500, 80, False)]
)
def test_only_a_large_and_wide_table_is_reduced_in_every_preparation(rows, columns, is_reduced):
    features = extract_features(open_table(synthetic.planted(rows, columns)[0], Data()), Data())
    names = suited_preparations(features, Data(), features.matrix)
    widths = [fit_preparation(name, features.matrix, columns).transform(features.matrix).shape[1] for name in names]
    assert {*names} <= {*PREPARATIONS} and max(widths) == (50 if is_reduced else columns)
