"""`blindtune.tune`, with real worker processes unless a test says otherwise."""

import functools
import subprocess
import sys
import threading

import numpy as np
import pytest
from helpers import cli, read_csv, wait_for

import blindtune
from blindtune.callables import function_digests
from blindtune.errors import InputError

pytestmark = pytest.mark.usefixtures("no_figures")
SPACE = {"x": (0.0, 6.0), "kind": ["a", "b", None]}


def noisy_loss(centre, log=None):
    def loss(x=0.5, kind="a", *, seed):
        if log:
            with log.open("a") as file:
                file.write(".")
        if x > 5:
            raise ValueError("too far")
        return np.float32(
            (x - centre) ** 2 + (kind is not None) + np.random.default_rng([seed, int(1e6 * x)]).normal() / 4
        )

    return loss


def test_a_closure_is_tuned_within_its_budget_to_the_same_bytes_under_any_jobs(tmp_path):
    calls = tmp_path / "calls"
    tune = functools.partial(blindtune.tune, space=SPACE, maximize=False, max_runs=50)
    study = tune(noisy_loss(3, calls), jobs=3, out=tmp_path / "many")
    assert len(calls.read_text()) == study.summary["n_runs"] <= 50
    assert study.trials[0].params == {"x": 0.5, "kind": "a"} and study.summary["verdict"] == "better"
    assert study.winner.params["x"] == pytest.approx(3, abs=0.5) and study.winner.params["kind"] is None
    assert blindtune.compare(study.path, tune(noisy_loss(3), out=tmp_path / "one").path) is None

    failed = next(row for row in read_csv(study.path / "trials.csv") if row["status"] == "failed")
    reason, log = failed["error"].split("; see ")
    assert reason == "ValueError: too far" and "in loss" in (study.path / log).read_text()

    assert "keeps its limits" in cli("resume", study.path, "--max-runs", 55).stderr
    assert len(blindtune.resume(study.path, max_runs=90).trials) > len(study.trials)
    assert 70 < len(calls.read_text()) <= 90
    with pytest.raises(InputError, match="centre, which loss uses, changed"):
        tune(noisy_loss(4, calls), out=study.path)


@pytest.mark.slow
def test_a_killed_script_goes_on_where_it_was(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, random, sys, time, blindtune\n"
        "def gain(x):\n"
        "    open('calls', 'a').write('.')\n"
        "    while os.path.exists('hold') and os.path.getsize('calls') > 18: time.sleep(0.05)\n"
        "    return {'gain': random.gauss(-abs(x - 2), 0.1 * x)}\n"
        "blindtune.tune(gain, {'x': (0.0, 9.0)}, max_runs=30, out=sys.argv[1])\n"
    )
    (tmp_path / "hold").touch()
    with subprocess.Popen([sys.executable, "script.py", "killed"], cwd=tmp_path) as script:
        wait_for(lambda: (tmp_path / "calls").exists() and len((tmp_path / "calls").read_text()) > 18)
        script.kill()
    (tmp_path / "hold").unlink()
    subprocess.run([sys.executable, "script.py", "killed"], cwd=tmp_path, check=True)
    assert len((tmp_path / "calls").read_text()) <= 30 + 4, "only the few runs in flight are lost"
    subprocess.run([sys.executable, "script.py", "calm"], cwd=tmp_path, check=True)
    assert blindtune.compare(tmp_path / "killed", tmp_path / "calm") is None


def test_several_metrics_give_a_sorted_front_with_errors(tmp_path, inline):
    def fit(size, waste, seed):
        luck = np.random.default_rng([seed, int(1e6 * size)]).normal(size=2) / 50
        return {"accuracy": size**0.5 - waste**2 + luck[0], "seconds": size + luck[1], "note": [1]}

    space, goals = {"size": (0.0, 1.0), "waste": (-1.0, 2.0)}, {"accuracy": True, "seconds": False}
    with pytest.raises(InputError, match="returns accuracy, seconds, note"):
        blindtune.tune(fit, space, out=tmp_path)
    study = blindtune.tune(fit, space, maximize=goals, max_runs=60, out=tmp_path)
    sizes = [trial.params["size"] for trial in study.front() if abs(trial.params["waste"]) < 0.25]
    assert len(sizes) > 10 and np.ptp(sizes) > 0.8 and "trade-offs" in study.answer()[0]
    rows = [line.split() for line in cli("pareto", tmp_path, "--sort", "seconds").stdout.splitlines()[1:]]
    assert sorted(rows, key=lambda row: float(row[5])) == rows and {row[3] for row in rows} == {"±"}


def test_a_function_without_noise_wins_by_its_scores_and_is_not_called_proven(tmp_path, inline, monkeypatch):
    monkeypatch.chdir(tmp_path)
    space = {"n": (1, 9), "on": {"type": "bool"}, "extra": {"type": "int", "low": 1, "high": 2, "depends_on": "on"}}
    study = blindtune.tune(lambda n, on, extra: n % 7 + on * extra, space, max_runs=60)
    assert study.winner.params == {"n": 6, "on": True, "extra": 2} and study.summary["verdict"] == "unclear"
    assert "same score under every seed" in study.answer()[1] and study.path.parent.name == "results"
    assert blindtune.tune(lambda n, on, extra: -n, space, max_runs=8).path != study.path


@pytest.mark.parametrize(
    ("function", "space", "message"),
    [
        (lambda rate: 0, {"rat": (0, 1)}, "Did you mean 'rate'"),
        (lambda rate, data: 0, {"rate": (0, 1)}, "needs data"),
        (lambda rate: 0, {"rate": 3}, "Give a pair"),
        (lambda rate: 0, {"rate": [min, max]}, "cannot be a setting"),
        (lambda seed: 0, {"seed": (0, 9)}, "run's own seed"),
        (functools.partial(lambda rate, lock: 0, lock=threading.Lock()), {"rate": (0, 1)}, "cannot be sent"),
    ],
)
def test_a_mistake_is_named_before_any_run(tmp_path, inline, function, space, message):
    with pytest.raises(InputError, match=message):
        blindtune.tune(function, space, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


CELL = """
import numpy as np
DATA, NAMES = np.arange(3), {"a", "b", "c"}
class Model:
    def fit(self): return 1
def helper(x): return 2 * x if x else helper(1)
def loss(x, scale=1): return sum(helper(x) * row for row in DATA) + Model().fit() + len(NAMES) + 7
"""


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("import numpy", "# a comment\n\nunused = 1\nimport numpy", True),
        ("+ 7", "+ 8", False),
        ("scale=1", "scale=2", False),
        ("2 * x", "3 * x", False),
        ("arange(3)", "arange(4)", False),
        ("return 1", "return 2", False),
    ],
)
def test_a_change_of_code_or_data_shows_and_a_change_of_place_does_not(old, new, is_same):
    def digests(source, cell):
        exec(compile(source, cell, "exec"), names := {"__name__": "__main__"})
        return function_digests(names["loss"])

    assert (digests(CELL, "cell 1") == digests(CELL.replace(old, new), "cell 2")) is is_same
