"""Runs the engine's event loop so that the caller can interrupt it."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run_interruptibly(work: Coroutine[Any, Any, T], seconds: float | None) -> T:
    """Raises TimeoutError after `seconds`. Whatever ends the wait, the work has stopped on return.

    The loop has a thread of its own: a notebook already runs one in the main thread, and a signal handler
    that raises there cannot land in the middle of the engine's bookkeeping.
    """
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    loop.set_exception_handler(lambda *_: None)  # tasks that failed beside the one whose error is raised
    task = loop.create_task(work)

    def drive() -> T:
        with runner:
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(drive)
        try:
            return result.result(seconds)
        finally:
            with suppress(RuntimeError):  # the loop has closed already
                loop.call_soon_threadsafe(task.cancel)
