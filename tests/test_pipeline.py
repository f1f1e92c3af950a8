import json
import shutil
import tomllib
from dataclasses import replace

import psutil
import pytest
from helpers import cli, pipeline, read_csv, read_json, wait_for

import blindtune
from blindtune.api.running import plan
from blindtune.api.starting import write_starter
from blindtune.errors import InputError, StudyFailed
from blindtune.reporting.importances import importances

pytestmark = pytest.mark.usefixtures("inline", "no_figures")


@pytest.mark.slow
def test_the_example_recovers_the_planted_outliers_better_than_its_base_config(tmp_path):
    write_starter("pipeline", tmp_path)
    planted = {row["mjd"] for row in read_csv(tmp_path / "planted.csv") if row["kind"] == "outlier"}
    (tmp_path / "planted.csv").unlink()
    study = blindtune.run(tmp_path / "run.toml")

    def overlap(trial):
        rows = read_csv(study.path / trial.extra["run_dir"] / "out/residuals_qc.csv")
        flagged = {row["mjd"] for row in rows if row["bad_point"] == "True"}
        return len(flagged & planted) / len(flagged | planted)

    assert overlap(study.winner) > 0.7 > 0.4 > overlap(study.trials[0])
    assert "Side by side" in (study.path / "report.md").read_text()


def test_settings_reach_the_program_merged_singly_and_as_flags(tmp_path):
    space = {
        "a.b": {"type": "int", "low": 6, "high": 7},
        "gate": {"type": "fixed", "value": True},
        "off": {"type": "fixed", "value": False},
        "long_name": {"type": "fixed", "value": "; rm x"},
    }
    command = ["{python}", "program.py", "{config}", "{out_dir}", "{data}", "--one={param.a.b}", "{flags}"]
    body = "(out / 'seen').write_text(json.dumps([settings, sys.argv[4:]])); report(m=settings['a']['b'])"
    own = {"command": command, "flags": {"gate": "--outlier-gate", "a.b": "-b"}}
    (tmp_path / "x").touch()
    study = blindtune.run(pipeline(tmp_path, body, space=space, base={"a": {"b": 1, "c": 2}}, pipeline=own))
    settings, flags = read_json(study.path / study.winner.extra["run_dir"] / "out/seen")
    assert settings == {"a": {"b": 7, "c": 2}, "gate": True, "off": False, "long_name": "; rm x"}
    assert flags == ["--one=7", "-b", "7", "--outlier-gate", "--long-name", "; rm x"]
    assert study.trials[0].score == 1 and (tmp_path / "x").exists()
    assert tomllib.loads((study.path / "best_overrides.toml").read_text())["a"] == {"b": 7}


def test_a_setting_inside_a_shell_script_stays_one_word(tmp_path):
    command = ["sh", "-c", "printf %s {param.x} > {out_dir}/seen; echo '{\"m\": 1}' > {out_dir}/metrics.json"]
    space = {"x": {"type": "fixed", "value": "$(touch hit); touch hit"}}
    study = blindtune.run(pipeline(tmp_path, "", space=space, pipeline={"command": command}))
    assert (study.path / "runs/trial_0000/full/out/seen").read_text() == space["x"]["value"]
    assert not (tmp_path / "hit").exists()


@pytest.mark.parametrize(("mode", "labels"), [("time_blocks", ["0", "1"]), ("backend_holdout", ["a", "b", "c"])])
def test_folds_are_reruns_on_reduced_copies(tmp_path, mode, labels):
    body = "report(m=len(data.read_text().splitlines()) - 1)"
    best = blindtune.run(pipeline(tmp_path, body, folds={"mode": mode, "n_splits": 2}, n_trials=1)).winner
    assert [fold["label"] for fold in best.fold_summaries] == labels
    assert (best.score, best.metrics["full_m"]) == (12 - 12 / len(labels), 12)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("sys.exit(3)", "exit code 3"),
        ("pass", "missing output"),
        ("report(other=1)", "missing output: no metric m"),
        ("report(m=float('nan'))", "metric m is NaN"),
        ("report(m='high')", 'metric m is "high", not a finite number'),
        ("report(m=None)", "metric m is null"),
        ("(out / 'metrics.json').write_text('{')", "unreadable output"),
        ("(out / 'a_qc.csv').write_text('mjd,y\\n1,2\\n')", "unreadable output"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
    ],
)
def test_a_failed_run_fails_its_trial_and_the_study_goes_on(tmp_path, fault, reason):
    study = blindtune.run(pipeline(tmp_path, f"report(m=x) if x <= 0.5 else None\nif x > 0.5: {fault}", sampler="grid"))
    rows = read_csv(study.path / "trials.csv")
    assert [row["status"] for row in rows] == ["ok", "ok", "failed"]
    assert rows[2]["error"].startswith(reason) and rows[2]["error"].endswith("runs/trial_0002/full/stderr.log")


