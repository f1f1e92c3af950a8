"""Drawing a report's pictures, with a worker's help while this process writes the other files."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from blindtune.contracts import Workers
from blindtune.reporting.document import Picture
from blindtune.reporting.drawing import Rendered, render
from blindtune.reporting.search_figures import SEARCH_FIGURES

FEW_PICTURES = 4
"""This process draws so few in less time than a worker needs to load matplotlib."""
Finish = Callable[[], list[Rendered]]
Painter = Callable[[Sequence[Picture]], Finish]
"""Takes on pictures, and gives a way to have them finished."""


def alone(pictures: Sequence[Picture]) -> Finish:
    return lambda: list(map(render, pictures))


def keeping_search_figures(folder: Path) -> Painter:
    """For a revision that leaves the search as it is in this folder."""

    def rendered(picture: Picture) -> Rendered:
        if picture.name not in SEARCH_FIGURES:
            return render(picture)
        return Rendered((folder / picture.file).read_bytes(), (folder / picture.vector_file).read_bytes())

    return lambda pictures: lambda: list(map(rendered, pictures))


@contextmanager
def helped_by(workers: Workers) -> Iterator[Painter]:
    """One worker draws from the first picture on. This process joins in from the last, once it is free."""
    queue = ThreadPoolExecutor(1)

    def begin(pictures: Sequence[Picture]) -> Finish:
        if len(pictures) <= FEW_PICTURES:
            return alone(pictures)
        jobs = [queue.submit(lambda one: workers.submit(_render, one).result(), picture) for picture in pictures]

        def finish() -> list[Rendered]:
            drawn = {}
            for job, picture in zip(jobs[::-1], pictures[::-1], strict=True):
                # A job can be cancelled until the worker has begun it. One that failed there is drawn here too.
                drawn[job] = render(picture) if job.cancel() or job.exception() else job.result()
            return [drawn[job] for job in jobs]

        return finish

    try:
        yield begin
    finally:
        queue.shutdown(wait=False, cancel_futures=True)


def _render(context: object, picture: Picture) -> Rendered:
    return render(picture)
