"""The recipes for Slurm, as the docs give them but smaller and quicker."""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import slurm
from helpers import pipeline, read_json, wait_for

import blindtune


def recipe(page, word, changes):
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    block = next(block for block in re.findall(r"```\w+\n(.*?)```", text, re.S) if word in block)
    for old, new in changes.items():
        assert old in block
        block = block.replace(old, new)
    return block


@pytest.mark.slow
def test_the_slurm_job_requeues_while_it_gains_and_keeps_its_log(tmp_path):
    """The first trial is quick, and the second never ends."""
    pipeline(tmp_path, "time.sleep(0 if x == 0.5 else 600); report(m=x)", n_trials=2)
    (tmp_path / "job.sh").write_text(recipe("batch.md", "#SBATCH", {"55m": "8s", "task=16": "task=2"}))
    subprocess.run(["sbatch", "job.sh"], cwd=tmp_path, env=slurm.install(tmp_path), check=True)
    wait_for((tmp_path / "jobs/1.done").exists)
    log = (tmp_path / "slurm-1.out").read_text()
    assert [(tmp_path / "jobs" / name).read_text() for name in ("1.starts", "1.status")] == ["2", "75"], log
    assert log.count("The time ran out") == 2 and log.count("No progress") == 1
    assert read_json(tmp_path / "results/survey/summary.json")["n_trials"] == 1


@pytest.mark.slow
def test_the_jobqueue_recipe_searches_and_replaces_workers_whose_time_is_up(tmp_path):
    """The later trials wait for a second job. Trials, and those in flight, shrink by the same factor."""
    body = "while 'trial_0009' in str(out) and not os.path.exists('jobs/2.sh'): time.sleep(0.05)\nreport(m=x)"
    run = pipeline(tmp_path, body, sampler="optuna_tpe", search={"sobol_trials": 2}, pipeline={"probe": False})
    changes = {
        "110m": "10s",
        '"4m"': '"0s"',
        "cores=16": "cores=2",
        "_jobs=4": "_jobs=1",
        ": 256": ": 16",
        ": 32": ": 2",
    }
    changes['"--lifetime",'] = '"--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--lifetime",'
    changes["processes=1,"] = (
        'processes=1, scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},'
    )
    (tmp_path / "recipe.py").write_text(recipe("dask.md", "SLURMCluster", changes))
    subprocess.run([sys.executable, "recipe.py"], cwd=tmp_path, env=slurm.install(tmp_path), check=True, timeout=300)
    wait_for(lambda: not any(tmp_path.glob("jobs/*.pid")))
    local = blindtune.run(run, tmp_path / "local", n_trials=16, settings={"optimize.trials_in_flight": 2})
    assert blindtune.compare(tmp_path / "out", local.path) is None and (tmp_path / "jobs/2.sh").exists()


def test_too_many_trials_in_flight_are_pointed_out(tmp_path, inline, no_figures):
    def said(name, **options):
        lines = []
        progress = type("Heard", (blindtune.Progress,), {"say": staticmethod(lines.append)})()
        run = pipeline(tmp_path, "raise SystemExit(1)", fail_fast=True, trials_in_flight=32, **options)
        with suppress(blindtune.BlindtuneError):
            blindtune.run(run, tmp_path / name, progress=progress)
        return "hardly sees a result" in " ".join(lines)

    assert said("blind", sampler="optuna_tpe", n_trials=48)
    assert not said("long", sampler="optuna_tpe", n_trials=256) and not said("random", sampler="random", n_trials=48)
