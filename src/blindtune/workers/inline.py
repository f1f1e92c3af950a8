"""Tasks in this very process, for work that takes less time than starting workers would."""

from concurrent.futures import Future
from typing import Any

from threadpoolctl import threadpool_limits

from blindtune.errors import BlindtuneError, FitFailed
from blindtune.workers.local import Task


class InlineWorkers:
    capacity = 1

    def __init__(self, context: object) -> None:
        self._context = context

    def submit(self, task: Task, *arguments: Any) -> Future[Any]:
        future = Future[Any]()
        try:
            with threadpool_limits(1):  # as in a worker, so that the digits are the same
                future.set_result(task(self._context, *arguments))
        except (FitFailed, BlindtuneError) as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        pass
