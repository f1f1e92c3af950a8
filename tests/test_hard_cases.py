"""Tables on which users of UMAP and HDBSCAN get hurt."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, read_csv
from sklearn.metrics import adjusted_rand_score

import blindtune
from blindtune.api.running import plan
from blindtune.errors import InputError
from blindtune.models.hdbscan import scaled_sizes
from blindtune.models.preprocess import fit_preparation
from blindtune.modes.cluster.search import rows

MODES = {"cluster": {}, "embedding": {"mode": "embedding", "n_trials": 2}}
each_mode = pytest.mark.parametrize("options", MODES.values(), ids=MODES)


def result(done):
    return done.labels() if done.record.mode == "cluster" else done.embedding()


@each_mode
def test_repeats_are_fitted_once_and_share_one_result(study, options):
    frame, _ = blobs(300)
    done = study(pd.concat([frame, *[frame[:1]] * 700], ignore_index=True), **options)
    assert len(result(done).iloc[[0, *range(300, 1000)], 1:].drop_duplicates()) == 1
    assert len(np.load(done.path / "fitted_rows.npz")["X"]) == 300 and done.summary.get("n_groups", 3) == 3
    with pytest.raises(InputError, match="7 distinct usable rows"):
        study(pd.concat([frame[:7]] * 100, ignore_index=True), **options)


@each_mode
@pytest.mark.parametrize("count", [20, 60])
def test_few_rows_narrow_the_ranges(study, options, count):
    done = study(blobs(count)[0], {"optimize.fixed_overrides.n_neighbors": 100}, **options)
    assert done.winner.params["n_neighbors"] < count and "Narrowed n_neighbors" in " ".join(done.record.notes)
    assert all(trial.status == "ok" for trial in done.trials)


@each_mode
def test_ids_come_back_unchanged_and_left_out_rows_keep_their_line(study, options, tmp_path):
    frame = blobs(60)[0].astype(object).rename(columns={"x0": "a|b <img> [red]"}).assign(flat=1, void="")
    ids = ["007", "NA", "9223372036854775807", "=1+1", *map(str, range(100, 156))]
    frame.loc[4, "x1"] = "inf"
    frame.assign(key=ids).to_csv(tmp_path / "t.csv", index=False)
    done = study(tmp_path / "t.csv", {"data.id": "KEY", "data.missing": "drop"}, **options)
    written = read_csv(done.path / "embedding.csv")
    assert [row["key"] for row in written] == [f"'{name}" if name == "=1+1" else name for name in ids]
    assert result(done)["key"].tolist() == ids and result(done).iloc[:, 1].isna().tolist() == [
        n == 4 for n in range(60)
    ]
    assert "a\\|b &lt;img&gt; \\[red\\]" in (done.path / "report.md").read_text()
    assert "a|b &lt;img&gt; [red]" in (done.path / "report.html").read_text()


def test_blobs_whose_graph_falls_to_pieces(study):
    frame, classes = blobs(240, groups=6, columns=6, apart=1e4)
    assert adjusted_rand_score(study(frame).labels()["cluster"], classes) == 1


def test_one_round_cloud_has_no_groups_and_no_labels(study, tmp_path):
    done = study(np.random.default_rng(0).normal(size=(300, 4)), {"optimize.n_trials": 10})
    assert (done.summary["verdict"], done.summary["n_groups"]) == ("none", 0)
    assert done.answer()[0].startswith("No groups") and set(done.labels()["cluster"]) == {-1}
    with pytest.raises(InputError, match="found no groups"):
        done.apply(tmp_path / "any.csv")


def test_a_group_size_above_the_row_count_scores_0_in_bounded_memory(study):
    done = study(blobs(60)[0], {"optimize.fixed_overrides.min_cluster_size": 10**6})
    assert {trial.score for trial in done.trials if trial.params["clusterer"] == "hdbscan"} == {0}
    assert done.summary["verdict"] == "none"
    assert scaled_sizes({"min_samples": 10**6}, 1)["min_samples"] == 1023


def test_cosine_is_used_throughout_and_columns_stay_unscaled(study):
    frame, classes = blobs(150, columns=8)
    stretched = frame.mul(np.random.default_rng(0).lognormal(0, 2, 150), axis=0)
    done = study(stretched, {"data.metric": "cosine"})
    assert adjusted_rand_score(done.labels()["cluster"], classes) == 1 and done.winner.metrics["modularity"] > 0.6
    assert np.load(done.path / "fitted_rows.npz")["X"] == pytest.approx(stretched.to_numpy(), rel=1e-6)
    context = plan(stretched, settings={"data.metric": "cosine"}).target.context
    copy = rows.table(context, rows.Sample(*context.pools, 8), "any").matrix
    assert np.linalg.norm(copy, axis=1).max() < 2


def test_settings_whose_count_flips_get_a_range_and_a_warning(study):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 2.2, (40, 3)) + np.arange(40)[:, None] % 2 * 60
    flipping = {
        "optimize.fixed_overrides": {"n_neighbors": 8, "min_cluster_size": 5, "cluster_selection_method": "leaf"}
    }
    done = study(np.repeat(centres, 10, axis=0) + rng.normal(0, 1.2, (400, 3)), flipping | {"cluster.refits": 5})
    low, high = map(int, re.search(r"Warning: .* \((\d+) to (\d+) of them", " ".join(done.answer())).groups())
    assert 2 < low < high and done.summary["transfer"] < 0.8


@pytest.mark.parametrize("epsilon", [0.0, 0.7])
def test_the_winners_model_predicts_rightly_or_not_at_all(study, epsilon):
    from hdbscan import approximate_predict

    frame = blobs(150)[0]
    fixed = {"cluster_selection_epsilon": epsilon, "min_cluster_size": 20, "reducer": "none"}
    pipeline = study(frame, {"optimize.fixed_overrides": fixed}).pipeline()
    labels = pipeline.fit_predict(frame.to_numpy())
    if epsilon:
        with pytest.raises(AttributeError, match="No prediction data"):
            approximate_predict(pipeline[-1], pipeline[:-1].transform(frame.to_numpy()))
    else:
        assert approximate_predict(pipeline[-1], pipeline[:-1].transform(frame.to_numpy()))[0] == pytest.approx(labels)


def test_only_components_are_cut_into_islands(study):
    frame = blobs(150)[0]
    components = (frame / frame.std() * np.geomspace(3, 1, frame.shape[1])).set_axis(range(frame.shape[1]), axis=1)
    for table, cut in ((frame, False), (components.add_prefix("PC"), True)):
        trials = study(table, {"optimize.fixed_overrides.n_neighbors": 15}).trials
        assert any(trial.params.get("cluster_selection_epsilon") for trial in trials) == cut


def test_principal_components_are_not_standardised(study):
    rng, classes = np.random.default_rng(0), np.arange(400) % 4
    scores = rng.normal(size=(400, 50)) * np.geomspace(1, 0.3, 50)
    scores[:, :3] += np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])[classes] * [5, 4, 3]
    done = study(pd.DataFrame(scores, columns=[f"PC{n + 1}" for n in range(50)]))
    assert adjusted_rand_score(done.labels()["cluster"], classes) == 1 and done.summary["verdict"] == "groups"


def test_near_repeats_make_no_islands(study):
    frame, classes = blobs(150)
    done = study(np.repeat(frame.to_numpy(), 8, axis=0) + np.random.default_rng(0).normal(0, 1e-7, (1200, 4)))
    assert adjusted_rand_score(done.labels()["cluster"], np.repeat(classes, 8)) == 1


@pytest.mark.slow
def test_densmap_keeps_a_tight_group_tight(study):
    frame, classes = blobs(200, groups=2)
    frame[classes == 0] *= 0.05
    done = study(
        frame,
        mode="embedding",
        space={"densmap": [False, True]},
        folds={"n_splits": 2},
        settings={"embedding.epochs": 200},
    )
    plain, dense = (
        done.embedding(trial.trial_id).iloc[:, 1:].groupby(classes).std().sum(axis=1) for trial in done.trials
    )
    assert dense[1] / dense[0] > 1.5 * plain[1] / plain[0]


@each_mode
def test_a_changed_table_is_named_and_a_moved_one_found(study, options, tmp_path):
    (tmp_path / "a").mkdir()
    blobs(40)[0].to_csv(tmp_path / "a/t.csv", index=False)
    study(tmp_path / "a/t.csv", out=tmp_path / "a/out", **options)
    (tmp_path / "a").rename(tmp_path / "b")
    assert blindtune.resume(tmp_path / "b/out", n_trials=4).summary["n_trials"] == 4
    blobs(40, seed=1)[0].to_csv(tmp_path / "b/t.csv", index=False)
    with pytest.raises(InputError, match=r"features of t\.csv changed"):
        blindtune.resume(tmp_path / "b/out")
    blobs(50)[0].to_csv(tmp_path / "u.csv", index=False)
    with pytest.raises(InputError, match=r"different study:\n  the input was t\.csv and is now u\.csv\n"):
        study(tmp_path / "u.csv", out=tmp_path / "b/out", **options)


def test_progress_names_the_compiling_until_a_trial_is_done(study, monkeypatch):
    class Heard(blindtune.Progress):
        def update(self, status):
            phases[status.phase].add(status.trials)

    phases = defaultdict(set)
    monkeypatch.setattr("blindtune.maps.target.is_compiled", lambda *_: False)
    study(blobs(40)[0], n_trials=3, progress=Heard())
    assert phases["compiling UMAP"] == {0} and len(phases) > 1


def test_intensities_in_one_unit_are_searched_as_logs(tmp_path):
    def searched(matrix):
        return plan(matrix, tmp_path, {}).target.space.parameters["preparation"].options

    matrix = np.random.default_rng(0).lognormal(3, 1.5, (300, 6))
    assert "log" in searched(matrix) and "log" not in searched(matrix * [1, 1, 1, 1e-6, 1e4, 1e4])
    assert fit_preparation("log", matrix, 6).transform(matrix) == pytest.approx(np.arcsinh(matrix / np.median(matrix)))
