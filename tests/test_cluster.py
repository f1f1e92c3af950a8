import asyncio
import math

import hdbscan
import numpy as np
import pandas as pd
import pytest
import synthetic
from blindtune.modes.cluster.copies import structureless_copy
from blindtune.modes.cluster.verdict import Evidence, judge
from helpers import blobs, cli, read_csv, read_json
from scipy import stats
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import blindtune
from blindtune.errors import InputError
from blindtune.models.hdbscan import cut_map
from blindtune.modes.cluster import consensus, dividing, grouping, merging, valleys
from blindtune.modes.cluster.spec import Cluster

FRAME, CLASSES = blobs(150, apart=7)
WITH_COPY = {"cluster.copies": 1, "optimize.n_trials": 6}


def test_shuffling_the_labels_changes_no_trial_and_no_group(study):
    first = study(FRAME, labels=CLASSES)
    second = study(FRAME, labels=np.random.default_rng(0).permutation(CLASSES))
    for name in ("trials.csv", "labels.csv", "embedding.csv"):
        assert (first.path / name).read_bytes() == (second.path / name).read_bytes()
    assert first.record.findings["classes"]["recovery"] > 0.95 > 0.1 > second.record.findings["classes"]["recovery"]


def test_a_study_follows_the_protocol(study, monkeypatch):
    done = study(FRAME, WITH_COPY | {"cluster.rescore_top": 3})
    assert done.trials[0].params == {
        "n_neighbors": 15, "min_dist": 0.1, "n_components": 2, "min_cluster_size": 5, "min_samples": 5,
        "cluster_selection_method": "eom",
    }  # fmt: skip
    for trial in done.trials:
        parts = [trial.metrics[name] for name in ("prediction_agreement", "coverage", "modularity")]
        assert trial.score == pytest.approx(math.prod(parts) ** (1 / 3))
        assert 5 <= trial.params["min_cluster_size"] <= 50 and 0.05 <= trial.point["min_samples"] <= 1
    assert [t.stage for t in done.trials[5:7]] == ["search", "sweep"] and len(done.trials) > 30
    assert (done.summary["verdict"], done.summary["n_groups"], done.summary["n_trials"]) == ("groups", 3, 6)
    fresh = {trial_id: score for trial_id, score, _ in done.record.findings["rescored"]}
    assert 0 in fresh and read_json(done.path / "best_trial.json")["fresh_score"] == max(fresh.values())

    monkeypatch.chdir(done.path)
    exec(done.record.findings["script"], names := {})
    assert names["labels"].tolist() == done.labels()["fit_cluster"].tolist()
    assert (names["embedding"] == done.embedding().iloc[:, 1:].to_numpy()).all()


def test_the_gap_is_the_score_less_the_same_settings_on_a_copy(study):
    plain = {"cluster.sweep_maps": 0, "cluster.refine": False, "cluster.rescore_top": 2}
    by_score, by_gap = (study(FRAME, plain | {"cluster.rank_by": rule}) for rule in ("score", "gap"))
    for own, gapped in zip(by_score.trials, by_gap.trials, strict=True):
        assert gapped.score == own.score - gapped.metrics["copy_score"] and gapped.metrics["copy_score"] < own.score
    gaps = [gap for _, _, gap in by_gap.record.findings["rescored"]]
    assert read_json(by_gap.path / "best_trial.json")["fresh_gap"] == max(gaps)
    assert list(by_gap.labels()) == ["row", "cluster", "confidence"] and by_gap.summary["verdict"] is None
    uncopied = study(FRAME, plain | {"cluster.rank_by": "gap", "cluster.gap_family": "none"})
    assert [t.score for t in uncopied.trials] == [t.score for t in by_score.trials]


def test_shared_trees_give_hdbscans_own_labels():
    points = blobs(300, apart=3)[0].to_numpy(np.float32)
    cuts = [
        {"min_cluster_size": size, "min_samples": samples, "cluster_selection_method": method} | more
        for size in (5, 30)
        for samples in (1, 8)
        for method in ("eom", "leaf")
        for more in (
            {},
            {"alpha": 1.3, "max_cluster_size": 120},
            {"cluster_selection_epsilon": 0.9, "allow_single_cluster": True},
        )
    ]
    for cut, labels in zip(cuts, cut_map(points, cuts), strict=True):
        assert labels.tolist() == hdbscan.HDBSCAN(**cut).fit_predict(points).tolist(), cut


