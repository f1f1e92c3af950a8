import itertools
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score, silhouette_score

import blindtune
from blindtune.metrics import groups
from blindtune.metrics.front import pareto_front
from blindtune.metrics.maps import silhouettes
from blindtune.model import Trial
from blindtune.models import neighbors as neighbours

labelings = st.integers(2, 40).flatmap(lambda n: st.tuples(*[st.lists(st.integers(-1, 4), min_size=n, max_size=n)] * 2))


@given(labelings)
def test_silhouettes_equal_scikit_learns(pair):
    points = np.random.default_rng(0).normal(size=(len(pair[0]), 2)).round(1)
    expected = [silhouette_score(points, own) if 1 < len(set(own)) < len(own) else 0 for own in pair]
    assert silhouettes(points, list(map(np.array, pair))) == pytest.approx(expected, abs=1e-6)


@given(labelings)
def test_ari_is_scikit_learns(pair):
    assert groups.adjusted_rand(*map(np.array, pair)) == pytest.approx(adjusted_rand_score(*pair), abs=1e-12)


@given(st.lists(st.lists(st.integers(-1, 3), min_size=5, max_size=5), min_size=1))
def test_a_vote_goes_to_the_most_common_label(ballots):
    assert groups.vote(np.array(ballots)).tolist() == [Counter(row).most_common(1)[0][0] for row in ballots]


def test_modularity_is_newmans_with_noise_in_no_group():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, 3))
    labels = np.where(points[:, 1] > 1, -1, points[:, 0] > 0)
    adjacency = np.zeros((60, 60))
    np.put_along_axis(adjacency, cdist(points, points).argsort(axis=1)[:, 1:6], 1, axis=1)
    adjacency = np.maximum(adjacency, adjacency.T)
    together = (labels[:, None] == labels) & (labels >= 0)
    expected = ((adjacency - np.outer(*[adjacency.sum(0)] * 2) / adjacency.sum()) * together).sum() / adjacency.sum()
    edges = groups.undirected_edges(neighbours.neighbors_within(points, 5)[0])
    assert groups.modularity(labels, edges) == pytest.approx(expected)


def test_agreement_and_coverage_are_means_over_six_ordered_pairs():
    rng = np.random.default_rng(1)
    truth = rng.integers(3, size=300)
    found = [np.where(rng.random(300) < 0.2, rng.integers(-1, 3, 300), truth) for _ in range(3)]
    fitted = [rng.random(300) < 0.8 for _ in range(3)]
    agreements, coverages = [], []
    for a, b in itertools.permutations(range(3), 2):
        pairs = [(found[a][row], found[b][row]) for row in range(300) if fitted[b][row] and not fitted[a][row]]
        assigned = [pair for pair in pairs if -1 not in pair]
        agreements.append(adjusted_rand_score(*zip(*assigned, strict=True)))
        coverages.append(len(assigned) / len(pairs))
    assert groups.prediction_scores(found, fitted) == pytest.approx((np.mean(agreements), np.mean(coverages)))
    assert groups.prediction_scores([np.zeros(300, int)] * 3, fitted)[0] == 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_map_metrics_are_scikit_learns(metric):
    rng = np.random.default_rng(2)
    table = rng.normal(size=(300, 6))
    maps = [table[:, :2] + 0.3 * rng.normal(size=(300, 2)) for _ in range(3)]
    labels = table[:, 0] > 0
    scores = blindtune.score_embeddings(table, maps, labels=labels, metric=metric)
    assert scores["trustworthiness"] == pytest.approx(
        trustworthiness(table, maps[0], n_neighbors=15, metric=metric), abs=1e-9
    )
    on_sphere = table / np.linalg.norm(table, axis=1, keepdims=True) if metric == "cosine" else table
    assert scores["continuity"] == pytest.approx(trustworthiness(maps[0], on_sphere, n_neighbors=15), abs=1e-9)
    assert scores["cluster_structure"] == pytest.approx(silhouette_score(maps[0], labels))
    near = [cdist(own, own).argsort(axis=1)[:, 1:16] for own in maps]
    shared = [len(set(a) & set(b)) / 15 for pair in itertools.combinations(near, 2) for a, b in zip(*pair, strict=True)]
    assert scores["stability"] == pytest.approx(np.mean(shared))
    preserved = (scores["trustworthiness"] * scores["continuity"]) ** 0.5
    assert scores["multi_objective"] == pytest.approx(
        preserved**0.4 * (scores["stability"] * scores["cluster_structure"]) ** 0.3
    )


def test_stability_ignores_rotation_and_reflection():
    first, second = np.random.default_rng(3).normal(size=(2, 200, 2))
    second = first + 0.1 * second
    turned = second @ ortho_group.rvs(2, random_state=0) * [1, -1]
    assert blindtune.embedding_stability([first, turned]) == blindtune.embedding_stability([first, second]) < 1


def test_map_metrics_hold_no_square_matrix():
    table = np.random.default_rng(4).normal(size=(20_000, 3))
    tracemalloc.start()
    blindtune.score_embeddings(table, [table[:, :2], table[:, 1:]], metric_rows=400)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(table) ** 2 / 2


@given(
    st.lists(st.tuples(*[st.integers(0, 3)] * 3, st.booleans()), max_size=25),
    st.tuples(*[st.sampled_from([1, -1])] * 3),
)
def test_the_front_is_the_brute_force_one(rows, signs):
    trials = [
        Trial(n, {}, {}, "ok", feasible=row[3], metrics=dict(zip("abc", row, strict=False)))
        for n, row in enumerate(rows)
    ]
    values = {n: [v * sign for v, sign in zip(row, signs, strict=False)] for n, row in enumerate(rows) if row[3]}
    expected = [
        n for n, own in values.items()
        if not any(other != own and all(a >= b for a, b in zip(other, own, strict=True)) for other in values.values())
    ]  # fmt: skip
    assert [t.trial_id for t in pareto_front(trials, dict(zip("abc", signs, strict=True)))] == expected
