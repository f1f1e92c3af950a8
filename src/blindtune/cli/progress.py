"""Progress on stderr: a live bar on a terminal, and a few plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from blindtune.cli.terminal import plain, say
from blindtune.contracts import Progress, Status
from blindtune.errors import counted

PLAIN_STEPS = 5
SHOWN_FAILURES = 10
QUIET_SECONDS = 15.0
QUIET_SHARE = 0.05
"""A log is silent for no longer than the greater of these, the share being of the time so far."""


def _describe(status: Status) -> str:
    parts = [f"{status.phase}: {counted(status.trials, 'trial')}"]
    if status.runs:
        parts.append("{:,} of {:,} runs".format(*status.runs))
    if status.best_score is not None:
        parts.append(f"best {status.best_score:.4g}")
    if status.seconds_left:
        parts.append(f"up to {timedelta(seconds=round(status.seconds_left))} left")
    return ", ".join(parts)


class PlainProgress(Progress):
    def __init__(self) -> None:
        self._step = 0
        self._failures = 0
        self._doing = "reading"
        self._started = self._spoke = time.monotonic()

    def say(self, message: str) -> None:
        self._spoke = time.monotonic()
        say(message)

    def break_silences(self, ended: threading.Event) -> None:
        while not ended.wait(QUIET_SECONDS / 15):
            now = time.monotonic()
            if now - self._spoke >= max(QUIET_SECONDS, QUIET_SHARE * (now - self._started)):
                self.say(f"{self._doing} ({timedelta(seconds=round(now - self._started))} so far)")

    def failed(self, message: str) -> None:
        self._failures += 1
        if self._failures <= SHOWN_FAILURES:
            self.say(message)
        elif self._failures == SHOWN_FAILURES + 1:
            self.say("More trials have failed; trials.csv gives each reason.")

    def update(self, status: Status) -> None:
        self._doing = _describe(status)
        step = int(status.fraction * PLAIN_STEPS)
        if step > self._step and status.seconds_left:
            self._step = step
            self.say(self._doing)


class LiveProgress(PlainProgress):
    def __init__(self) -> None:
        from rich import console, progress

        super().__init__()
        columns = (
            progress.SpinnerColumn(),
            progress.BarColumn(20),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
        )
        self.bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
        self._task = self.bar.add_task("reading", total=1)

    def say(self, message: str) -> None:
        self.bar.console.print(plain(message), markup=False, highlight=False, emoji=False, soft_wrap=True)

    def update(self, status: Status) -> None:
        self.bar.update(self._task, completed=min(status.fraction, 0.99), description=_describe(status))


@contextmanager
def shown_progress() -> Iterator[Progress]:
    if sys.stderr.isatty():
        live = LiveProgress()
        with live.bar:
            yield live
        return
    lines, ended = PlainProgress(), threading.Event()
    threading.Thread(target=lines.break_silences, args=[ended], daemon=True).start()
    try:
        yield lines
    finally:
        ended.set()
