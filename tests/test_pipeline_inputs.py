"""What a pipeline reads and writes: the files that guard a resume, its outputs, and the forms of a run file."""

import json
import re
import shutil
from pathlib import Path

import pytest
import tomli_w
from helpers import pipeline, read_csv, read_json

import blindtune
from blindtune.api.running import plan
from blindtune.errors import InputError, StudyFailed

pytestmark = pytest.mark.usefixtures("inline", "no_figures")
PRINTS = "echo '{\"m\": 1}'\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def one_trial(folder, **own):
    return blindtune.run(pipeline(folder, "report(m=1)", pipeline=own, n_trials=1)).path


@pytest.mark.parametrize("place", ["study/set", "elsewhere/set"])
def test_a_file_that_joins_or_leaves_the_data_folder_is_named(tmp_path, place):
    data = tmp_path / place
    write(data, {"a/x.txt": "1", "b/x.txt": "2"})
    out = one_trial(tmp_path / "study", data=str(data))
    for name, text, words in [("c/x.txt", "2", "was added"), ("a/x.txt", "2", "changed")]:
        write(data, {name: text})
        with pytest.raises(InputError, match=f"set/{name} {words}"):
            blindtune.resume(out)
    shutil.rmtree(data / "c")
    (data / "a/x.txt").unlink()
    with pytest.raises(InputError, match=r"set/a/x\.txt was removed"):
        blindtune.resume(out)
    write(data, {"a/x.txt": "1"})
    assert len(blindtune.resume(out, n_trials=2).trials) == 2


@pytest.mark.parametrize("edited", "ab")
def test_two_named_files_may_share_a_name(tmp_path, edited):
    write(tmp_path, {"a/job.sh": PRINTS, "b/job.sh": PRINTS})
    out = one_trial(tmp_path / "study", command=["sh", str(tmp_path / "a/job.sh"), str(tmp_path / "b/job.sh")])
    write(tmp_path, {f"{edited}/job.sh": PRINTS * 2})
    with pytest.raises(InputError, match=f"{edited}/job.sh changed"):
        blindtune.resume(out)


@pytest.mark.parametrize(
    "own",
    [
        {"command": ["sh", "-c", "X=1 sh 'my tools/job.sh' {param.x}|cat"]},
        {"command": ["bash", "-ec", "cd 'my tools' && . ./job.sh"]},
        {"command": ["sh", "outer.sh"]},
        {"command": ["sh", "-c", "sh my*/job.sh"], "inputs": ["my tools"]},
    ],
)
def test_an_edit_of_a_script_behind_the_command_is_named(tmp_path, own):
    write(tmp_path, {"my tools/job.sh": PRINTS, "outer.sh": '# it\'s a wrapper\nD=.; sh "$D/my tools/job.sh"'})
    out = one_trial(tmp_path, **own)
    write(tmp_path, {"my tools/job.sh": PRINTS * 2})
    with pytest.raises(InputError, match=r"my tools/job\.sh changed"):
        blindtune.resume(out)


def test_logs_that_a_script_writes_do_not_stop_a_resume(tmp_path):
    out = one_trial(tmp_path, command=["sh", "-c", "echo . >>calls 2> errors; echo . | tee -a log; " + PRINTS])
    assert [len(blindtune.resume(out, n_trials=total).trials) for total in (2, 3)] == [2, 3]


def test_a_record_of_format_1_knew_fewer_files_by_shorter_names(tmp_path):
    write(tmp_path, {"set/a/x.txt": "1", "set/b/x.txt": "2", "study/job.sh": PRINTS})
    own = {"command": ["sh", "-c", "sh job.sh"], "data": str(tmp_path / "set")}
    run = pipeline(tmp_path / "study", "", pipeline=own)
    now = plan(run).target.inputs
    then = {"file base_config.toml": now["input base_config.toml"], "file x.txt": now["input set/b/x.txt"]}

    def changes():
        return " ".join(plan(run).target.context.program.inputs.changes(then))

    assert changes() == ""
    write(tmp_path, {"set/b/x.txt": "3", "set/y.txt": ""})
    assert "x.txt changed" in changes() and "y.txt was added" in changes()


