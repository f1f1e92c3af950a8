"""The process that workers are forked from, so that they share one import of the libraries and one copy of the data.

multiprocessing's forkserver will not do: it imports the caller's script again, and it is one for the whole program.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle

from blindtune.workers.lifeline import Tethered


@dataclass(frozen=True)
class Supplies:
    """What every worker of a study is given."""

    context: object
    environment: Mapping[str, str]


class Template:
    def __init__(self) -> None:
        self._child: Tethered | None = None
        self._forking, self._changing = threading.Lock(), threading.Lock()
        self.closed = False

    def start(self, target: str) -> None:
        """Begin the imports of a `Target` class, named as `module:Name`. The study's data may come much later."""
        with self._changing:
            if self.closed:
                raise CancelledError
            self._target, self._supplied, quiet = target, False, subprocess.DEVNULL
            self._connection, theirs = Pipe()
            with theirs:
                command = [sys.executable, "-P", "-m", "blindtune.workers.child", str(theirs.fileno())]
                self._child = Tethered(command, pass_fds=[theirs.fileno()], stdout=quiet, stderr=quiet)
                self._connection.send((sys.path, target))

    def fork(self, supplies: Supplies, log: int) -> Connection:
        """The line to a new worker, which writes to the descriptor `log`. It is dead if the template is killed now."""
        ours, theirs = Pipe()
        with theirs, self._forking:
            assert self._child
            if self._child.process.poll() is not None:
                self._child.close()
                self.start(self._target)
            with suppress(ConnectionError):
                if not self._supplied:
                    send_handle(self._connection, log, 0)
                    self._connection.send((supplies.context, {**os.environ, **supplies.environment}))
                    self._supplied = True
                send_handle(self._connection, theirs.fileno(), 0)
        return ours

    def close(self) -> None:
        """End it, with its workers and their programs."""
        with self._changing:
            self.closed = True
            if self._child:
                self._child.close()
