"""Driving `pleb`, against a stand-in that has the habits of the real one."""

import json
import os
import subprocess
import sys
import tarfile
import tomllib

import pytest
import tomli_w
from helpers import read_csv, read_json

import blindtune
from blindtune.api.running import plan
from blindtune.errors import StudyFailed

STAND_IN = f"""#!{sys.executable} -S
import pathlib, subprocess, sys, tomllib
def load(path): return tomllib.loads(pathlib.Path(path).read_text())
if sys.argv[1] == "workflow":
    flow = load(sys.argv[3])
    settings, changes = load(flow["config"]), flow["set"]
else:
    settings, changes = load(sys.argv[2]), sys.argv[4::2]
for change in changes:
    settings |= tomllib.loads(change)
git = ["git", "-C", settings["home_dir"]]
subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "step"], check=True)
out = pathlib.Path(settings["results_dir"], settings["outdir_name"], "main/qc/main")
out.mkdir(parents=True)
if settings["pqc_fdr_q"] > 0.99:
    error = '"code 1; stderr: Traceback:\\n  File x\\nValueError: no clock; stdout: ' + "Reading a.tim\\n" * 20000 + '"'
    (out.parent / "qc_summary.tsv").write_text("pulsar\\tqc_status\\tqc_error\\nP\\tpqc_failed\\t" + error)
for pulsar in settings["pulsars"] * (settings["pqc_fdr_q"] < 0.9):
    tim = subprocess.check_output([*git, "show", f"main:{{settings['dataset_name']}}/{{pulsar}}/a.tim"], text=True)
    days = [line.split()[2] for line in tim.splitlines()]
    rows = [f"{{day}},a,{{n * n}}e-6,1e-6,{{n < 100 * settings['pqc_fdr_q']}}" for n, day in enumerate(days)]
    (out / f"{{pulsar}}_qc.csv").write_text("\\n".join(["mjd,sys,resid,sigma,bad_point", *rows]))
"""
FILES = {
    "data/set/P/P_all.tim": "INCLUDE a.tim\n",
    "data/set/P/a.tim": "".join(f"n 1400 {day} 1 site -sys a\n" for day in range(12)),
    "data/base.toml": 'home_dir = "."\ndataset_name = "set"\nbranches = ["main"]\npulsars = ["P"]\npqc_fdr_q = 0.01',
    "flow.toml": 'config = "data/base.toml"\nsteps = ["pipeline"]',
    "space.toml": '[parameters.pqc_fdr_q]\nkind = "float"\nlow = 0.001\nhigh = 0.05\nlog = true',
    "objective.toml": "score_offset = 1.0\nconstraint_penalty = 9.0\n"
    "[weights]\nresidual_cleanliness = 2.0\nstability = 0.75",
    "folds.toml": '[folds]\nmode = "time_blocks"\nn_splits = 2\nrerun_mode = "held_in"',
    "run.toml": (
        '[optimize]\nbase_config_path = "data/base.toml"\nsearch_space_path = "space.toml"\n'
        'objective_path = "objective.toml"\nfolds_path = "folds.toml"\nn_trials = 2\n'
    ),
    "bin/pleb": STAND_IN,
}


@pytest.fixture
def run(tmp_path, monkeypatch, inline, no_figures):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "bin/pleb").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    for command in ("init -q -b main", "add .", "-c user.name=t -c user.email=t@localhost commit -qm data"):
        subprocess.run(["git", *command.split()], cwd=tmp_path / "data", check=True)
    return tmp_path / "run.toml"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("mode", ["pipeline", "workflow"])
def test_pleb_runs_on_folds_and_never_writes_to_the_users_repository(run, mode):
    before = contents(run.parent / "data")
    settings = {"optimize.workflow_file": run.parent / "flow.toml"} if mode == "workflow" else {}
    first, second = blindtune.run(run, mode=mode, settings=settings).trials
    assert (first.params, first.metrics["n_toas"], first.metrics["full_n_toas"]) == ({"pqc_fdr_q": 0.01}, 6, 12)
    assert second.metrics["full_n_bad"] == int(100 * second.params["pqc_fdr_q"]) + 1
    assert contents(run.parent / "data") == before


def test_a_missing_pulsar_fails_the_trial(run):
    with pytest.raises(StudyFailed, match="no QC table for pulsar P"):
        blindtune.run(run, settings={"optimize.fixed_overrides.pqc_fdr_q": 0.95})


def test_a_failure_of_pqc_gives_its_cause(run):
    with pytest.raises(StudyFailed, match="PQC failed on pulsar P: ValueError: no clock; see runs"):
        blindtune.run(run, settings={"optimize.fixed_overrides.pqc_fdr_q": 0.995})


@pytest.mark.parametrize("name", ["flat.toml", "flat.json", "nested.json"])
def test_a_run_file_may_be_json_and_may_lack_its_table(run, name):
    keys = tomllib.loads(run.read_text())["optimize"] | {"fixed_overrides": {"pqc_step_enabled": True}}
    unset = keys | {"baseline_run_dir": None, "seed": None, "workflow_file": ""}
    texts = {"flat.toml": tomli_w.dumps(keys), "flat.json": json.dumps(unset)}
    (run.parent / name).write_text(texts.get(name, json.dumps({"optimize": unset})))
    (run.parent / "folds.toml").write_text('mode = "time_blocks"\nn_splits = 4')
    config = plan(run.parent / name).config
    assert (config.mode, config.seed, config.fixed) == ("pipeline", 12345, keys["fixed_overrides"])
    assert (config.run.optimize.n_trials, config.folds.n_splits, config.run.search.prune) == (2, 4, False)


def test_a_python_without_tar_filters_unpacks_the_data(run, monkeypatch):
    monkeypatch.delattr(tarfile, "tar_filter", raising=False)
    extract = tarfile.TarFile.extractall
    monkeypatch.setattr(tarfile.TarFile, "extractall", lambda tar, path: extract(tar, path))
    assert "12 TOAs" in plan(run).record.notes[0]


def test_the_output_keeps_plebs_columns_and_keys(run, shared):
    ours, theirs = blindtune.run(run).path, shared / "pulsar/pleb_optimize_output"
    columns = {
        name for name in read_csv(theirs / "trials.csv")[0] if "residual_column" not in name and "step" not in name
    }
    assert columns <= read_csv(ours / "trials.csv")[0].keys()
    for name in ("summary.json", "best_trial.json"):
        assert read_json(theirs / name).keys() <= read_json(ours / name).keys()


def test_pleb_gets_blocks_too(run):
    settings = {"objective.weights.n_bad": 9.0, "parameters.pqc_fdr_q.low": 0.04, "pipeline.probe": False}
    study = blindtune.run(run, settings=settings)
    tables = sorted(study.path.glob("runs/trial_0001/block_0[0-7]/**/P_qc.csv"))
    days = [row["mjd"] for table in tables for row in read_csv(table)]
    assert len(tables) == 8 and len(days) == len(set(days))
