import math
import tomllib

import hdbscan
import measuring
import numpy as np
import pandas as pd
import pytest
import synthetic
from helpers import blobs, cli, read_csv, read_json, reproduce
from scipy import stats
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import blindtune
from blindtune.api.running import plan
from blindtune.errors import FitFailed, InputError
from blindtune.models.hdbscan import cut_map
from blindtune.modes.cluster.search import tasks
from blindtune.modes.cluster.validation.null_tables import null_table

FRAME, CLASSES = blobs(150, apart=7)
STARFOLD = {"cluster.protocol": "starfold"}


@pytest.fixture
def default(inline, no_figures, tmp_path):
    """Runs a study with no setting but those given."""
    return lambda source, **options: blindtune.run(source, tmp_path / "default", **options)


def test_shuffling_the_labels_changes_no_trial_and_no_group(study):
    first = study(FRAME, labels=CLASSES)
    second = study(FRAME, labels=np.random.default_rng(0).permutation(CLASSES))
    for name in ("trials.csv", "labels.csv", "embedding.csv"):
        assert (first.path / name).read_bytes() == (second.path / name).read_bytes()
    assert first.record.findings["classes"]["recovery"] > 0.95 > 0.1 > second.record.findings["classes"]["recovery"]


def test_what_each_family_of_copy_keeps():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 3)).astype(np.float32)
    table[:, 1] += table[:, 2]
    table[:1000, 0] += 8
    for family, correlation in (("gaussian_copula", 0.69), ("independent_marginals", 0), ("unimodal", 0.69)):
        copy = null_table(table, family, 0)
        assert stats.spearmanr(copy[:, 1], copy[:, 2]).statistic == pytest.approx(correlation, abs=0.06)
        assert (np.sort(copy[:, 0]) == np.sort(table[:, 0])).all() == (family != "unimodal")
    assert (abs(copy[:, 0] - 4) < 1).mean() > 0.12 and copy[:, 0].std() == pytest.approx(table[:, 0].std(), rel=0.01)


def test_sparse_counts_are_grouped_by_their_words_and_not_their_length(default):
    rng, topics = np.random.default_rng(0), np.arange(300) % 3
    usage = np.array([rng.permutation(1 / np.arange(1, 301)) for _ in range(3)])
    done = default(rng.poisson(usage[topics] * rng.lognormal(1.5, 0.6, (300, 1))))
    assert "cosine" in done.winner.params["preparation"] and done.summary["verdict"] == "groups"
    assert adjusted_rand_score(done.labels()["cluster"], topics) > 0.9


def test_many_small_groups_are_not_called_none(default):
    rng, classes = np.random.default_rng(0), np.arange(240) % 24
    done = default(rng.normal(size=(240, 100)) + rng.normal(0, 0.7, (24, 100))[classes])
    assert adjusted_rand_score(done.labels()["cluster"], classes) > 0.9


def test_ids_come_back_from_reproduce_and_apply_names_a_new_category(default, tmp_path):
    matrix, classes = synthetic.two_blobs(120, 3, 0)
    frame = pd.DataFrame(matrix).add_prefix("x").assign(name=[f"{n:04}" for n in range(120)])
    frame["plan"] = np.array(["gold", "silver", "basic"])[classes + np.arange(120) % 2]
    done = default(frame, settings={"data.id": "name"})
    reproduce(done, frame[::-1], tmp_path)
    again = pd.read_csv(tmp_path / "out.csv", dtype={"name": str}).merge(frame.assign(truth=classes), on="name")
    assert len(again) == 120 and adjusted_rand_score(again["cluster"], again["truth"]) > 0.9
    with pytest.warns(UserWarning, match=r"plan: .*student.* \(2 of the rows\)"):
        done.apply(frame[:3].assign(plan=["student", "Gold", "student"]))


