import gc
import pickle
import subprocess
import sys
import tempfile
from warnings import catch_warnings

import numpy as np
import pytest
from helpers import SMALL, blobs
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from blindtune import ClusterSearch

pytestmark = pytest.mark.usefixtures("inline", "no_figures")
FRAME, CLASSES = blobs(90)
EXPECTED_FAILURES = {"check_n_features_in_after_fitting": "it fits 15 rows, and a search needs 20"}


def test_scikit_learns_checks():
    tiny = ClusterSearch(
        space={"reducer": ["none"], "min_cluster_size": [5]},
        settings={"cluster.rescore_top": 0, "cluster.refits": 2, "cluster.sweep_maps": 0},
        n_trials=1,
    )
    results = check_estimator(tiny, expected_failed_checks=EXPECTED_FAILURES, on_skip=None, on_fail=None)
    assert [(own["check_name"], own["exception"]) for own in results if own["status"] == "failed"] == []
    assert {own["check_name"] for own in results if own["status"] == "xfail"} == EXPECTED_FAILURES.keys()


def test_it_leaves_no_files_and_predicts_in_another_process(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = clone(make_pipeline(StandardScaler(), ClusterSearch(settings=SMALL)))
    labels = model.fit_predict(FRAME)
    assert adjusted_rand_score(labels, CLASSES) == 1 and (model.predict(FRAME) == labels).all()
    assert not list(tmp_path.iterdir()) and capsys.readouterr() == ("", "")

    assert model[-1].study_.labels()["cluster"].tolist() == labels.tolist()
    assert model[-1].study_.winner.params.items() <= model[-1].best_params_.items()
    stored = pickle.dumps((model, blobs(90, seed=1)[0]))
    del model
    gc.collect()
    assert not list(tmp_path.iterdir())
    script = "import pickle, sys; m, X = pickle.load(sys.stdin.buffer); print(*m.predict(X)); m[-1].study_.groups()"
    placed = subprocess.run([sys.executable, "-c", script], input=stored, capture_output=True, check=True).stdout
    assert np.mean(np.array(placed.split(), int) == labels) > 0.95


def test_without_groups_every_row_is_noise():
    rows = np.random.default_rng(0).normal(size=(120, 4))
    with pytest.warns(UserWarning, match="No groups"):
        search = ClusterSearch(space={"reducer": ["none"], "min_cluster_size": [100]}, n_trials=1).fit(rows)
    assert {*search.labels_, *search.predict(rows[:5])} == {-1}
    assert search.study_.markers().empty and "group" in search.study_._repr_html_()


@pytest.mark.parametrize("reducer", ["umap", "none"])
def test_the_best_estimator_is_public_and_takes_the_table(reducer, tmp_path, capsys):
    table = FRAME.assign(flag=np.arange(90) % 3 == 0, same=1.0).iloc[:, ::-1]
    space = {"reducer": [reducer], "min_cluster_size": [15], "min_samples": [5]}
    search = ClusterSearch(settings=SMALL, space=space, folder=tmp_path / "kept", verbose=True).fit(table)
    assert search.study_.path == tmp_path / "kept" and "Using 90 of 90 rows" in capsys.readouterr().err
    best = clone(search.best_estimator_)
    assert b"blindtune" not in pickle.dumps(best) and ("umap" in best.named_steps) == (reducer == "umap")
    assert best[:3].fit_transform(table) == pytest.approx(np.load(tmp_path / "kept/fitted_rows.npz")["X"], abs=1e-4)
    found = best.fit_predict(table)
    assert adjusted_rand_score(found[found >= 0], CLASSES[found >= 0]) == 1 and np.mean(found >= 0) > 0.8
    with pytest.warns(UserWarning, match="feature names"):
        assert (search.predict(table.to_numpy(float)) == search.labels_).all()
    with (
        pytest.raises(ValueError, match="has 4 features, but ClusterSearch is expecting 6"),
        catch_warnings(action="ignore"),
    ):
        search.predict(FRAME.to_numpy())


def test_codes_and_masks_are_missing_values_and_the_user_hears_of_them():
    coded = FRAME.assign(x3=FRAME.x3.mask(np.arange(90) % 7 == 0, -9999))
    options = {"settings": SMALL, "space": {"reducer": ["none"], "min_cluster_size": [15], "min_samples": [3]}}
    with pytest.warns(UserWarning, match="missing"):
        search = ClusterSearch(**options).fit(coded)
        masked = ClusterSearch(**options).fit(np.ma.masked_array(FRAME + 500 * (coded < -999), coded < -999))
    for found in (search.labels_, search.best_estimator_.fit_predict(coded), masked.labels_):
        assert adjusted_rand_score(found, CLASSES) == 1
