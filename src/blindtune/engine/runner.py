"""Sends each task to a worker once, and keeps its result."""

import asyncio
import time
from collections.abc import Callable
from functools import cache
from typing import Any, Concatenate, get_type_hints

from pydantic import Field

from blindtune.contracts import P, T, Workers
from blindtune.errors import FitFailed
from blindtune.model import Value
from blindtune.store.fits import FitStore, task_key
from blindtune.workers.local import Task


class Failure(Value, serialize_by_alias=True):
    """Stored in place of a result."""

    words: tuple[str, str] = Field(alias="_failed")
    retries: int = 0


@cache
def _result_type(task: Task) -> type:
    return get_type_hints(task)["return"]


class Runner:
    def __init__(self, store: FitStore, workers: Workers, retries: int = 0) -> None:
        self._store, self._workers, self._retries = store, workers, retries
        self._running: dict[str, asyncio.Task[Any]] = {}
        self.failed: set[str] = set()
        self._fits: set[str] = set()
        self._pace_from: tuple[float, int] | None = None
        self.n_new = 0
        """The results that workers have given in this run."""

    def key(self, task: Task, *arguments: Any) -> str:
        return task_key(task, arguments)

    async def fit(self, task: Callable[Concatenate[Any, P], T], *arguments: P.args, **_: P.kwargs) -> T:
        key = self.key(task, *arguments)
        try:
            return await self._result(key, task, arguments)
        finally:
            self._fits.add(key)

    async def compute(self, task: Callable[Concatenate[Any, P], T], *arguments: P.args, **_: P.kwargs) -> T:
        return await self._result(self.key(task, *arguments), task, arguments)

    async def _result(self, key: str, task: Task, arguments: tuple[Any, ...]) -> Any:
        await asyncio.sleep(0)  # lets a signal in during a long run of stored results
        result: Any = self._store.get(key, Failure, _result_type(task))
        if result is None or (isinstance(result, Failure) and result.retries < self._retries):
            if key not in self._running:
                self._running[key] = asyncio.create_task(self._perform(key, task, arguments))
            result = await asyncio.shield(self._running[key])
        if isinstance(result, Failure):
            self.failed.add(key)
            raise FitFailed(*result.words)
        return result

    async def _perform(self, key: str, task: Task, arguments: tuple[Any, ...]) -> Any:
        try:
            result = await asyncio.wrap_future(self._workers.submit(task, *arguments))
        except FitFailed as failure:
            result = Failure.model_validate({"_failed": (failure.reason, failure.detail), "retries": self._retries})
        stored = self._store.put(key, result)
        del self._running[key]
        self.n_new += 1
        # The clock starts at the first result, which leaves out the workers' start-up.
        self._pace_from = self._pace_from or (time.monotonic(), self.fits_done)
        return stored

    @property
    def fits_done(self) -> int:
        return len(self._fits)

    @property
    def n_running(self) -> int:
        return len(self._running)

    def seconds_per_fit(self) -> float | None:
        if self._pace_from is None or self.fits_done < self._pace_from[1] + 2:
            return None
        return (time.monotonic() - self._pace_from[0]) / (self.fits_done - self._pace_from[1])

    def forget_failures(self) -> None:
        """Let the next run try the failed fits again, after the user has mended their cause."""
        for key in self.failed:
            self._store.forget(key)