def test_the_default_search_finds_the_preparation_and_its_settings_give_the_groups(default, study, tmp_path):
    """One column has two peaks, which standardised columns of noise hide."""
    matrix, classes = synthetic.two_blobs(300, 40, 0)
    frame = pd.DataFrame(stats.zscore(matrix)).add_prefix("x")
    done = default(frame)
    assert adjusted_rand_score(done.labels()["cluster"], classes) > 0.95 and done.summary["transfer"] > 0.8
    assert done.winner.params["preparation"].startswith("peaks") and "peak" in " ".join(done.answer())
    assert len({trial.params["preparation"] for trial in done.trials}) >= 3

    part = frame.sample(frac=0.95, random_state=0)
    assert adjusted_rand_score(reproduce(done, part, tmp_path), classes[part.index]) > 0.95

    overrides = tomllib.loads((done.path / "best_overrides.toml").read_text())
    assert {"preparation", "metric", "compatibility_layout", "n_epochs", "init"} <= overrides.keys()
    again = study(frame, {"optimize.fixed_overrides": overrides})
    assert len(again.trials) == 1 and again.labels()["fit_cluster"].equals(done.labels()["fit_cluster"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"settings": {"data.scaling": "robust"}}, {"robust"}),
        ({"settings": {"data.metric": "manhattan"}}, {"standard"}),
        ({"parts": {"search_space": {"parameters": {"n_neighbors": {"type": "int", "low": 5, "high": 9}}}}}, None),
    ],
)
def test_a_stated_scaling_metric_or_space_is_respected(options, expected):
    searched = plan(FRAME, **options).target.space.parameters.get("preparation")
    assert (searched and set(searched.options)) == expected


@pytest.mark.parametrize(
    "table", [make_circles(400, noise=0.03, factor=0.4, random_state=0), make_moons(400, noise=0.05, random_state=0)]
)
def test_rings_and_moons_are_found(default, table):
    points, classes = table
    done = default(points)
    assert adjusted_rand_score(done.labels()["cluster"], classes) > 0.98 and done.summary["verdict"] == "groups"


@pytest.mark.parametrize("settings", [{}, {"optimize.fixed_overrides.noise": "field"}])
@pytest.mark.slow
def test_clumps_are_found_and_their_field_stays_noise(default, settings):
    matrix, classes = synthetic.clumps_in_a_field(3, 0.05, 0)
    found = default(matrix, settings=settings).labels()["cluster"].to_numpy(int)
    assert adjusted_rand_score(found, classes) > 0.85 and (found[classes < 0] == -1).mean() > 0.98
    assert len({np.median(found[classes == clump]) for clump in range(3)} - {-1}) == 3


@pytest.mark.parametrize(
    "table", [(20, 0.3, 40), (20, 0.3, 75), (2, 0.02, 72)], ids=["in the field", "as noise", "for a chance knot"]
)
@pytest.mark.slow
def test_a_clump_that_the_leading_trial_misses_is_found(default, table):
    matrix, classes = synthetic.clumps_in_a_field(*table)
    found = default(matrix).labels()["cluster"].to_numpy(int)
    assert min(measuring.overlap(found, classes == clump) for clump in range(3)) > 0.7


@pytest.mark.slow
def test_a_single_clump_is_found(default):
    matrix, classes = synthetic.clumps_in_a_field(20, 0.3, 2)
    found = default(matrix[kept := np.isin(classes, (-1, 1))]).labels()["cluster"].to_numpy(int)
    assert measuring.overlap(found, classes[kept] == 1) > 0.85
    assert np.bincount(found + 1).max() > 0.95 * len(found), "the field is in one piece"


@pytest.mark.slow
def test_a_large_class_beside_tight_ones_is_no_field(default):
    points, classes = make_blobs([800, 130, 70], centers=5 * np.eye(3, 5), cluster_std=[1, 0.3, 0.3], random_state=0)
    found = default(points).labels()["cluster"].to_numpy(int)
    assert adjusted_rand_score(found, classes) > 0.95 and (found < 0).mean() < 0.05


def test_a_category_that_goes_with_the_groups_does_not_hide_their_gaps(default):
    done = default(FRAME.assign(site=np.array(["north", "east", "south"])[CLASSES]))
    assert (done.summary["verdict"], done.summary["n_groups"]) == ("groups", 3)


@pytest.mark.slow
def test_three_depths_of_groups_are_all_levels(default):
    rng, fine, axes = np.random.default_rng(0), np.arange(720) % 12, np.eye(16)
    top, middle = fine // 4, fine // 2
    centres = 30 * axes[top] + 13 * (middle % 2)[:, None] * axes[3 + top] + 7 * (fine % 2)[:, None] * axes[6 + middle]
    levels = default(centres + rng.normal(size=centres.shape)).labels().filter(like="level_")
    for truth in (top, middle, fine):
        assert max(adjusted_rand_score(levels[name], truth) for name in levels) > 0.95