def test_the_answer_leads_with_it_when_only_the_base_config_ran(tmp_path):
    study = blindtune.run(pipeline(tmp_path, "report(m=x) if x == 0.5 else sys.exit(2)"))
    assert study.answer()[0].startswith("Nothing was tuned") and study.summary["n_failed"] == 5


def test_a_smaller_total_drops_no_trial_and_a_useless_larger_one_says_why(tmp_path):
    out = blindtune.run(pipeline(tmp_path, "report(m=x)", sampler="grid")).path
    before = (out / "trials.csv").read_bytes()
    assert "All are kept" in cli("resume", out, "--trials", 2).stderr and (out / "trials.csv").read_bytes() == before
    assert "No trials were added" in cli("resume", out, "--trials", 20).stderr


def test_a_time_out_ends_the_whole_process_group(tmp_path):
    command = ["sh", "-c", "sleep 600 & echo $! > child; wait"]
    with pytest.raises(StudyFailed, match="timed out after 1 s"):
        blindtune.run(pipeline(tmp_path, "", pipeline={"command": command, "timeout_s": 1}, n_trials=1))
    pid = int((tmp_path / "child").read_text())
    wait_for(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE, 20)


def test_failing_from_the_start_stops_at_once_and_shows_stderr(tmp_path):
    done = cli("run", pipeline(tmp_path, "sys.exit('no licence')", n_trials=50), expect=1)
    assert "no licence" in done.stderr and len(read_csv(tmp_path / "out/trials.csv")) == 5
    missing = cli("run", pipeline(tmp_path / "b", "", pipeline={"command": ["no-such-program"]}), expect=2)
    assert "not on the PATH" in missing.stderr


def test_a_weight_on_a_metric_that_the_program_lacks_is_an_error_and_harms_no_file(tmp_path):
    (tmp_path / "out").mkdir()
    with pytest.raises(InputError, match="Did you mean 'mm'"):
        blindtune.run(pipeline(tmp_path, "report(mm=1)"))
    assert (tmp_path / "out").is_dir()
    assert blindtune.run(pipeline(tmp_path, "report(mm=1)", objective={"weights": {"mm": 1.0}})).winner


def test_the_report_names_an_inert_setting_and_a_winner_that_flags_nothing(tmp_path):
    body = "(out / 'a_qc.csv').write_text('mjd,bad\\n' + ''.join(f'{n},{n < 4 * x - 2}\\n' for n in range(9)))"
    space = {name: {"type": "float", "low": 0, "high": 1} for name in ("x", "idle")}
    answer = " ".join(
        blindtune.run(pipeline(tmp_path, body, space=space, objective={"weights": {"bad_fraction": -1.0}})).answer()
    )
    assert "idle never changed the output" in answer and "x," not in answer and "next to nothing" in answer


def test_a_setting_that_changes_only_a_fold_is_not_inert(tmp_path):
    body = "report(m=0 if len(data.read_text().splitlines()) == 13 else x + settings.get('y', 0))"
    space = {name: {"type": "float", "low": 0, "high": 1} for name in ("x", "y", "idle")}
    run = pipeline(tmp_path, body, space=space, folds={"mode": "time_blocks", "n_splits": 2})
    assert "Warning: idle never changed the output" in " ".join(blindtune.run(run).answer())


