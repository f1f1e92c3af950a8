"""Child processes that cannot outlive their parent."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

# The guard waits on a pipe that only the parent holds. When the parent dies, even by SIGKILL, the pipe
# closes and the guard kills its process group. It ignores the signals that a batch system sends to all.
GUARD = ["/bin/sh", "-c", "trap '' TERM INT HUP; read _; kill -s KILL 0"]


class Tethered:
    """A process in a group of its own, which ends whole with `close` or with this process."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        quiet = subprocess.DEVNULL
        self._guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0)
        try:
            self.process = subprocess.Popen(command, stdin=quiet, process_group=self._guard.pid, **options)
        except BaseException:
            self._guard.communicate()
            raise

    def kill(self) -> None:
        if self._guard.returncode is None:  # once it is reaped, its number may be another group's
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
        self.process.kill()

    def close(self) -> None:
        self.kill()
        self._guard.communicate()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