def test_groups_within_groups_become_levels(default, tmp_path):
    rng, fine = np.random.default_rng(0), np.arange(480) % 6
    frame = pd.DataFrame(rng.normal(size=(480, 12)) + 9 * np.eye(12)[fine] + 40 * np.eye(12)[6 + fine // 3]).add_prefix(
        "x"
    )
    done = default(frame)
    labels, groups = done.labels(), pd.read_csv(done.path / "groups.csv")
    levels = labels.filter(like="level_")
    assert (
        labels["cluster"].equals(levels[f"level_{done.summary['level']}"])
        and levels.shape[1] == done.summary["n_levels"]
    )
    for truth in (fine, fine // 3):
        assert max(adjusted_rand_score(levels[name], truth) for name in levels) > 0.98
    for row in groups.itertuples():
        members = levels[f"level_{row.level}"] == row.group
        assert members.sum() == row.size
        assert row.level == 1 or set(levels[f"level_{row.level - 1}"][members]) == {row.parent}
        assert (row.p_value <= 0.05) == (row.size >= 78)  # a part of a blob has no gap
    markers = pd.read_csv(done.path / "markers.csv").query("rank == 1 and level == 1")
    assert set(markers.feature) <= {"x6", "x7"}
    assert done.apply(frame).filter(like="level_").equals(levels)


def test_starfolds_protocol(study, monkeypatch):
    done = study(FRAME, STARFOLD | {"optimize.n_trials": 6, "cluster.rescore_top": 3})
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
    fresh = {own["trial_id"]: own["fresh_score"] for own in done.record.findings["finalists"]}
    assert 0 in fresh and read_json(done.path / "best_trial.json")["fresh_score"] == max(fresh.values())

    monkeypatch.chdir(done.path)
    exec(done.record.findings["script"], names := {})
    assert names["labels"].tolist() == done.labels()["fit_cluster"].tolist()
    assert (names["embedding"] == done.embedding().iloc[:, 1:].to_numpy()).all()


def test_the_gap_is_the_score_less_the_same_settings_on_a_null_table(study):
    plain = STARFOLD | {"cluster.sweep_maps": 0, "cluster.refine": False, "cluster.rescore_top": 2, "cluster.copies": 0}
    by_score, by_gap = (study(FRAME, plain | {"cluster.rank_by": rule}) for rule in ("score", "gap"))
    for own, gapped in zip(by_score.trials, by_gap.trials, strict=True):
        assert gapped.score == own.score - gapped.metrics["copy_score"] and gapped.metrics["copy_score"] < own.score
    gaps = [own["fresh_gap"] for own in by_gap.record.findings["finalists"]]
    assert read_json(by_gap.path / "best_trial.json")["fresh_gap"] == max(gaps)
    assert (
        list(by_gap.labels()) == ["row", "cluster", "confidence", "level_1", "cluster_name"]
        and by_gap.summary["verdict"] is None
    )


@pytest.mark.slow
def test_copies_can_be_added_to_a_finished_study_without_losing_its_search(study, tmp_path):
    one = {"optimize.n_trials": 1, "cluster.sweep_maps": 0, "data.scaling": "standard"}
    first = study(blobs(60)[0], one, out=tmp_path / "s")
    stored = {path: path.stat().st_mtime_ns for path in first.path.glob("_state/fits/????????*.npz")}
    done = study(blobs(60)[0], one | {"cluster.copies": 19}, out=tmp_path / "s")
    assert first.summary["margin"] is None and first.summary["p_value"] < 0.05
    assert (done.summary["verdict"], done.summary["p_value"]) == ("groups", 0.05) and done.summary["margin"] > 0.1
    assert all(path.stat().st_mtime_ns == written for path, written in stored.items())


def test_failed_fits_on_the_null_table_give_no_verdict(study, monkeypatch):
    fit = tasks.map_rows

    def map_rows(context, view, *arguments) -> tasks.Map:
        if view.null:
            raise FitFailed("no room")
        return fit(context, view, *arguments)

    monkeypatch.setattr(tasks, "map_rows", map_rows)
    done = study(FRAME, {"cluster.copies": 1})
    assert done.summary["verdict"] is None and "a fit on a null table failed: no room" in done.answer()[0]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"alpha": [1.0, 2.0]}, "alpha: hdbscan ignores it"),
        ({"max_cluster_size": [50], "cluster_selection_method": ["eom", "leaf"]}, "ignores it under leaf"),
    ],
)
def test_a_setting_without_effect_is_refused(study, space, message):
    with pytest.raises(InputError, match=message):
        study(FRAME, space=space)


