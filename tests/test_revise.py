"""Changing a finished study's answer by hand."""

import shutil
import signal
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, cli, reproduce, start
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import blindtune
from blindtune.errors import InputError

FINE = np.arange(320) % 8
COARSE = np.minimum(FINE, 3)
NOISE = np.random.default_rng(0).normal(size=(320, 6))
# Group 3 has two parts, in a column that the groups' own differences drown.
FRAME = pd.DataFrame(NOISE + 40 * np.eye(6)[COARSE]).add_prefix("x")
FRAME["x5"] = NOISE[:, 5] / 10 + (FINE > 5) + 40 * (FINE == 0)
PARTS = np.where(FINE > 5, 4, COARSE)


def results(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.*") if path.suffix != ".log"}


@pytest.fixture
def done(study, tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", index=False)
    found = study(tmp_path / "t.csv", groups=4, out=tmp_path / "out")
    assert adjusted_rand_score(found.labels()["cluster"], COARSE) == 1
    return found


def test_every_output_obeys_and_the_edits_survive(done, study, tmp_path):
    before, numbers = results(done.path), done.labels()["cluster"]
    done.revise(merge=[3, 1], name={1: "=two <b>"})
    done.revise(split=0)
    labels = done.labels()
    kept, part = numbers.replace(3, 1)[COARSE < 3], labels["cluster"][COARSE == 3]
    assert labels["cluster"][COARSE < 3].equals(kept) and {*part} == {0, 3}
    assert adjusted_rand_score(part, PARTS[COARSE == 3]) == 1

    level = f"level == {done.summary['level']}"
    groups = done.groups().query(level).set_index("group")
    assert groups["size"].to_dict() == labels["cluster"].value_counts().to_dict() and groups["name"][1] == "=two <b>"
    assert groups["p_value"][[0, 3]].max() < 0.05 and {*done.markers().query(level)["group"]} == {0, 1, 2, 3}
    done.export(tmp_path / "all.parquet")
    for other in (done.apply(FRAME), pd.read_parquet(tmp_path / "all.parquet")):
        assert other[["cluster", "cluster_name"]].equals(labels[["cluster", "cluster_name"]])
    assert adjusted_rand_score(reproduce(done, FRAME, tmp_path), labels["cluster"]) == 1
    assert "merged groups 3 and 1" in (done.path / "report.md").read_text()
    assert "=two \\u003cb>" in (done.path / "map.html").read_text()

    revised = results(done.path)
    (done.path / "labels.csv").unlink()
    blindtune.resume(done.path)
    study(tmp_path / "t.csv", groups=4, out=done.path)
    assert results(done.path) == revised
    shutil.copy(done.path / "edits.toml", tmp_path)
    for _ in range(3):
        done.revise(undo=True)
    assert results(done.path) == before
    assert results(done.revise(from_file=tmp_path / "edits.toml").path) == revised


def test_a_level_or_a_trial_becomes_the_answer(done, tmp_path):
    levels = done.labels().filter(like="level_")
    for number in (1, levels.shape[1]):
        assert done.revise(level=number).labels()["cluster"].equals(levels[f"level_{number}"])
    trial = next(
        trial for trial in done.trials if trial.params.get("clusterer") == "ward" and trial.metrics["n_groups"] == 3
    )
    cli("revise", done.path, "--trial", trial.trial_id, "--name", "2=a=b", "--name", "0=c")
    again = blindtune.open_study(done.path)
    assert again.winner.params == trial.params and {"a=b", "c"} < {*again.labels()["cluster_name"]}
    assert adjusted_rand_score(reproduce(again, FRAME, tmp_path), again.labels()["cluster"]) > 0.9


def test_a_mistake_changes_nothing(done, tmp_path):
    before = results(done.path)
    (tmp_path / "bad.toml").write_text("[[edit]]\nmerge = [0, 1]\n[[edit]]\nsplit = 1\n")
    mistakes = [
        ({"merge": [1, 9]}, "no group 9. The groups are: 0, 1, 2, 3"),
        ({"merge": [1, 1]}, "two groups or more"),
        ({"level": 7}, "no level 7"),
        ({"trial": 10**6}, "no usable trial"),
        ({"name": {0: " "}}, "at least 1 character"),
        ({"undo": True}, "no revision to undo"),
        ({}, "needs a change"),
        ({"from_file": tmp_path / "bad.toml"}, "no group 1"),
    ]
    for options, message in mistakes:
        with pytest.raises(InputError, match=message):
            done.revise(**options)
    assert "is no group's number" in cli("revise", done.path, "--merge", "1;2", expect=2).stderr
    assert results(done.path) == before


def test_edits_of_another_answer_are_set_aside(done, study, tmp_path):
    edits = (done.revise(name={0: "kept"}).path / "edits.toml").read_text()
    again = study(tmp_path / "t.csv", groups=2, out=done.path)
    assert "kept" not in {*again.labels()["cluster_name"]} and not (done.path / "edits.toml").exists()
    assert (done.path / "_state/changed/edits.1.toml").read_text() == edits


def test_a_kill_leaves_the_old_state_or_the_new(tmp_path, inline):
    done = blindtune.run(FRAME, tmp_path / "out", settings=SMALL, groups=4)
    old = results(done.path)
    with start("revise", done.path, "--merge", "1,2") as process:
        while not list(done.path.glob("_state/staged/*.csv")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    left = results(done.path)
    assert process.returncode == -signal.SIGKILL and left == old == results(blindtune.resume(done.path).path)
    assert done.revise(merge=[1, 2]).summary["n_groups"] == 3


@pytest.mark.slow
def test_cells_are_split_by_genes_that_are_chosen_anew(study, tmp_path):
    def cells(seed):
        rates = np.ones((320, 600))
        for kind in range(4):
            rates[np.ix_(kind == COARSE, np.arange(100) + 100 * kind)] = 8
        rates[np.ix_(FINE > 5, np.arange(500, 520))] = 4
        return anndata.AnnData(sparse.csr_matrix(np.random.default_rng(seed).poisson(rates).astype(np.float32)))

    done = study(cells(0), groups=5)
    parts = sorted({*done.labels()["cluster"][COARSE == 3]})
    done.revise(merge=parts, name={parts[0]: "T"}).revise(split=parts[0])
    new = done.apply(cells(1))
    assert (
        adjusted_rand_score(new["cluster"], PARTS) > 0.9
        and new["cluster_name"][COARSE == 3].str.startswith("T: ").mean() > 0.9
    )
    done.annotate(annotated := cells(0))
    assert annotated.obs["blindtune_cluster_name"].nunique() == 5