def test_what_each_family_of_copy_keeps():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 3)).astype(np.float32)
    table[:, 1] += table[:, 2]
    table[:1000, 0] += 8
    for family, correlation in (("gaussian_copula", 0.69), ("independent_marginals", 0), ("unimodal", 0.69)):
        copy = structureless_copy(table, family, 0)
        assert stats.spearmanr(copy[:, 1], copy[:, 2]).statistic == pytest.approx(correlation, abs=0.06)
        assert (np.sort(copy[:, 0]) == np.sort(table[:, 0])).all() == (family != "unimodal")
    assert (abs(copy[:, 0] - 4) < 1).mean() > 0.12 and copy[:, 0].std() == pytest.approx(table[:, 0].std(), rel=0.01)


def test_a_consensus_outvotes_each_fits_own_mistakes():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [90, 60, 30])
    fits = [rng.permutation(3)[np.where(rng.random(180) < 0.15, rng.integers(3, size=180), truth)] for _ in range(15)]
    assert consensus.agree(np.array([*fits, np.zeros(180, int)]), 5, 0).tolist() == truth.tolist()


def test_recurrence_and_confidence_by_hand():
    labels = np.array([0, 0, 0, 0, 1, 1, -1])
    found = grouping.stability(labels, [(np.array([1, 1, 1, 1, 0, 0, 0]), 2), (np.array([0, 0, 1, 1, 1, -1, -1]), 5)])
    assert found.recurrence == pytest.approx([(1 + 1 / 2) / 2, (2 / 3 + 1 / 4) / 2])
    assert found.confidence.tolist() == [1, 1, 1, 1, 0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("table", "copies", "verdict", "p_value", "searched"),
    [
        (0.9, [0.5], "groups", None, 1),
        (0.61, [0.5], "unclear", None, 1),
        (0.5, [0.5], "none", None, 1),
        (0.9, [0.5] * 19, "groups", 0.05, 19),
        (0.9, [0.5, 0.5, 0.95] + [0.5] * 16, "unclear", 0.5, 3),
    ],
)
def test_the_verdict_and_its_p_value(table, copies, verdict, p_value, searched):
    async def search_copy(number):
        return Evidence(copies[number], 0)

    found = asyncio.run(judge(Evidence(table, 0), search_copy, Cluster(copies=len(copies))))
    assert (found["verdict"], found["p_value"], len(found["copies"])) == (verdict, p_value, searched)


@pytest.mark.parametrize(
    ("copies", "verdict", "searched"),
    [([0.73, 0.65], "unclear", 2), ([0.64, 0.66, 0.68], "unclear", 3), ([0.66, 0.58], "groups", 2)],
)
def test_a_close_call_takes_more_copies(copies, verdict, searched):
    async def search_copy(number):
        return Evidence(copies[number], 0)

    found = asyncio.run(judge(Evidence(0.8, 0), search_copy, Cluster()))
    assert (found["verdict"], len(found["copies"])) == (verdict, searched)


@pytest.mark.parametrize(
    ("score", "errors", "copy_errors", "verdict"),
    [
        (0.5, 4, 0, "unclear"),
        (0.5, 4, 4, "none"),
        (0.56, 2.2, 0, "unclear"),
        (0.56, 0, 0, "none"),
        (0.5, 2.2, 0, "none"),
    ],
)
def test_a_shallow_valley_raises_a_doubt(score, errors, copy_errors, verdict):
    async def search_copy(number):
        return Evidence(0.5, 0, copy_errors)

    assert asyncio.run(judge(Evidence(score, 0, errors), search_copy, Cluster()))["verdict"] == verdict


def test_a_cut_through_one_cloud_is_no_valley_even_in_many_columns():
    rng = np.random.default_rng(0)
    points, first = rng.normal(size=(200, 60)), rng.random(200) < 0.5
    assert valleys.held_out(points, first, ~first).depth == 0
    points[first, 0] += 9
    assert valleys.held_out(points, first, ~first).depth == 1


def test_two_rings_are_apart_although_no_line_parts_them():
    points, classes = make_circles(400, noise=0.03, factor=0.4, random_state=0)
    neighbours = NearestNeighbors(n_neighbors=15).fit(points).kneighbors(return_distance=False)
    assert merging.separation(classes, points, neighbours, continuous=True)[0] == 1
    assert merging.separation((points[:, 0] > 0).astype(int), points, neighbours, continuous=True)[0] == 0


