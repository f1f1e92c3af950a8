"""Studies that releases 0.1.0 and 0.2.0 wrote from synthetic data, in formats 1 and 2.

Only the path in their records was edited. In format 2, the figures and plotly.js are stubs, and most fits are gone.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import cli, read_csv, read_json

import blindtune
from blindtune.errors import InputError

MODES = ["cluster", "embedding", "pipeline", "workflow"]
each_mode = pytest.mark.parametrize("mode", MODES)


@pytest.fixture(autouse=True, params=[1, 2], ids="format {}".format)
def released(request, tmp_path, monkeypatch):
    subprocess.run(
        ["tar", "-xf", Path(__file__).parent / f"studies/format{request.param}.tar.xz"], cwd=tmp_path, check=True
    )
    monkeypatch.chdir(tmp_path)
    then = read_json(tmp_path / "cluster/_state/study.json")["versions"]
    monkeypatch.setattr("blindtune.api.fingerprint.version", lambda name: then.get(name, "unknown then"))


def results(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.*") if path.suffix != ".log"}


@each_mode
def test_a_finished_study_gives_the_same_through_every_reader(mode):
    shutil.copytree(mode, "untouched")
    study, rows = blindtune.open_study(mode), read_csv(Path(mode, "trials.csv"))
    assert [(str(t.trial_id), "" if t.score is None else str(t.score)) for t in study.trials] == [
        (row["trial_id"], row["score"]) for row in rows
    ]
    assert study.winner.params == read_json(Path(mode, "best_trial.json"))["params"]
    assert json.loads(cli("pareto", mode, "--json").stdout) == read_json(Path(f"expected/{mode}_front.json"))
    assert json.loads(cli("report", mode, "--json").stdout) == read_json(Path("untouched/summary.json"))
    assert f"trial {study.winner.trial_id}" in " ".join(study.answer())
    assert blindtune.compare(mode, "untouched") is None


@each_mode
def test_the_old_command_leaves_it_finished(mode):
    before = results(mode)
    assert blindtune.run(f"{mode}.toml", mode).summary["status"] == "complete"
    assert blindtune.resume(mode).summary["status"] == "complete"
    assert results(mode) == before and not Path("calls").exists()
    with pytest.raises(InputError, match=r"optimize\.seed was .* and is now 7"):
        blindtune.run(f"{mode}.toml", mode, seed=7)


@pytest.mark.parametrize("mode", MODES[:2])
def test_it_keeps_its_map_and_notices_other_data(mode):
    assert blindtune.open_study(mode).embedding().iloc[:, 1:].to_numpy() == pytest.approx(
        pd.read_csv(f"{mode}/embedding.csv").iloc[:, 1:].to_numpy()
    )
    table = pd.read_csv("table.csv")
    table.loc[7, "b"] += 1
    table.to_csv("table.csv", index=False)
    with pytest.raises(InputError, match=r"table\.csv changed"):
        blindtune.run(f"{mode}.toml", mode)


@pytest.mark.parametrize(
    "change",
    [lambda t: t[::-1], lambda t: t[1:], lambda t: t.assign(d=t.a * t.b), lambda t: t.assign(name=t.name + "x")],
    ids=["order", "a row less", "a column more", "ids"],
)
def test_it_notices_each_kind_of_change(change):
    change(pd.read_csv("table.csv")).to_csv("table.csv", index=False)
    with pytest.raises(InputError, match=r"table\.csv changed"):
        blindtune.run("embedding.toml", "embedding")


def test_a_cluster_study_keeps_its_labels_and_places_new_rows_as_it_did():
    assert (
        blindtune.open_study("cluster").labels().cluster.tolist() == pd.read_csv("cluster/labels.csv").cluster.tolist()
    )
    assert cli("apply", "cluster", "new.csv").stdout == Path("expected/placed.csv").read_text()
    assert "an earlier release" in cli("apply", "cluster", "new.csv", "--strict", expect=2).stderr


@pytest.mark.parametrize("mode", MODES[2:])
def test_a_pipeline_goes_on_without_repeating_a_run(mode, inline, no_figures):
    before = blindtune.open_study(mode).trials
    after = blindtune.resume(mode, n_trials=len(before) + 2).trials
    assert [(t.params, t.score) for t in after[:-2]] == [(t.params, t.score) for t in before]
    runs = list(map(float, Path("calls").read_text().split()))
    assert {t.params["x"] for t in after[-2:]} <= set(runs)
    assert read_json(Path(mode, "_state/study.json"))["format"] == 3


@pytest.mark.parametrize("released", [2], indirect=True)
@pytest.mark.parametrize("name", ["mixed", "texts", "large", "cloud"])
def test_other_kinds_of_study_keep_their_levels_names_and_apply(released, name):
    before, study = results(name), blindtune.open_study(name)
    assert (
        blindtune.run(f"{name}.toml", name).summary == read_json(Path(name, "summary.json")) and results(name) == before
    )
    assert study.groups()["name"].tolist() == [row["name"] for row in read_csv(Path(name, "groups.csv"))]
    assert study.labels().filter(like="level_").shape[1] == study.summary["n_levels"]
    Path(name, "report.md").unlink()
    study.write_report(lambda _: None)
    assert "by an earlier method" in Path(name, "report.md").read_text()
    if name != "cloud":
        assert cli("apply", name, f"new_{name}.csv").stdout == Path(f"expected/placed_{name}.csv").read_text()
    with pytest.raises(InputError, match="cannot be revised"):
        study.revise(level=1)


@pytest.mark.parametrize(
    ("released", "mode"), [(1, "cluster"), (1, "embedding"), (2, "cluster")], indirect=["released"]
)
def test_an_unfinished_study_opens_and_is_finished_by_todays_method(mode, inline, no_figures):
    folder, said = f"{mode}_unfinished", []
    before, earlier = blindtune.open_study(folder), results(folder)
    assert before.answer()[0].startswith("Partial result") and len(before.trials) > 9
    progress = type("Heard", (blindtune.Progress,), {"say": staticmethod(said.append)})()
    assert blindtune.resume(folder, n_trials=3, progress=progress).summary["status"] == "complete"
    assert "today's method" in " ".join(said) and results(f"{folder}.old1") == earlier


@pytest.mark.parametrize("released", [2], indirect=True)
def test_an_unfinished_embedding_study_goes_on_from_its_fits(released, inline, no_figures):
    before = blindtune.open_study("embedding_unfinished").trials
    assert blindtune.resume("embedding_unfinished", n_trials=len(before) + 1).trials[: len(before)] == before
