"""`resume --retry-failed` after an outage, and the stored points that it shares with a plain resume."""

import os
import shutil
from pathlib import Path

import pytest
import soak
from helpers import pipeline, read_json, start, wait_for

import blindtune

# Every run is logged as its folder and its setting. While `outage` is there, those of trials 2 and 3 fail.
PROGRAM = """
run=$(basename "$(dirname "$(dirname "$2")")")
case $run in trial_000[23]) [ -e outage ] && exit 1; while [ -e "hold_$run" ]; do touch held; sleep 0.05; done;; esac
echo "$2 $1" >> calls
awk -v x="$1" 'BEGIN { print "{\\"m\\": " 0 - (x - 0.99) ^ 2 "}" }' > "$2/metrics.json"
"""


def outage(folder, sampler, **options):
    command = {"command": ["sh", "program.sh", "{param.x}", "{out_dir}"], "probe": False}
    space = {"x": {"type": "float", "low": 0, "high": 1}}
    search = {"sobol_trials": 2} | options.pop("search", {})
    options = {"n_trials": 10, "trials_in_flight": 2} | options
    run = pipeline(folder, "", space=space, pipeline=command, search=search, sampler=sampler, **options)
    (folder / "program.sh").write_text(PROGRAM)
    (folder / "outage").touch()
    return run


def facts(trials):
    return {t.trial_id: (t.params, t.status, t.score) for t in trials}


def assert_mended(before, after, folder):
    was, now = facts(before.trials), facts(after.trials)
    assert before.summary["n_failed"] and not after.summary["n_failed"]
    assert all(now[n] == own if own[1] != "failed" else now[n][0] == own[0] for n, own in was.items())
    assert len({str(own[0]) for own in now.values()}) == len(now)
    runs = [line for line in (folder / "calls").read_text().splitlines() if "/out/runs/trial_" in line]
    assert len(runs) == len(set(runs))


@pytest.mark.usefixtures("inline", "no_figures")
@pytest.mark.parametrize("sampler", ["optuna_tpe", "walk", "sobol", "random"])
def test_only_the_failed_trials_run_again_and_the_result_lasts(tmp_path, sampler):
    before = blindtune.run(outage(tmp_path, sampler))
    (tmp_path / "outage").unlink()
    assert blindtune.resume(before.path).trials == before.trials
    after = blindtune.resume(before.path, retry_failed=True)
    assert_mended(before, after, tmp_path)
    assert blindtune.resume(before.path).trials == after.trials


@pytest.mark.usefixtures("inline", "no_figures")
@pytest.mark.parametrize("sampler", ["optuna_tpe", "walk"])
def test_a_mended_study_extends_in_one_step_or_two_to_the_same(tmp_path, sampler):
    before = blindtune.run(outage(tmp_path, sampler, n_trials=6))
    (tmp_path / "outage").unlink()
    mended = blindtune.resume(before.path, retry_failed=True)
    copy = Path(shutil.copytree(before.path, tmp_path / "copy"))
    blindtune.resume(copy, n_trials=7)
    longer = blindtune.resume(before.path, n_trials=10)
    assert facts(longer.trials[: len(mended.trials)]) == facts(mended.trials) != facts(longer.trials)
    assert_mended(before, longer, tmp_path)
    assert blindtune.compare(blindtune.resume(copy, n_trials=10).path, longer.path) is None


@pytest.mark.usefixtures("inline", "no_figures")
def test_a_rule_that_would_now_stop_sooner_drops_no_trial(tmp_path):
    stopping = {"stop_early": True, "stop_from": 6, "stop_window": 3, "stop_improvement": 1e-9}
    space = {"x": {"type": "categorical", "choices": [0.1, 0.99, 0.2, 0.6, 0.7, 0.8, 0.3, 0.35, 0.4, 0.45]}}
    run = outage(tmp_path, "grid", search=stopping, trials_in_flight=1)
    before = blindtune.run(run, space=space)
    (tmp_path / "outage").unlink()
    assert len(blindtune.run(run, tmp_path / "calm", space=space).trials) < len(before.trials)
    assert_mended(before, blindtune.resume(before.path, retry_failed=True), tmp_path)


def test_a_killed_retry_is_finished_by_a_plain_resume(tmp_path, inline, no_figures):
    before = blindtune.run(outage(tmp_path, "optuna_tpe"))
    (tmp_path / "outage").unlink()
    (tmp_path / "hold_trial_0003").touch()
    retry = start("resume", before.path, "--retry-failed", env=os.environ | {"SOAK_MARK": str(tmp_path)})
    wait_for(lambda: (tmp_path / "held").exists() and read_json(before.path / "summary.json")["n_failed"] == 1)
    retry.kill()
    retry.communicate()
    soak.wait_until_gone(str(tmp_path))
    assert len(blindtune.open_study(before.path).trials) == len(before.trials)
    (tmp_path / "hold_trial_0003").unlink()
    assert_mended(before, blindtune.resume(before.path), tmp_path)


@pytest.mark.usefixtures("inline", "no_figures")
@pytest.mark.parametrize("sampler", ["optuna_tpe", "optuna_pareto", "walk", "sobol", "random", "grid"])
def test_recalled_points_lead_on_to_the_longer_study(tmp_path, sampler):
    unit = {"type": "float", "low": 0, "high": 1}
    space = {"x": unit | {"step": 0.1}, "on": {"type": "bool"}, "y": unit | {"depends_on": "on"}}
    run = outage(tmp_path, sampler)
    for total in (2, 5, 9, 14):
        stepped = blindtune.run(run, space=space, n_trials=total)
    assert (
        blindtune.compare(stepped.path, blindtune.run(run, tmp_path / "whole", space=space, n_trials=14).path) is None
    )


@pytest.mark.usefixtures("inline", "no_figures")
def test_trials_that_a_mended_one_would_have_outraced_stay_finished(tmp_path):
    space = {"x": {"type": "categorical", "choices": [0.1, 0.99, 0.98, 0.6, 0.7, 0.8, 0.2, 0.9]}}
    folds, search = {"mode": "repeats", "n_splits": 3}, {"prune": True, "prune_from": 2}
    run = outage(tmp_path, "grid", folds=folds, search=search, trials_in_flight=1)
    before = blindtune.run(run, space=space)
    (tmp_path / "outage").unlink()
    calm = blindtune.run(run, tmp_path / "calm", space=space)
    assert (before.trials[5].status, calm.trials[5].status) == ("ok", "pruned")
    after = blindtune.resume(before.path, retry_failed=True)
    assert_mended(before, after, tmp_path)
    assert after.winner.params == calm.winner.params
