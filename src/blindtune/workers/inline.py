"""Tasks in this very process, for work that takes less time than starting workers would."""

from concurrent.futures import Future
from typing import Any

from threadpoolctl import ThreadpoolController

from blindtune.errors import BlindtuneError, FitFailed
from blindtune.workers.local import Task


class InlineWorkers:
    capacity = 1

    def __init__(self, context: object) -> None:
        import sklearn.neighbors  # noqa: F401  (the controller knows only the libraries that are loaded)

        self._context, self._threads = context, ThreadpoolController()

    def submit(self, task: Task, *arguments: Any) -> Future[Any]:
        future = Future[Any]()
        try:
            with self._threads.limit(limits=1):  # as in a worker, so that the digits are the same
                future.set_result(task(self._context, *arguments))
        except (FitFailed, BlindtuneError) as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        pass