def test_shared_trees_give_hdbscans_own_labels():
    points = blobs(300, apart=3)[0].to_numpy(np.float32)
    cuts = [
        {"min_cluster_size": size, "min_samples": samples, "cluster_selection_method": method} | more
        for size in (5, 30)
        for samples in (1, 8)
        for method in ("eom", "leaf")
        for more in ({}, {"max_cluster_size": 120}, {"cluster_selection_epsilon": 0.9, "allow_single_cluster": True})
    ]
    for cut, labels in zip(cuts, cut_map(points, cuts), strict=True):
        assert labels.tolist() == hdbscan.HDBSCAN(**cut).fit_predict(points).tolist(), cut


def test_a_constraint_holds_for_the_final_groups(study):
    objective = {"weights": {"modularity": 1.0}, "constraints": {"min_n_groups": 4}}
    fixed = {"optimize.fixed_overrides.cluster_selection_method": "leaf"}
    assert study(FRAME, fixed, objective=objective).summary["n_groups"] >= 4


def test_a_constraint_alone_is_met(default):
    done = default(FRAME, objective={"constraints": {"min_n_groups": 5}})
    assert done.summary["n_groups"] >= 5 and done.winner.params["clusterer"] == "hdbscan"
    assert {trial.params["clusterer"] for trial in done.trials} == {"hdbscan", "leiden", "mixture", "ward"}


def test_a_large_table_is_searched_on_a_sample_and_its_rare_group_found_among_all_rows(study, tmp_path):
    frame, classes = blobs(12_000, columns=12)
    frame.iloc[:24, 11] += 14
    frame.iloc[:24, :3], classes[:24] = np.random.default_rng(1).normal(size=(24, 3)), 3
    done = study(frame, {"cluster.sample_rows": 300, "cluster.final_rows": 600})
    found = done.labels()["cluster"]
    assert adjusted_rand_score(found, classes) > 0.99 and done.labels()["confidence"].mean() > 0.9
    assert (found == 3).tolist() == (classes == 3).tolist() and done.record.findings["isolated_groups"] == 1
    assert done.trials[0].params["min_cluster_size"] == 200 and done.embedding().notna().all(axis=None)
    assert done.apply(frame[:24] + 0.1)["cluster"].eq(3).mean() > 0.9  # a few ordinary rows are novel
    again = reproduce(done, frame, tmp_path)
    assert (again == again[0]).tolist() == (classes == 3).tolist()


def test_confidence_is_the_share_of_draws_within_the_errors_that_keep_the_group(study):
    errors = np.where(np.arange(150) < 30, 30.0, 0.01)
    stated = {"data.errors": {"x0": "e0", "x1": "e1"}}
    done = study(frame := FRAME.assign(e0=errors, e1=errors), stated)
    for confidence in (done.labels()["confidence"], done.apply(frame)["confidence"]):
        assert confidence[:30].mean() < 0.3 and confidence[30:].min() == 1
    assert done.apply(FRAME)["confidence"].mean() > 0.9
    assert done.apply(frame.assign(e0=np.nan)).equals(done.apply(FRAME))


@pytest.mark.slow
def test_a_table_with_more_columns_than_rows(study):
    rng = np.random.default_rng(0)
    classes = np.arange(60) % 2
    done = study(rng.normal(size=(60, 2100)) + classes[:, None], {"cluster.copies": 1, "optimize.n_trials": 2})
    assert adjusted_rand_score(done.labels()["cluster"], classes) == 1 and done.summary["margin"] is not None


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_metrics_for_flags(study, metric):
    rng, classes = np.random.default_rng(0), np.arange(150) % 3
    flags = rng.random((150, 45)) < np.where(np.arange(45) % 3 == classes[:, None], 0.85, 0.05)
    done = study(flags.astype(float), {"data.metric": metric})
    assert adjusted_rand_score(done.labels()["cluster"], classes) > 0.9
    assert f'metric = "{metric}"' in (done.path / "best_overrides.toml").read_text()


@pytest.mark.parametrize(("name", "floor"), [("wifi", 0.8), ("dermatology", 0.75)])
@pytest.mark.slow
def test_real_tables_keep_their_floor(default, shared, name, floor):
    frame = pd.read_parquet(shared / f"tables/{name}.parquet")[:600]
    for seed in range(2):
        done = default(frame.drop(columns="label"), settings={"optimize.seed": seed}, fresh=True)
        assert adjusted_rand_score(done.labels()["cluster"], frame["label"]) > floor
        assert done.summary["verdict"] == "groups"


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
