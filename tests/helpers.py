import csv
import json
import runpy
import subprocess
import sys
import textwrap
import time
from unittest import mock

import numpy as np
import pandas as pd
import tomli_w

COMMAND = [sys.executable, "-m", "blindtune"]
SMALL = {
    "optimize.n_trials": 3,
    "cluster.search_epochs": 30,
    "cluster.sweep_maps": 1,
    "cluster.rescore_top": 1,
    "cluster.refits": 3,
}


def cli(*arguments, expect=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done


def start(*arguments, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def sets(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_json(path):
    return json.loads(path.read_text())


def reproduce(done, frame, folder):
    """The groups that the study's reproduce.py gives this table. It runs here, to spare the import of UMAP."""
    frame.to_csv(folder / "again.csv", index=False)
    script = str(done.path / "reproduce.py")
    with mock.patch("sys.argv", [script, str(folder / "again.csv"), str(folder / "out.csv"), "--seed", "1"]):
        runpy.run_path(script, run_name="__main__")
    return pd.read_csv(folder / "out.csv")["cluster"]


def blobs(rows=150, groups=3, columns=4, apart=12, seed=0):
    rng = np.random.default_rng(seed)
    classes = np.arange(rows) % groups
    matrix = rng.normal(size=(rows, columns)) + apart * np.eye(groups, columns)[classes]
    return pd.DataFrame(matrix.round(4)).add_prefix("x"), classes


def pipeline(
    folder, body, *, space=None, objective=None, folds=None, pipeline=None, search=None, base=None, **optimize
):
    """A study of a Python program. `body` sees `x`, `settings`, `data` and `out`, and calls `report`."""
    folder.mkdir(exist_ok=True)
    header = """
        import json, os, pathlib, sys, time, tomllib
        settings = tomllib.loads(pathlib.Path(sys.argv[1]).read_text())
        out, data, x = pathlib.Path(sys.argv[2]), pathlib.Path(sys.argv[3]), settings.get("x")
        def report(**metrics):
            (out / "metrics.json").write_text(json.dumps(metrics))
    """
    (folder / "program.py").write_text(textwrap.dedent(header) + textwrap.dedent(body))
    if not (folder / "data.csv").exists():
        (folder / "data.csv").write_text("mjd,sys\n" + "".join(f"{day},{'abc'[day % 3]}\n" for day in range(12)))
    command = ["{python}", "-S", "program.py", "{config}", "{out_dir}", "{data}"]
    parts = {
        "base_config": {"x": 0.5} if base is None else base,
        "search_space": {"parameters": space or {"x": {"type": "float", "low": 0, "high": 1}}},
        "objective": objective or {"weights": {"m": 1.0}},
        "folds": {"folds": folds or {"mode": "none"}},
    }
    parts["run"] = {
        "optimize": {f"{name}_path": f"{name}.toml" for name in parts} | {"n_trials": 6, "out_dir": "out"} | optimize,
        "pipeline": {"command": command, "data": "data.csv"} | (pipeline or {}),
        "search": search or {},
    }
    for name, content in parts.items():
        (folder / f"{name}.toml").write_text(tomli_w.dumps(content))
    return folder / "run.toml"
