"""A number of groups, hints, and the user's own clusterer."""

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, blobs, cli, read_csv, reproduce, sets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import blindtune
from blindtune.errors import InputError

FRAME, CLASSES = blobs(200, groups=5, columns=5)


def hinted(names, count=4):
    """The first rows of the classes that have a name."""
    return [names[kind] if row < 5 * count else None for row, kind in enumerate(CLASSES)]


def stored_fits(done):
    return {path: path.stat().st_mtime_ns for path in done.path.glob("_state/fits/????????*.npz")}


@pytest.mark.parametrize(("groups", "allowed"), [(7, [7]), ("2-3", [2, 3]), ((4, 8), [5])])
def test_the_number_of_groups_is_obeyed(study, groups, allowed):
    done = study(FRAME, groups=groups)
    assert done.summary["n_groups"] in allowed and done.labels()["cluster"].nunique() == done.summary["n_groups"]


def test_one_cloud_is_cut_on_request_and_its_fits_are_kept(study, monkeypatch):
    cloud = np.random.default_rng(0).normal(size=(300, 6))
    first = study(cloud)
    before = stored_fits(first)
    assert first.summary["n_groups"] == 0
    monkeypatch.setattr("blindtune.modes.cluster.search.tasks.fit_umap", None)
    done = study(cloud, groups="5-8", out=first.path)
    assert 5 <= done.summary["n_groups"] <= 8 and done.summary["verdict"] == "none" and "cuts" in done.answer()[0]
    assert before.items() <= stored_fits(done).items()
    with pytest.warns(UserWarning, match="may be cuts"):
        assert done.apply(cloud)["cluster"].equals(done.labels()["cluster"])


def test_hints_join_and_name_islands_and_leave_the_other_classes_apart(study, tmp_path):
    hints = hinted(["a", "a", "=b", None, None])
    hints[5] = "=b"
    done = study(FRAME, {"cluster.rescore_top": 3}, hints=hints)
    labels, expected = done.labels(), np.maximum(CLASSES, 1)
    assert adjusted_rand_score(labels["cluster"], expected) == 1 and labels["cluster_name"][:3].tolist() == [
        "a",
        "a",
        "=b",
    ]
    assert done.apply(FRAME + 0.01)["cluster_name"].equals(labels["cluster_name"])
    assert adjusted_rand_score(reproduce(done, FRAME, tmp_path), expected) == 1
    doubtful, *to_ask = read_csv(done.path / "hints_review.csv")
    assert doubtful["row"] == "5" and len(to_ask) == 10 and CLASSES[int(to_ask[0]["row"])] > 2
    assert done.record.findings["hints"]["agreement"] == pytest.approx(11 / 12, abs=0.1)


@pytest.mark.slow
def test_hints_can_be_added_and_changed_from_the_command_line(study, tmp_path):
    path, out = tmp_path / "t.csv", tmp_path / "out"
    table = FRAME.assign(name=[f"-r{row}" for row in range(200)], gate=hinted("abcde"))
    table.to_csv(path, index=False)
    before = stored_fits(study(path, {"data.id": "name"}, out=out))
    run = ["run", path, "--out", out, "--id", "name", *sets(SMALL)]
    assert "Your 20 hints" in cli(*run, "--hints", "gate").stdout
    table.assign(gate=hinted("vwxyz")).to_csv(path, index=False)
    assert blindtune.resume(out).labels()["cluster_name"][0] == "v"
    (tmp_path / "hints.csv").write_text("row,name,hint\n0,'-r0,'+ve\n1,'-r1,neg\n")
    done = study(path, {"data.id": "name", "data.hints_path": tmp_path / "hints.csv"}, out=out)
    assert done.labels()["cluster_name"][:2].tolist() == ["+ve", "neg"] and before.items() <= stored_fits(done).items()


def test_rows_with_hints_join_the_sample(study):
    frame, classes = blobs(3000)
    done = study(
        frame,
        {"cluster.sample_rows": 200},
        hints=[str(kind) if row >= 2970 else None for row, kind in enumerate(classes)],
    )
    assert {*range(2970, 3000)} <= {*np.load(done.path / "fitted_rows.npz")["rows"]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "8-5"}, "a range such as 5-8"),
        ({"groups": 1}, "a number from 2"),
        ({"groups": 150}, "cannot make 150 groups"),
        ({"hints": "one"}, "only the class 'a'"),
        ({"hints": "empty"}, "have no class"),
        ({"hints": "emty"}, "Did you mean 'empty'"),
    ],
)
def test_impossible_steering_changes_nothing(study, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        study(FRAME.assign(one=hinted("aaaaa"), empty=None), out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_users_own_clusterer_is_tuned_tested_and_handed_back(inline, no_figures, tmp_path):
    search = blindtune.ClusterSearch(
        estimator=KMeans(), space={"n_clusters": [2, 5, 9]}, settings={"cluster.refits": 2}
    )
    assert adjusted_rand_score(search.fit_predict(FRAME), CLASSES) == 1 and search.best_params_["n_clusters"] == 5
    assert search.study_.summary["verdict"] == "groups" and isinstance(search.best_estimator_[-1], KMeans)
    for found in (search.best_estimator_.fit_predict(FRAME), reproduce(search.study_, FRAME, tmp_path)):
        assert adjusted_rand_score(found, CLASSES) == 1
    with pytest.raises(InputError, match="Did you mean 'n_clusters'"):
        blindtune.ClusterSearch(estimator=KMeans(), space={"clusters": [2]}).fit(FRAME)


def test_groups_from_anywhere_get_a_studys_own_score(study):
    true, coarse, random = (
        blindtune.score_labels(FRAME, labels)
        for labels in (pd.Series(CLASSES).map("c{}".format), CLASSES > 1, np.arange(200) // 40)
    )
    assert true["score"] > coarse["score"] > 0.1 > random["score"] and "no evidence" in true["caveat"]
    assert true["score"] == pytest.approx(study(FRAME).winner.score, abs=0.01)
    with pytest.raises(InputError, match="one for each of the 200 rows"):
        blindtune.score_labels(FRAME, CLASSES[1:])
