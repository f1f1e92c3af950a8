"""The workers of a Dask cluster.

Each Dask worker runs fits in child processes just as a local study does, so threads, compilation,
retries and results are the same.
"""

import asyncio
import queue
import threading
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import distributed
from distributed.comm.core import CommClosedError

from blindtune.errors import FitKilled, InputError, TryAgain
from blindtune.workers.local import Crew, Task
from blindtune.workers.template import Supplies, Template

CONNECT_SECONDS = 10
POLL_SECONDS = 0.5
STDERR = 2


class Host(distributed.WorkerPlugin):  # type: ignore[misc, unused-ignore]
    """Carries the study's data to each worker once, whenever that worker joins."""

    def __init__(self, target: str, supplies: Supplies, versions: Mapping[str, str]) -> None:
        self.target, self.supplies, self.versions = target, supplies, dict(versions)

    def setup(self, worker: Any) -> None:
        self.template = Template()
        self.template.start(self.target)
        self.crew = Crew(self.template, self.supplies, STDERR)
        self.refusal = _refusal(self.versions, worker)

    def teardown(self, worker: Any) -> None:
        self.template.close()


class Janitor(distributed.SchedulerPlugin):  # type: ignore[misc, unused-ignore]
    """Takes a killed run's `Host` off the workers, which ends its processes and frees its data."""

    idempotent = True

    def __init__(self) -> None:
        self.name, self.removals = "blindtune-janitor", set[asyncio.Task[Any]]()

    def remove_client(self, scheduler: Any, client: str) -> None:
        if _host_name(client) in scheduler.worker_plugins:
            removal = asyncio.create_task(scheduler.unregister_worker_plugin(None, _host_name(client)))
            self.removals.add(removal)
            removal.add_done_callback(self.removals.discard)


def _host_name(client: str) -> str:
    """One for each run. A folder's path would not do, as two machines can have the same."""
    return f"blindtune-{client}"


def _refusal(versions: Mapping[str, str], dask_worker: Any) -> str | None:
    for name, ours in versions.items():
        try:
            theirs = version(name)
        except PackageNotFoundError:
            theirs = "missing"
        if theirs != ours:
            return f"Worker {dask_worker.name} has {name} {theirs}, but the study uses {ours}. Install the same there."
    return None


def _perform(host_name: str, task: Task, arguments: tuple[Any, ...]) -> Any:
    host: Any = distributed.get_worker().plugins[host_name]
    if host.refusal:
        raise InputError(host.refusal)
    try:
        return host.crew.run(task, arguments)
    except CancelledError:  # this worker is leaving; another takes the fit
        raise distributed.Reschedule from None


class DaskWorkers:
    def __init__(self, address: str, target: str, supplies: Supplies, versions: Mapping[str, str]) -> None:
        self._lost = TryAgain(f"No scheduler answers at {address}. Resume when it is back, or without --scheduler.")
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError:
            raise self._lost from None
        except (ValueError, TypeError, ImportError) as error:
            raise InputError(f"--scheduler {address}: {error}") from None
        self._host = _host_name(self._client.id)
        self._open: dict[Any, Future[Any]] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._closed = False
        self.capacity = 0
        try:
            self._client.register_plugin(Janitor())
            self._client.register_plugin(Host(target, supplies, versions), name=self._host)
        except (ImportError, AttributeError) as error:
            self._client.close()
            raise InputError(f"The cluster cannot load blindtune ({error}). Install it on every node.") from None
        if refusal := next(filter(None, self._client.run(_refusal, versions).values()), None):
            self.close()
            raise InputError(refusal)
        self._count_threads()
        threading.Thread(target=self._collect, daemon=True).start()

    def submit(self, task: Task, *arguments: Any) -> Future[Any]:
        if self._client.status != "running":
            raise self._lost
        ours: Future[Any] = Future()
        theirs = self._client.submit(_perform, self._host, task, arguments, key=f"{task.__name__}-{uuid.uuid4()}")
        self._open[theirs] = ours
        theirs.add_done_callback(self._done.put)
        return ours

    def _count_threads(self) -> None:
        self.capacity = sum(self._client.nthreads().values())

    def _collect(self) -> None:
        counted = time.monotonic()
        while not self._closed:
            with suppress(queue.Empty):
                self._settle(self._done.get(timeout=POLL_SECONDS))
            if self._client.status != "running":
                for theirs in list(self._open):
                    self._settle(theirs)
            elif time.monotonic() - counted > POLL_SECONDS:
                counted = time.monotonic()
                with suppress(OSError, RuntimeError, AttributeError, CancelledError):  # the scheduler just went
                    self._count_threads()

    def _settle(self, theirs: Any) -> None:
        ours = self._open.pop(theirs, None)
        if ours is None or not ours.set_running_or_notify_cancel():
            return
        try:
            if self._client.status != "running":
                raise self._lost
            ours.set_result(theirs.result())
        except distributed.KilledWorker:
            ours.set_exception(FitKilled("every worker that took the fit was killed, most likely for memory"))
        except (CancelledError, CommClosedError):
            ours.set_exception(self._lost)
        except Exception as error:  # noqa: BLE001  (handed on to whoever waits for the fit)
            ours.set_exception(error if self._client.status == "running" else self._lost)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with suppress(OSError, RuntimeError, CancelledError):
            if self._client.status == "running":
                self._client.cancel(list(self._open))
                self._client.unregister_worker_plugin(self._host)
            self._client.close(timeout=2)
