"""Child processes that cannot outlive their parent."""

import os
import signal
import subprocess
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

# The guard waits on a pipe that only the parent holds, so it wakes even when the parent dies by SIGKILL. It ignores
# the signals that a batch system sends to all. What has left its process group, as `timeout` and `setsid` do, it finds
# in /proc: by descent, or by the mark in the environment where the line of descent is broken.
GUARD = """
trap '' TERM INT HUP
PATH=/usr/bin:/bin:$PATH
end() { kill -s STOP $1 && for child in $(cat /proc/$1/task/*/children); do end $child; done; kill -s KILL $1; }
read first; read _
end $first
for pid in $(grep -lsF "$0" /proc/[0-9]*/environ | cut -d/ -f3); do end $pid; done
kill -s KILL 0
"""


class Tethered:
    """A process with all that it starts, which end with `close` or with this process."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        quiet, mark = subprocess.DEVNULL, f"BLINDTUNE_TETHER_{uuid.uuid4().hex}"
        options["env"] = {**options.get("env", os.environ), mark: "1"}
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", GUARD, mark],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            bufsize=0,
            process_group=0,
        )
        try:
            self.process = subprocess.Popen(command, stdin=quiet, process_group=self._guard.pid, **options)
        except BaseException:
            self._guard.communicate()
            raise
        self._tell_guard(self.process.pid)

    def _tell_guard(self, line: object) -> None:
        assert self._guard.stdin
        with suppress(BrokenPipeError, ValueError):  # it has ended already
            self._guard.stdin.write(f"{line}\n".encode())

    def kill(self) -> None:
        self._tell_guard("now")  # closing the pipe would not do where a fork of this process holds it too
        self._guard.wait()
        self.process.kill()

    def close(self) -> None:
        # Success spares the search. A daemon that was left to serve later runs ends with the study.
        if self.process.poll() == 0 and self._guard.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
        self.kill()
        self._guard.communicate()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
