"""Sends each task to a worker once, and keeps its result."""

import asyncio
import time
from typing import Any

from blindtune.contracts import Workers
from blindtune.errors import FitFailed
from blindtune.store.fits import FitStore, digest
from blindtune.workers.local import Task


class Runner:
    def __init__(self, store: FitStore, workers: Workers) -> None:
        self._store, self._workers = store, workers
        self._running: dict[str, asyncio.Task[dict[str, Any]]] = {}
        self._failed: set[str] = set()
        self._fits: set[str] = set()
        self._pace_from: tuple[float, int] | None = None
        self.has_new_results = False

    def key(self, task: Task, *arguments: Any) -> str:
        return digest(task.__name__, arguments)

    async def fit(self, task: Task, *arguments: Any) -> dict[str, Any]:
        key = self.key(task, *arguments)
        try:
            return await self._result(key, task, arguments)
        finally:
            self._fits.add(key)

    async def compute(self, task: Task, *arguments: Any) -> dict[str, Any]:
        return await self._result(self.key(task, *arguments), task, arguments)

    async def _result(self, key: str, task: Task, arguments: tuple[Any, ...]) -> dict[str, Any]:
        await asyncio.sleep(0)  # lets a signal in during a long run of stored results
        result = self._store.get(key)
        if result is None:
            if key not in self._running:
                self._running[key] = asyncio.create_task(self._perform(key, task, arguments))
            result = await asyncio.shield(self._running[key])
        if "_failed" in result:
            self._failed.add(key)
            raise FitFailed(*result["_failed"])
        return result

    async def _perform(self, key: str, task: Task, arguments: tuple[Any, ...]) -> dict[str, Any]:
        try:
            result = await asyncio.wrap_future(self._workers.submit(task, *arguments))
        except FitFailed as failure:
            result = {"_failed": [failure.reason, failure.detail]}
        stored = self._store.put(key, result)
        del self._running[key]
        self.has_new_results = True
        # The clock starts at the first result, which leaves out the workers' start-up.
        self._pace_from = self._pace_from or (time.monotonic(), self.fits_done)
        return stored

    @property
    def fits_done(self) -> int:
        return len(self._fits)

    def seconds_per_fit(self) -> float | None:
        if self._pace_from is None or self.fits_done < self._pace_from[1] + 2:
            return None
        return (time.monotonic() - self._pace_from[0]) / (self.fits_done - self._pace_from[1])

    def forget_failures(self) -> None:
        """Let the next run try the failed fits again, after the user has mended their cause."""
        for key in self._failed:
            self._store.forget(key)