def test_settings_behind_a_switch_are_not_said_never_to_matter(tmp_path):
    space = {name: {"type": "float", "low": 0, "high": 1} for name in "xy"} | {"on": {"type": "bool"}}
    run = pipeline(tmp_path, "report(m=2 if settings['on'] else x)", space=space, base={"x": 0.5, "on": False})
    answer = " ".join(blindtune.run(run).answer())
    assert "x, y made no difference" in answer and "never changed" not in answer


@pytest.mark.parametrize(("base", "is_said"), [({}, True), ({"on": True}, False)])
def test_an_unset_switch_is_named_where_it_changes_the_complexity_of_trial_0(tmp_path, base, is_said):
    space = {"on": {"type": "bool"}, "x": {"type": "float", "low": 0, "high": 1, "depends_on": "on"}}
    objective = {"weights": {"m": 1.0, "parameter_complexity_penalty": -0.25}}
    run_file = pipeline(tmp_path, "report(m=1)", space=space, objective=objective, base=base)
    assert any("leave on unset" in note for note in plan(run_file).record.notes) == is_said


def test_pareto_takes_directions_from_the_weights(tmp_path):
    objective = {"weights": {"gain": 1.0, "cost": -0.5}}
    run = pipeline(tmp_path, "report(gain=min(x, 0.5), cost=x)", objective=objective, sampler="grid")
    out = blindtune.run(run).path
    members = json.loads(cli("pareto", out, "--json").stdout)
    assert [member["params"]["x"] for member in members] == [0.5, 0]
    assert [row["pareto"] for row in read_csv(out / "trials.csv")] == ["true", "true", "false"]
    assert len(cli("pareto", out, "--metrics", "gain").stdout.splitlines()) == 3
    cli("pareto", out, "--trial", 1, "--overrides", tmp_path / "one.toml")
    assert (tmp_path / "one.toml").read_text() == "x = 0.0\n"


def test_extending_gives_a_new_longer_run_and_repeats_nothing(tmp_path):
    body = "open('calls', 'a').write('.'); report(m=x)"
    run = pipeline(tmp_path, body, sampler="optuna_tpe", search={"sobol_trials": 3}, pipeline={"probe": False})
    out = blindtune.run(run).path
    blindtune.resume(out, n_trials=9)
    blindtune.run(run)
    assert len((tmp_path / "calls").read_text()) == 9
    assert blindtune.compare(out, blindtune.run(run, tmp_path / "whole", n_trials=9).path) is None


@pytest.mark.parametrize("name", ["program.py", "data.csv", "base_config.toml"])
def test_resume_names_a_changed_file_and_follows_a_move(tmp_path, name):
    blindtune.run(pipeline(tmp_path / "a", "report(m=x)", n_trials=1))
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert len(blindtune.resume(tmp_path / "b/out", n_trials=2).trials) == 2
    with (tmp_path / "b" / name).open("a") as file:
        file.write("\n")
    with pytest.raises(InputError, match=f"{name} changed"):
        blindtune.resume(tmp_path / "b/out")


def test_only_new_runs_need_the_libraries_that_the_study_began_with(tmp_path, monkeypatch):
    run = pipeline(tmp_path, "report(m=x)", n_trials=2)
    out = blindtune.run(run).path
    monkeypatch.setattr("blindtune.api.fingerprint.version", lambda name: "99")
    (out / "report.md").unlink()
    assert blindtune.run(run).summary == blindtune.resume(out).summary == read_json(out / "summary.json")
    assert (out / "report.md").exists()
    with pytest.raises(InputError, match=r"version of numpy was .* and is now 99"):
        blindtune.resume(out, n_trials=3)


@pytest.mark.parametrize("used", "xy")
def test_importances_follow_the_scores_and_a_swept_study_has_none(tmp_path, used):
    space = {name: {"type": "float", "low": 0, "high": 1} for name in "xy"}
    body, base = f"report(m=settings['{used}'])", {"x": 0.5, "y": 0.5}
    record = blindtune.run(pipeline(tmp_path, body, space=space, base=base, n_trials=24, sampler="sobol")).record
    assert importances(record)[used] > 0.7 and (tmp_path / "out/figure_importances.png").exists()
    record.trials[-1] = replace(record.trials[-1], stage="sweep")
    assert importances(record) == {}
