"""Workers, the programs that they start, locks, and memory."""

import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest
from helpers import cli, pipeline, read_csv, start, wait_for

from blindtune.cli import progress
from blindtune.workers.lifeline import Tethered
from blindtune.workers.local import LocalWorkers
from blindtune.workers.template import Supplies, Template

SLEEPER = "sh -c 'echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600'"
ESCAPES = [
    f"timeout 900 {SLEEPER}; true",
    f"exec setsid {SLEEPER}",
    f"setsid -f {SLEEPER}; sleep 600",
    f"exec env -i PATH=$PATH setsid -w timeout 900 {SLEEPER}",
]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def sleeper(folder):
    wait_for((folder / "pid").exists)
    return int((folder / "pid").read_text())


def launch(prelude, *arguments):
    """The command line, after some lines that stand in for another kind of machine."""
    program = f"{prelude}\nfrom blindtune.cli import main\nmain()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("script", ESCAPES)
def test_a_program_that_leaves_its_group_is_ended(tmp_path, script):
    with Tethered(["sh", "-c", script], cwd=tmp_path):
        pid = sleeper(tmp_path)
    wait_for(lambda: is_gone(pid))


def test_it_is_ended_at_its_timeout(tmp_path):
    script = f"if [ -e pid ]; then while [ -e /proc/$(cat pid)/cwd ]; do sleep 0.05; done; exit 3; fi; {ESCAPES[0]}"
    (tmp_path / "escape.sh").write_text(script)
    cli("run", pipeline(tmp_path, "", pipeline={"command": ["sh", "escape.sh"], "timeout_s": 3}, n_trials=2), expect=1)
    first, second = (row["error"] for row in read_csv(tmp_path / "out/trials.csv"))
    assert "timed out" in first and "exit code 3" in second


@pytest.mark.parametrize("victim", ["parent", "worker"])
def test_it_is_ended_when_a_process_above_it_is_killed(tmp_path, victim):
    (tmp_path / "escape.sh").write_text(f"echo $PPID > worker; {ESCAPES[2]}")
    study = start("run", pipeline(tmp_path, "", pipeline={"command": ["sh", "escape.sh"]}))
    pid = sleeper(tmp_path)
    os.kill(study.pid if victim == "parent" else int((tmp_path / "worker").read_text()), signal.SIGKILL)
    wait_for(lambda: is_gone(pid))
    study.kill()
    study.communicate()


class Preloaded:
    loader = None

    @classmethod
    def preload(cls):
        cls.loader = os.getpid()


def whereabouts(context):
    return os.getpid(), Preloaded.loader, context, os.environ.get("OMP_NUM_THREADS")


def test_workers_share_one_import_and_outlast_the_death_of_any_of_their_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    template = Template()
    template.start(f"{__name__}:Preloaded")
    workers = LocalWorkers(template, Supplies("data", {}), 2, tmp_path / "log")
    try:
        first, loader, *given = workers.submit(whereabouts).result(120)
        assert given == ["data", "7"] and loader not in (None, first, os.getpid())
        os.kill(first, signal.SIGKILL)
        second, same, *_ = workers.submit(whereabouts).result(120)
        assert second != first and same == loader
        for pid in (loader, second):
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda pid=pid: is_gone(pid))
        third, other, *_ = workers.submit(whereabouts).result(120)
        assert other != loader
    finally:
        workers.close()
    wait_for(lambda: is_gone(third))


def test_a_script_needs_no_main_guard(tmp_path):
    run = pipeline(tmp_path, "report(m=x)", n_trials=1)
    (tmp_path / "script.py").write_text(f"import blindtune\nprint('once')\nblindtune.run({str(run)!r}, jobs=2)")
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True, timeout=300) == "once\n"


def no_flock(error, host, lease=20):
    return f"""
import errno, fcntl, socket
from blindtune.store import locks
def flock(*_): raise OSError(errno.{error}, "no flock")
fcntl.flock, socket.gethostname, locks.LEASE_SECONDS = flock, lambda: {host!r}, {lease}
"""


HOLDS = """
    pathlib.Path("started").touch()
    while os.path.exists("hold"):
        time.sleep(0.05)
    report(m=x)
"""


@pytest.mark.parametrize("error", ["ENOSYS", "ENOLCK"])
@pytest.mark.slow
def test_without_flock_two_runs_exclude_each_other_and_a_killed_one_does_not(tmp_path, error):
    """A second run is turned away under the usual lease. The lease that has to run out is a short one."""
    (tmp_path / "hold").touch()
    run, lease = pipeline(tmp_path, HOLDS, n_trials=1), 20 if error == "ENOSYS" else 2
    first = launch(no_flock(error, "one", lease), "run", run)
    wait_for((tmp_path / "started").exists)
    if error == "ENOSYS":
        second = launch(no_flock(error, "two", lease), "run", run)
        assert "in use" in second.communicate(timeout=120)[1] and second.returncode == 75
    first.kill()
    first.communicate()
    (tmp_path / "hold").unlink()
    after = launch(no_flock(error, "one" if error == "ENOSYS" else "two", lease), "run", run)
    assert after.wait(120) == 0, after.stderr.read()


def test_memory_running_out_is_one_message(tmp_path):
    import numpy as np

    np.save(tmp_path / "table.npy", np.zeros((400_000, 50), np.float32))
    limit = """
import psutil, resource, blindtune.api.running, blindtune.modes.cluster.target
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 60_000_000,) * 2)
"""
    study = launch(limit, "run", tmp_path / "table.npy", "--out", tmp_path / "out")
    said = study.communicate(timeout=120)[1]
    assert study.returncode == 2 and "memory" in said and "Traceback" not in said, said


def test_a_log_hears_of_a_study_that_has_nothing_new_to_say(monkeypatch):
    heard = threading.Event()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(progress, "say", lambda line: "reading" in line and heard.set())
    with progress.shown_progress():
        assert heard.wait(120)
