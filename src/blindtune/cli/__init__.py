"""The command line. Errors become text and exit codes here, and nowhere else."""

import atexit
import gc
import logging
import re
import signal
import sys
from types import FrameType

from blindtune.cli.terminal import say
from blindtune.errors import BlindtuneError

NO_MEMORY = re.compile("can't start new thread|failed to (map segment|launch worker thread)|cannot allocate", re.I)
"""How Python, Arrow and the loader of libraries say it, where it is no MemoryError."""


class Interrupted(BaseException):
    """Not a KeyboardInterrupt, which typer would turn into exit 130 whatever the signal."""

    def __del__(self) -> None:
        """A callback or a library's import may swallow it. It is then raised again."""
        signal.setitimer(signal.ITIMER_REAL, 0.05)


_received: list[int] = []


def _interrupt(number: int, _: FrameType | None) -> None:
    _received.append(number)
    for name in (signal.SIGINT, signal.SIGTERM):  # a second signal must not cut the writing of partial results
        signal.signal(name, lambda *_: None)
    signal.signal(signal.SIGALRM, _interrupt)
    raise Interrupted


def _ran_out_of_memory(error: BaseException | None) -> bool:
    if error is None:
        return False
    said = not isinstance(error, BlindtuneError) and NO_MEMORY.search(str(error))  # ours may quote a user's program
    return isinstance(error, MemoryError) or bool(said) or _ran_out_of_memory(error.__context__)


def _explained(error: Exception) -> BlindtuneError | None:
    if _ran_out_of_memory(error):
        return BlindtuneError("the memory ran out. Allow more, or use a smaller table. Finished fits are kept.")
    if isinstance(error, OSError):
        return BlindtuneError(f"{error.filename or 'error'}: {error.strerror or error}.")
    return error if isinstance(error, BlindtuneError) else None


def main() -> None:
    # The numeric libraries make many objects that live to the end. Sweeping them slows the start and the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGINT, _interrupt)
    signal.signal(signal.SIGTERM, _interrupt)
    # Library warnings go to the study's log while there is one, and never to the terminal.
    logging.getLogger().addHandler(logging.NullHandler())
    logging.captureWarnings(True)
    logging.raiseExceptions = False
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]

    try:
        from blindtune.cli.commands import app

        app(prog_name="blindtune")
    except (Exception, Interrupted) as error:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        if _received or isinstance(error, Interrupted):  # an import may have turned it into an error of its own
            say("blindtune: interrupted. Results so far are marked partial; `blindtune resume` continues.")
            sys.exit(128 + _received[0])
        if (known := _explained(error)) is None:
            raise
        say(f"blindtune: {known}")
        sys.exit(known.exit_code)
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
