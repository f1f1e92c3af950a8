"""Stands in for `sbatch`, `scontrol requeue` and `scancel`, as Slurm's manual pages describe them.

A job's output file is emptied at each start unless it asks for `--open-mode=append`. A requeued job is ended and starts
again under the same id. Jobs are files under `$JOBS`: N.pid while one runs, N.starts, and N.done.
"""

import argparse
import itertools
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

MOST_STARTS = 5


def install(folder):
    """Gives the environment in which the commands are found."""
    for name in ("bin", "jobs"):
        (folder / name).mkdir()
    programs = {name: [__file__, name] for name in ("sbatch", "scontrol", "scancel")} | {
        "blindtune": ["-m", "blindtune"]
    }
    for name, arguments in programs.items():
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, *arguments])} "$@"')
        (folder / "bin" / name).chmod(0o755)
    return os.environ | {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "JOBS": str(folder / "jobs")}


def file(job, kind):
    return Path(os.environ["JOBS"], f"{job}.{kind}")


def directives(script):
    """Those before the first line that is not a comment."""
    head = itertools.takewhile(lambda line: line[:1] in "#", script.splitlines())
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for option in ("-J", "-n", "--mem", "--cpus-per-task"):
        parser.add_argument(option)
    parser.add_argument("-t", "--time")
    parser.add_argument("--requeue", action="store_true")
    parser.add_argument("--open-mode", choices=["append", "truncate"])
    return parser.parse_args([word for line in head if line.startswith("#SBATCH") for word in line.split()[1:]])


def sbatch(path):
    script = Path(path).read_text()
    options, job = directives(script), next(n for n in itertools.count(1) if not file(n, "sh").exists())
    file(job, "sh").write_text(script)
    file(job, "sh").chmod(0o755)
    print(f"Submitted batch job {job}", flush=True)
    if os.fork():
        return
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    environment = os.environ | {"SLURM_JOB_ID": str(job), "SLURM_CPUS_PER_TASK": options.cpus_per_task}
    for starts in range(1, MOST_STARTS + 1):
        file(job, "starts").write_text(str(starts))
        with Path(f"slurm-{job}.out").open("a" if options.open_mode == "append" else "w") as log:
            running = subprocess.Popen(file(job, "sh"), env=environment, stdout=log, stderr=log, process_group=0)
        file(job, "pid").write_text(str(running.pid))
        status = running.wait()
        file(job, "pid").unlink()
        if not (options.requeue and file(job, "requeued").exists()):
            break
        file(job, "requeued").unlink()
    file(job, "status").write_text(str(status))
    file(job, "done").touch()


def scancel(job):
    with suppress(FileNotFoundError, ProcessLookupError, ValueError):
        os.killpg(int(file(job, "pid").read_text()), signal.SIGTERM)


def scontrol(command, job):
    assert command == "requeue"
    file(job, "requeued").touch()
    scancel(job)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
