from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, cli, read_csv, read_json
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import blindtune
from blindtune.errors import InputError
from blindtune.maps.stored import Map

FRAME, CLASSES = blobs(90, apart=5)
TWO = {"n_neighbors": [5, 15]}


def test_the_default_grid_gives_the_map_that_was_judged(study, tmp_path, monkeypatch):
    from sklearn.manifold import trustworthiness

    with threadpool_limits(1):  # as in a worker
        done = study(FRAME, mode="embedding")
    assert {(t.params["n_neighbors"], t.params["min_dist"]) for t in done.trials} == {
        (k, d) for k in (5, 15, 50, 89) for d in (0, 0.1, 0.5)
    }
    assert len(done.trials) == 12 and "Narrowed n_neighbors" in (done.path / "report.md").read_text()
    winner = pd.read_csv(done.path / "embedding.csv").iloc[:, 1:].to_numpy(np.float32)
    assert done.winner.metrics["trustworthiness"] == pytest.approx(
        trustworthiness(scale(FRAME), winner, n_neighbors=15)
    )
    extra = read_json(done.path / "best_trial.json")["extra_metrics"]
    assert (extra["stability_repeats"], extra["cluster_source"], sum(extra["objective_weights"].values())) == (
        3,
        "kmeans",
        1,
    )

    other = done.trials[-1]
    cli("pareto", done.path, "--trial", other.trial_id, "--embedding", tmp_path / "other.csv")
    written = pd.read_csv(tmp_path / "other.csv").iloc[:, 1:]
    assert other.metrics["trustworthiness"] == pytest.approx(trustworthiness(scale(FRAME), written, n_neighbors=15))

    monkeypatch.chdir(done.path)
    exec(done.record.findings["script"], names := {})
    assert (names["embedding"] == winner).all()


def test_labels_count_only_when_asked_for(study):
    blind, shuffled = (study(FRAME, mode="embedding", space=TWO, labels=own) for own in (CLASSES, CLASSES[::-1] // 2))
    assert blind.trials == shuffled.trials
    asked = study(FRAME, {"embedding.use_labels": True}, mode="embedding", space=TWO, labels=np.arange(90) % 2)
    assert asked.winner.metrics["cluster_structure"] < 0.1 and "Your labels took part" in " ".join(asked.answer())


def test_one_criterion_pays_for_one_fit_and_hdbscan_leaves_the_score_alone(study):
    one = study(FRAME, {"embedding.criterion": "trustworthiness"}, mode="embedding", space=TWO)
    assert list(one.winner.metrics) == ["trustworthiness"] and len(list(one.path.glob("_state/fits/*"))) == 2 * 2
    both = study(
        FRAME,
        {"embedding.criterion": "trustworthiness", "embedding.cluster_during_search": True},
        mode="embedding",
        space=TWO,
    )
    assert [t.score for t in both.trials] == [t.score for t in one.trials] and both.winner.metrics["n_groups"] == 3


@pytest.mark.parametrize(
    ("settings", "options", "named"),
    [
        ({}, {"source": FRAME * 1.5 + FRAME**2}, "features of the data"),
        ({}, {"labels": CLASSES[::-1]}, "labels of the data"),
        ({}, {"seed": 1}, "optimize.seed"),
        ({}, {"space": {"n_neighbors": [5, 20]}}, "parameters.n_neighbors"),
        ({}, {"folds": {"n_splits": 2}}, "folds.n_splits"),
        ({}, {"objective": {"weights": {"stability": 1.0}}}, "objective.weights.stability"),
        ({"optimize.fixed_overrides.n_components": 3}, {}, "n_components"),
        ({"embedding.criterion": "stability"}, {}, "embedding.criterion"),
        ({"embedding.neighborhood_size": 9}, {}, "embedding.neighborhood_size"),
        ({"embedding.cluster_during_search": True}, {}, "embedding.cluster_during_search"),
        ({"walk.axes.n_neighbors.step": 2}, {}, "walk.axes.n_neighbors.step"),
        ({"walk.min_improvement": 0.1}, {}, "walk.min_improvement"),
    ],
)
def test_a_mismatch_is_refused_by_name(study, tmp_path, settings, options, named):
    same = {"source": FRAME, "labels": CLASSES, "mode": "embedding", "space": TWO, "n_trials": 1, "out": tmp_path / "s"}
    study(settings={"optimize.sampler": "walk"}, **same)
    with pytest.raises(InputError, match=named):
        study(settings={"optimize.sampler": "walk"} | settings, **same | options)


def test_another_embedder_or_layout_is_refused_by_name(study, monkeypatch):
    out = study(FRAME.to_numpy(), mode="embedding", space=TWO, n_trials=1).path
    assert len(blindtune.resume(out, n_trials=2).trials) == 2
    monkeypatch.setattr(
        "blindtune.api.fingerprint.version", lambda name: "9" if name == "umap-learn" else version(name)
    )
    assert blindtune.resume(out).summary["status"] == "complete"  # nothing is left to compute
    with pytest.raises(InputError, match=r"version of umap-learn was .* and is now 9"):
        blindtune.resume(out, n_trials=3)
    monkeypatch.setattr("blindtune.maps.target.UMAP_ROUTE", {"compatibility_layout": True})
    with pytest.raises(InputError, match="layout and backend changed"):
        blindtune.resume(out)


@pytest.mark.slow
def test_a_large_table_keeps_the_judged_coordinates_and_places_the_rest(study):
    frame, classes = blobs(900)
    frame.loc[5] = np.nan
    done = study(
        pd.concat([frame, frame[:3]]).reset_index(drop=True),
        {"embedding.sample_rows": 200},
        mode="embedding",
        space=TWO,
        n_trials=1,
    )
    points = done.embedding().iloc[:, 1:].to_numpy()
    judged = blindtune.store.folder.StudyFolder(done.path).fits.get(done.winner.extra["_map"], Map).map
    assert (points[np.load(done.path / "fitted_rows.npz")["rows"]] == judged).all() and len(judged) == 200
    assert (points[900:] == points[:3]).all() and read_csv(done.path / "embedding.csv")[5]["umap_1"] == ""
    centres = np.array([np.nanmedian(points[:900][classes == group], axis=0) for group in range(3)])
    nearest = np.linalg.norm(points[:900, None] - centres, axis=2).argmin(axis=1)
    assert (nearest == classes).mean() > 0.99
