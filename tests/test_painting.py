"""A worker helps to draw the report's pictures."""

from concurrent.futures import Future
from functools import partial

import pytest

from blindtune.errors import FitKilled
from blindtune.reporting.document import Picture
from blindtune.reporting.painting import alone, helped_by
from blindtune.workers.inline import InlineWorkers


class KilledWorkers:
    def submit(self, task, *arguments):
        future = Future()
        future.set_exception(FitKilled("for memory"))
        return future


@pytest.mark.parametrize("workers", [partial(InlineWorkers, None), KilledWorkers])
def test_the_pictures_are_the_same_and_in_order_whatever_becomes_of_the_worker(workers, monkeypatch):
    monkeypatch.setattr("blindtune.reporting.painting.render", lambda picture: picture.name)
    pictures = [Picture(str(number), "", print) for number in range(8)]
    with helped_by(workers()) as begin:
        assert begin(pictures)() == alone(pictures)() == list("01234567")