def test_values_that_are_no_numbers_are_recorded_where_the_objective_does_not_use_them(tmp_path):
    body = "report(m=x, status='=ok', gap=None, fit=float('nan'), top=float('inf'), sizes=[1, 2])"
    run = pipeline(tmp_path, body, n_trials=1, folds={"mode": "repeats", "n_splits": 2})
    out = blindtune.run(run).path
    expected = {"status": "=ok", "gap": "null", "fit": "NaN", "top": "Infinity", "sizes": "[1, 2]"}
    best = read_json(out / "best_trial.json")
    assert best["extra_metrics"] == best["fold_summaries"][1]["extra"] == expected
    assert read_csv(out / "trials.csv")[0]["extra.fit"] == "NaN"
    with pytest.raises(StudyFailed, match="metric fit is NaN"):
        blindtune.run(run, tmp_path / "used", settings={"objective.constraints.max_full_fit": 1})


@pytest.mark.parametrize(
    ("body", "score"),
    [
        ("print('{\"m\": 1}'); print('done'); print('{\"m\": 2}', end='\\r\\n\\n')", 2),
        ("report(m=3); print('{\"m\": 2}')", 3),
        ("print('{\"m\": 1}'); print('crashed')", None),
        ("print(2)", None),
    ],
)
def test_the_last_line_of_stdout_stands_in_for_a_metrics_file(tmp_path, body, score):
    run = pipeline(tmp_path, body, n_trials=1)
    if score is None:
        with pytest.raises(StudyFailed, match=r"missing output.*last line of stdout"):
            blindtune.run(run)
    else:
        assert blindtune.run(run).winner.score == score


def test_the_one_file_example_runs_and_resumes_without_its_file(tmp_path):
    page = (Path(__file__).parents[1] / "docs/pipeline.md").read_text()
    script, run, *_ = re.findall(r"^```\w+\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    write(tmp_path, {"score.sh": script, "tune.toml": run})
    study = blindtune.run(tmp_path / "tune.toml", settings={"parameters.threshold.high": 5})
    assert study.trials[0].params == {"threshold": 1.0} and study.summary["verdict"] == "better"
    assert abs(study.winner.params["threshold"] - 3) < 0.6
    assert max(trial.params["threshold"] for trial in study.trials) <= 5
    (tmp_path / "tune.toml").unlink()
    longer = blindtune.resume(study.path, max_runs=130).trials
    assert (
        [t.params for t in longer[: len(study.trials)]]
        == [t.params for t in study.trials]
        != [t.params for t in longer]
    )


@pytest.mark.parametrize(("mode", "metric"), [("cluster", "coverage"), ("embedding", "trustworthiness")])
def test_the_parts_may_stand_in_the_run_file_of_any_mode(tmp_path, mode, metric):
    content = {
        "data": {"example": "iris"},
        "optimize": {"execution_mode": mode},
        "parameters": {"n_neighbors": {"type": "int", "low": 5, "high": 9}},
        "objective": {"weights": {metric: 1.0}},
        "folds": {"n_splits": 4},
    }
    write(tmp_path, {"run.toml": tomli_w.dumps(content)})
    checked = plan(tmp_path / "run.toml", settings={"folds.n_splits": 5})
    assert checked.target.space.parameters["n_neighbors"].high == 9
    assert (checked.target.objective.weights, checked.config.folds.n_splits) == ({metric: 1.0}, 5)


def test_a_key_of_the_run_file_beats_the_same_in_a_parts_file(tmp_path):
    run = pipeline(tmp_path, "", space={"a.b": {"type": "int", "low": 1, "high": 9}})
    own = plan(run, settings={"parameters.a.b.high": 4}).target.space.parameters
    assert [(name, parameter.low, parameter.high) for name, parameter in own.items()] == [("a.b", 1, 4)]
    with pytest.raises(InputError, match=r"\[objective\]: wieghts: unknown key"):
        plan(run, settings={"objective.wieghts.m": 1})
    with pytest.raises(InputError, match=r"pipeline\.defaults\.a\.c: .*Did you mean 'a.b'"):
        plan(run, settings={"pipeline.defaults.a.c": 1})


def test_a_json_table_is_not_taken_for_a_run_file(tmp_path):
    for content in ([{"x": 1}], {"x": [1, 2]}):
        write(tmp_path, {"table.json": json.dumps(content)})
        with pytest.raises(InputError, match="save it as CSV"):
            plan(tmp_path / "table.json")
