import json
import re
import subprocess
import sys

import pytest
from helpers import SMALL, blobs, cli, pipeline, read_csv, sets

import blindtune


def test_help_loads_no_numeric_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "blindtune", "run", "--help"], capture_output=True, text=True
    )
    assert "Examples:" in done.stdout and " typer" in done.stderr
    assert not re.search(r"\| +(numpy|pandas|pyarrow|optuna|scipy)$", done.stderr, re.MULTILINE)
    assert cli("--version").stdout == f"blindtune {blindtune.__version__}\n"


@pytest.mark.slow
def test_a_table_to_groups_with_one_command(tmp_path):
    frame, classes = blobs(90)
    frame.rename(columns={"x0": "[red]\x1b[2J"}).assign(kind=classes).to_csv(tmp_path / "my table.csv", index=False)
    done = cli("run", "my table.csv", "--label", "kind", *sets(SMALL), cwd=tmp_path)
    assert done.stdout.startswith("Found 3 groups") and "Warning" not in done.stderr
    assert "Using 90 of 90 rows and 4 columns: [red]\\x1b[2J, x1" in done.stderr
    out = tmp_path / "results/my table"
    assert len(read_csv(out / "labels.csv")) == 90
    report, page = (out / "report.md").read_text(), (out / "report.html").read_text()
    figures = re.findall(r"\]\((figure_\w+\.png)\)", report)
    assert len(figures) == 10 == page.count('src="data:image/svg+xml') == page.count("src=")
    assert all((out / name).read_bytes().startswith(b"\x89PNG") for name in figures)
    assert not any(
        str(tmp_path) in path.read_text() for path in out.iterdir() if path.suffix in (".md", ".json", ".csv")
    )


def test_run_continues_refuses_or_moves_aside(tmp_path):
    run, out = pipeline(tmp_path, "report(m=x)", n_trials=1), tmp_path / "out"
    cli("run", "--config", run)
    assert "already finished" in cli("run", run).stderr
    assert "optimize.seed was 12345 and is now 1" in cli("run", run, "--seed", 1, expect=2).stderr
    cli("run", run, "--seed", 1, "--fresh")
    assert [
        blindtune.open_study(path).record.settings["optimize"]["seed"] for path in (tmp_path / "out.old1", out)
    ] == [12345, 1]
    before = sorted(tmp_path.iterdir())
    assert "holds files but no study" in cli("run", run, "--out", tmp_path, "--fresh", expect=2).stderr
    assert sorted(tmp_path.iterdir()) == before


def test_report_prints_json_and_exports_to_optuna(tmp_path, inline, no_figures):
    import optuna

    study = blindtune.run(pipeline(tmp_path, "report(m=x) if x < 0.8 else None"))
    assert json.loads(cli("report", study.path, "--json", "--optuna", tmp_path / "s.db").stdout) == study.summary
    exported = optuna.load_study(study_name="run", storage=f"sqlite:///{tmp_path / 's.db'}")
    assert (len(exported.trials), exported.best_params) == (6, study.winner.params)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "gone.csv"], "gone.csv does not exist"),
        (["run", "gone.csv", "--max-time", "soon"], "expected a duration"),
        (["resume", "."], "holds no readable study"),
        (["init", "clustr"], "Did you mean 'cluster'"),
    ],
)
def test_bad_usage_exits_2_with_one_message(tmp_path, arguments, message):
    done = cli(*arguments, expect=2, cwd=tmp_path)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1 and not list(tmp_path.iterdir())
