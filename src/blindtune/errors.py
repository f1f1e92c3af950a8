"""The failures that blindtune expects, each with its exit code."""

from collections.abc import Iterable
from difflib import get_close_matches


class BlindtuneError(Exception):
    """A failure whose message is written for the user."""

    exit_code = 2


class InputError(BlindtuneError):
    """Bad usage, config or data, or a study that does not match its folder."""


class TryAgain(BlindtuneError):
    """The study is unfinished, and the same command can finish it later."""

    exit_code = 75


class StudyFailed(BlindtuneError):
    """The study ended without a usable trial, or `fail_fast` ended it."""

    exit_code = 1


class FitFailed(Exception):
    """One fit failed. Its trial fails with `reason`, and the study goes on.

    `reason` goes into result files, so it holds no time or absolute path. `detail` is for the terminal.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


class FitKilled(FitFailed):
    """A fit was ended from outside, so another attempt may succeed."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest valid one, or else some of those there are."""
    names = sorted(known)
    if near := get_close_matches(name, names, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {listing(names, 25)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Iterable[str], most: int = 10) -> str:
    items = list(names)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
