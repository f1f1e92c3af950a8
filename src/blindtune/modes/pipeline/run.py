"""One run of the program, in a worker: start it, wait, and read what it wrote."""

import errno
import os
import shutil
import signal
import threading
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

from blindtune.errors import FitFailed, FitKilled, InputError
from blindtune.model import Params
from blindtune.modes.pipeline.findings import Run
from blindtune.modes.pipeline.outputs import last_lines, read_outputs
from blindtune.modes.pipeline.program import Launch, Program
from blindtune.modes.pipeline.spec import Pipeline
from blindtune.workers.lifeline import Tethered

# What a batch system or the kernel sends; a shell passes a signal on as 128 plus its number.
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
TAIL_BYTES, TAIL_LINES = 2000, 8
FULL_DISK_BYTES = 1 << 20


@dataclass(frozen=True)
class Site:
    program: Program
    study: Path


def run_program(site: Site, run_dir: str, settings: Params, data: str | None, seed: int) -> Run:
    """`run_dir` and `data` are relative to the study folder, so that a moved study finds its stored runs."""
    return site.program.run(site.study, run_dir, settings, data, seed)


class ExternalProgram(Program):
    """One that is started as a process, and writes its results into a folder."""

    @abstractmethod
    def command(self, launch: Launch) -> list[str]:
        """Write the files that this run needs into its folder, and give the argument list."""

    def check_run(self, launch: Launch) -> None:
        """Raise FitFailed for a run that went wrong although it exited with 0."""
        return

    def require_program(self, name: str, key: str) -> None:
        if shutil.which(str(self.config.base / name) if "/" in name else name) is None:
            where = f"an executable file in {self.config.base}" if "/" in name else "on the PATH"
            raise self.config.error(key, f"the program {name!r} is not {where}. Install it, or correct the name.")

    def run(self, study: Path, run_dir: str, settings: Params, data: str | None, seed: int) -> Run:
        launch = Launch(study / run_dir, settings, study / data if data else None, seed)
        shutil.rmtree(launch.folder, ignore_errors=True)  # what a killed attempt left
        launch.out_dir.mkdir(parents=True)
        log = launch.folder / "stderr.log"
        try:
            _execute(self, launch, log)
            self.check_run(launch)
            result = read_outputs(self, launch)
        except FitFailed as failure:
            if shutil.disk_usage(study).free < FULL_DISK_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
            raise type(failure)(f"{failure.reason}; see {run_dir}/{log.name}", _tail(log)) from None
        finally:
            shutil.rmtree(launch.scratch, ignore_errors=True)
        if not self.config.run.optimize.keep_trial_runs:
            shutil.rmtree(launch.folder, ignore_errors=True)
        return result


def _execute(program: ExternalProgram, launch: Launch, log: Path) -> None:
    command, timeout = program.command(launch), program.config.section(Pipeline).timeout_s
    with launch.stdout.open("wb") as stdout, log.open("wb") as stderr:
        try:
            child = Tethered(command, cwd=program.config.base, stdout=stdout, stderr=stderr)
        except (FileNotFoundError, PermissionError, ValueError) as error:
            raise InputError(f"Cannot start {command[0]!r}: {error}. Check pipeline.command.") from None
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                raise InputError(f"Cannot start {command[0]!r}: it needs a #! line or an interpreter.") from None
            raise
    timed_out = threading.Event()

    def expire() -> None:
        timed_out.set()
        child.kill()

    # A timer, because `wait(timeout)` polls and so adds up to 50 ms to every run.
    timer = threading.Timer(timeout, expire) if timeout else None
    with child:
        if timer:
            timer.start()
        status = child.process.wait()
        if timer:
            timer.cancel()
    if timed_out.is_set():
        raise FitFailed(f"timed out after {timeout:g} s")
    reason = f"killed by signal {-status}" if status < 0 else f"exit code {status}"
    if status:
        raise (FitKilled if -status in FROM_OUTSIDE or status - 128 in FROM_OUTSIDE else FitFailed)(reason)


def _tail(log: Path) -> str:
    return "\n".join(f"  {line}" for line in last_lines(log, TAIL_BYTES)[-TAIL_LINES:]) if log.exists() else ""
