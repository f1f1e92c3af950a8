"""The command line. Errors become text and exit codes here, and nowhere else."""

import atexit
import gc
import logging
import signal
import sys
from types import FrameType

from blindtune.errors import BlindtuneError


class Interrupted(BaseException):
    """Not a KeyboardInterrupt, which typer would turn into exit 130 whatever the signal."""

    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


def _interrupt(number: int, _: FrameType | None) -> None:
    for name in (signal.SIGINT, signal.SIGTERM):  # a second signal must not cut the writing of partial results
        signal.signal(name, lambda *_: None)
    raise Interrupted(number)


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

    from blindtune.cli.commands import app
    from blindtune.cli.terminal import say

    try:
        app(prog_name="blindtune")
    except BlindtuneError as error:
        say(f"blindtune: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        say(f"blindtune: {error.filename or 'error'}: {error.strerror or error}.")
        sys.exit(2)
    except Interrupted as signalled:
        say("blindtune: interrupted. Results so far are marked partial; `blindtune resume` continues.")
        sys.exit(signalled.exit_code)
