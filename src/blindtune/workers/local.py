"""A pool of worker processes on this machine.

`ProcessPoolExecutor` will not do: one killed worker breaks all its running tasks, so the fit at fault is
unknown, and its workers outlive a killed parent.
"""

import queue
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from blindtune.errors import FitKilled
from blindtune.workers.messages import LINE_BROKEN, receive, send
from blindtune.workers.template import Supplies, Template

Task = Callable[..., Any]
"""A pure function of the study's shared context and its own arguments."""

ATTEMPTS = 3
PAUSE_SECONDS = 0.5
"""Before another attempt, so that the killed one's program is gone from its folder."""
THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS",
)  # fmt: skip
ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")


class Crew:
    """Workers that start on demand, one for each thread that is calling."""

    def __init__(self, template: Template, supplies: Supplies, log: int) -> None:
        self._template, self._supplies, self._log = template, supplies, log
        self._idle = queue.LifoQueue[Connection]()  # tasks that follow each other meet what the last one has loaded

    def run(self, task: Task, arguments: tuple[Any, ...]) -> Any:
        """Perform a task, and try again if its process is killed from outside."""
        for attempt in range(ATTEMPTS):
            if attempt:
                time.sleep(PAUSE_SECONDS)
            reply = self._attempt(task, arguments)
            if self._template.closed:
                raise CancelledError
            if not isinstance(reply, FitKilled):
                break
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _attempt(self, task: Task, arguments: tuple[Any, ...]) -> Any:
        worker = self._worker()
        try:
            send(worker, (task, arguments))
            reply = receive(worker)
        except LINE_BROKEN:
            worker.close()
            return FitKilled(f"the worker was killed {ATTEMPTS} times, most likely for memory")
        self._idle.put(worker)
        return reply.open()

    def _worker(self) -> Connection:
        with suppress(queue.Empty):
            while (worker := self._idle.get_nowait()).poll():  # one that died while idle costs no fit an attempt
                worker.close()
            return worker
        return self._template.fork(self._supplies, self._log)


class LocalWorkers:
    def __init__(self, template: Template, supplies: Supplies, jobs: int, log: Path) -> None:
        self.capacity = jobs
        self._template, self._log = template, log.open("ab")
        self._crew = Crew(template, supplies, self._log.fileno())
        self._threads = ThreadPoolExecutor(jobs)

    def submit(self, task: Task, *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._crew.run, task, arguments)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._template.close()
        self._threads.shutdown()
        self._log.close()
