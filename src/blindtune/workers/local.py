"""A pool of worker processes on this machine.

`ProcessPoolExecutor` will not do: one killed worker breaks all its running tasks, so the fit at fault is
unknown, and its workers outlive a killed parent.
"""

import os
import queue
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from blindtune.errors import FitKilled
from blindtune.workers.lifeline import Tethered

Task = Callable[..., Any]
"""A pure function of the study's shared context and its own arguments."""

ATTEMPTS = 3
THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS",
)  # fmt: skip
ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")


class Worker:
    def __init__(self, context: object, environment: Mapping[str, str], log: Path | None) -> None:
        self._connection, theirs = Pipe()
        self._greeting: list[object] = [sys.path, context]
        with theirs, (log or Path(os.devnull)).open("ab") as output:
            self.child = Tethered(
                [sys.executable, "-P", "-m", "blindtune.workers.child", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=os.environ | dict(environment),
                stdout=output if log else None,
                stderr=output if log else None,
            )

    def call(self, task: Task, arguments: tuple[Any, ...]) -> Any:
        while self._greeting:
            self._connection.send(self._greeting.pop(0))
        self._connection.send((task, arguments))
        return self._connection.recv()

    def close(self) -> None:
        self.child.close()
        self._connection.close()


class Crew:
    """Workers that start on demand, one for each thread that is calling."""

    def __init__(self, context: object, environment: Mapping[str, str], log: Path | None) -> None:
        self._start = lambda: Worker(context, environment, log)
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self._all: set[Worker] = set()
        self._lock = threading.Lock()
        self._closed = False

    def run(self, task: Task, arguments: tuple[Any, ...]) -> Any:
        """Perform a task, and try again if its process is killed from outside."""
        for _ in range(ATTEMPTS):
            reply = self._attempt(task, arguments)
            if not isinstance(reply, FitKilled):
                break
        if self._closed:
            raise CancelledError
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _attempt(self, task: Task, arguments: tuple[Any, ...]) -> Any:
        with self._lock:
            if self._closed:
                raise CancelledError
            worker = self._start() if self._idle.empty() else self._idle.get()
            self._all.add(worker)
        try:
            reply = worker.call(task, arguments)
        except (EOFError, OSError):
            with self._lock:
                self._all.discard(worker)
                worker.close()
            return FitKilled(f"the worker was killed {ATTEMPTS} times, most likely for memory")
        self._idle.put(worker)
        return reply

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._all:
                worker.child.close()


class LocalWorkers:
    def __init__(self, context: object, environment: Mapping[str, str], jobs: int, log: Path) -> None:
        self.capacity = jobs
        self._crew = Crew(context, environment, log)
        self._threads = ThreadPoolExecutor(jobs)

    def submit(self, task: Task, *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._crew.run, task, arguments)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._crew.close()
        self._threads.shutdown()