def divided(points, labels):
    neighbours = NearestNeighbors(n_neighbors=15).fit(points).kneighbors(return_distance=False)
    return dividing.divide(labels, points, neighbours, 0)[0]


def test_a_group_of_touching_classes_is_divided():
    frame, classes = blobs(3000, columns=3, apart=3)
    assert adjusted_rand_score(divided(frame.to_numpy(), 0 * classes), classes) > 0.85


@pytest.mark.parametrize("shape", ["moons", "rings", "round", "skewed", "uniform"])
def test_one_cloud_is_not_divided_however_it_bends(shape):
    points, classes = {
        "moons": lambda: make_moons(3000, noise=0.05, random_state=0),
        "rings": lambda: make_circles(3000, noise=0.05, factor=0.4, random_state=0),
    }.get(shape, lambda: (synthetic.structureless(shape, 3000, 4, 0), np.zeros(3000, int)))()
    assert adjusted_rand_score(divided(points, classes), classes) == 1


def test_one_column_with_two_peaks_is_found_among_columns_of_noise(study):
    matrix, classes = synthetic.two_blobs(300, 60, 0)
    done = study(matrix)
    assert adjusted_rand_score(done.labels()["cluster"], classes) > 0.95 and "two peaks" in " ".join(done.answer())


def test_two_blobs_that_differ_in_one_column_are_two_groups(study):
    matrix, classes = synthetic.two_blobs(300, 2, 0)
    done = study(matrix, WITH_COPY)
    assert done.summary["verdict"] == "groups" and adjusted_rand_score(done.labels()["cluster"], classes) > 0.95


def test_a_constraint_holds_for_the_final_groups(study):
    objective = {"weights": {"modularity": 1.0}, "constraints": {"min_n_groups": 4}}
    fixed = {"optimize.fixed_overrides.cluster_selection_method": "leaf"}
    assert study(FRAME, fixed, objective=objective).summary["n_groups"] >= 4


def test_a_large_table_is_searched_on_a_sample_and_labelled_whole(study):
    frame, classes = blobs(3000)
    done = study(frame, {"cluster.sample_rows": 200, "cluster.final_rows": 300})
    assert adjusted_rand_score(done.labels()["cluster"], classes) > 0.95 and done.labels()["confidence"].mean() > 0.9
    assert done.trials[0].params["min_cluster_size"] == 75 and done.embedding().notna().all(axis=None)
    assert (
        "sample of 200 of the 3,000" in (report := (done.path / "report.md").read_text()) and "about 94 rows" in report
    )


def test_a_table_with_more_columns_than_rows(study):
    rng = np.random.default_rng(0)
    classes = np.arange(60) % 2
    done = study(rng.normal(size=(60, 2100)) + classes[:, None], WITH_COPY | {"optimize.n_trials": 2})
    assert adjusted_rand_score(done.labels()["cluster"], classes) == 1 and done.summary["margin"] is not None


def test_apply_places_new_rows_and_marks_far_ones(study, tmp_path):
    done = study(FRAME.assign(name=[f"r{n}" for n in range(150)]), {"data.id": "name"})
    new, classes = blobs(60, apart=7, seed=1)
    new.loc[0], new.loc[1] = 60.0, np.nan
    pd.concat([new, FRAME])[["x3", "x2", "x1", "x0"]].rename(columns=str.upper).to_csv(
        tmp_path / "new.csv", sep=";", index=False
    )
    cli("apply", done.path, tmp_path / "new.csv", "--out", tmp_path / "placed.csv")
    far, empty, *placed = (row["cluster"] for row in read_csv(tmp_path / "placed.csv"))
    assert (far, empty) == ("-1", "") and list(map(int, placed[58:])) == done.labels()["cluster"].tolist()
    assert adjusted_rand_score(placed, [*classes[2:], *CLASSES]) > 0.95
    new.drop(columns="x2").to_csv(tmp_path / "less.csv", index=False)
    with pytest.raises(InputError, match="no column 'x2'"):
        done.apply(tmp_path / "less.csv")


def test_compare_is_exact_unless_given_a_tolerance(study):
    first, second = (study(FRAME, seed=seed).path for seed in (0, 1))
    assert "trials.csv, line 2, column" in cli("compare", first, second, expect=1).stdout
    assert blindtune.compare(first, second, 0.05) is None
    other = study(FRAME.sample(frac=1, random_state=0).reset_index(drop=True)).path
    assert "the ARI is" in blindtune.compare(first, other, 0.05)
