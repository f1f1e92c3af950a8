"""Real processes, real signals and real kills."""

import os
import resource
import signal
import subprocess
import sys

import pytest
import soak
from helpers import SMALL, cli, pipeline, read_csv, read_json, sets, start, wait_for

import blindtune

HANGS = """
    open("calls", "a").write(".")
    while x > 0.9 and os.path.exists("hang"):
        pathlib.Path("hanging").touch()
        time.sleep(0.05)
    report(m=x)
"""


@pytest.fixture
def hanging(tmp_path):
    """A study whose third and last trial waits while a file is there."""
    (tmp_path / "hang").touch()
    process = start("run", pipeline(tmp_path, HANGS, sampler="grid"), env=os.environ | {"SOAK_MARK": str(tmp_path)})
    wait_for((tmp_path / "hanging").exists)
    yield process
    process.kill()
    process.communicate()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_signal_leaves_a_partial_study_and_no_process(tmp_path, hanging, number):
    out = tmp_path / "out"
    wait_for(lambda: read_json(out / "summary.json")["n_trials"] == 2)
    hanging.send_signal(number)
    assert hanging.wait(60) == (-number if number == signal.SIGKILL else 128 + number)
    soak.wait_until_gone(str(tmp_path), 60)
    assert read_json(out / "summary.json")["status"] == "partial" and len(read_csv(out / "trials.csv")) == 2
    (tmp_path / "hang").unlink()
    cli("resume", out)
    assert len((tmp_path / "calls").read_text()) == 4


def test_a_second_run_exits_75_and_report_works_beside_the_first(tmp_path, hanging):
    assert "in use" in cli("run", tmp_path / "run.toml", expect=75).stderr
    assert "Partial result" in cli("report", tmp_path / "out").stdout
    (tmp_path / "hang").unlink()
    assert hanging.wait(120) == 0 and read_json(tmp_path / "out/summary.json")["status"] == "complete"


def test_max_time_exits_75(tmp_path):
    cli("run", pipeline(tmp_path, "time.sleep(600)"), "--max-time", "2s", expect=75)
    assert read_json(tmp_path / "out/summary.json")["stop_reason"] == "max_time"


def test_a_killed_worker_is_retried_and_then_fails_its_trial(tmp_path):
    body = "open(f'calls{x}', 'a').write('.'); os.kill(os.getppid(), 9) if x == 0 else report(m=x)"
    cli("run", pipeline(tmp_path, body, sampler="grid"))
    rows = read_csv(tmp_path / "out/trials.csv")
    assert [row["status"] for row in rows] == ["ok", "failed", "ok"] and "memory" in rows[1]["error"]
    assert (tmp_path / "calls0.0").read_text() == "..."


@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_and_resume_finishes(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    run = pipeline(tmp_path, "report(m=x)", n_trials=40)
    assert "Free some disk space" in cli("run", run, expect=75, preexec_fn=limit_files).stderr
    cli("resume", tmp_path / "out")
    cli("compare", tmp_path / "out", blindtune.run(run, tmp_path / "calm").path)


def test_cut_and_empty_state_files_cost_only_their_own_work(tmp_path, inline, no_figures):
    run = pipeline(tmp_path, HANGS, sampler="random", pipeline={"probe": False})
    out, calm = blindtune.run(run).path, blindtune.run(run, tmp_path / "calm", n_trials=7).path
    cut, empty, *_ = (out / "_state/fits").iterdir()
    for path, size in ((cut, 100), (empty, 0), (out / "_state/study.json", 50), (out / "trials.csv", 0)):
        os.truncate(path, size)
    assert blindtune.open_study(out).winner
    blindtune.resume(out, n_trials=7)
    assert blindtune.compare(out, calm) is None and len((tmp_path / "calls").read_text()) == 7 + 7 + 2


@pytest.mark.parametrize(
    "mode", ["cluster", "pipeline", *(pytest.param(mode, marks=pytest.mark.slow) for mode in ("embedding", "workflow"))]
)
def test_one_job_two_jobs_and_kills_give_the_same_bytes(tmp_path, mode):
    options = {
        "cluster": sets(
            SMALL
            | {
                "data.example": "iris",
                "cluster.copies": 1,
                "optimize.n_trials": 6,
                "search.sobol_trials": 2,
                "search.prune_from": 4,
            }
        ),
        "embedding": ["--trials", "6", *soak.MODES["embedding"]],
    }.get(mode, ["--trials", "5"])
    assert soak.soak(mode, 2, 0, tmp_path, options).total() >= 2


def test_numba_gets_a_writable_cache_when_install_and_home_are_closed(tmp_path, monkeypatch):
    from blindtune.models import compiled

    # Nothing is read-only to root, but nobody can make a folder below a file.
    (tmp_path / "file").touch()
    monkeypatch.setattr(compiled, "_umap_folder", lambda: tmp_path / "file/umap")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path / "file/home"))
    for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    folder = compiled.cache_folder.__wrapped__()
    assert folder.parent == tmp_path and folder.is_dir()


@pytest.mark.parametrize("name", ["NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"])
@pytest.mark.slow
def test_another_target_of_numba_counts_as_not_compiled(tmp_path, name):
    marked = "from blindtune.models import compiled as c; c._marker(*c._warm_up(100, {})).touch()"
    asked = "from blindtune.models import compiled as c; print(c.is_compiled(100, {}))"

    def said(program, **changes):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | changes
        return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip()

    assert (said(marked), said(asked), said(asked, **{name: "other"})) == ("", "True", "False")


@pytest.mark.slow
def test_the_helper_in_compiling_runs_with_this_umap():
    # A study ignores its failure, which would only make every first run slower.
    command = [sys.executable, "-m", "blindtune.models.warm_up", "1500", "{}", "helper"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_default_jobs_follow_cpu_affinity(tmp_path):
    (tmp_path / "run.toml").write_text('[data]\nexample = "iris"')
    one_core = {min(os.sched_getaffinity(0))}
    plan = cli("run", tmp_path / "run.toml", "--dry-run", preexec_fn=lambda: os.sched_setaffinity(0, one_core)).stdout
    assert "jobs: 1\n" in plan and "Fits: up to" in plan and not (tmp_path / "results").exists()


@pytest.mark.parametrize("library", ["pass", "raise ImportError from None"], ids=["swallowed", "disguised"])
def test_a_signal_ends_the_command_whatever_a_library_makes_of_it(library):
    program = f"""
import signal, time, blindtune.cli.commands

def app(prog_name):
    try:
        signal.raise_signal(signal.SIGTERM)
    except BaseException:
        {library}
    time.sleep(20)

blindtune.cli.commands.app = app
blindtune.cli.main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 143 and "Traceback" not in done.stderr
