"""Inside the template process: import the libraries and receive the study's data once, then fork the workers."""

import gc
import os
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pkgutil import resolve_name

from blindtune.errors import BlindtuneError, FitFailed
from blindtune.workers.local import ONE_THREAD
from blindtune.workers.messages import receive, send


def prepare(parent: Connection) -> object:
    sys.path[:], target = parent.recv()
    os.environ.update(ONE_THREAD)  # libraries read these as they load, and a pool of threads would not survive a fork
    with suppress(Exception):  # the first fit meets the same error, and reports it
        resolve_name(target).preload()
    log = recv_handle(parent)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    context, environment = parent.recv()
    for name in ONE_THREAD:
        del os.environ[name]
    os.environ.update(environment)
    return context


def fork_workers(parent: Connection, context: object) -> None:
    gc.freeze()  # or each worker's first collection would copy all the memory that they share
    # numba ends any direct child of the process that loaded GNU OpenMP, as its threads would be missing there. With one
    # thread there are none, so workers are grandchildren. numba's fork-safe layer makes every fit a sixth slower.
    if forker := os.fork():
        parent.close()
        os.waitpid(forker, 0)
        os._exit(1)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with Connection(recv_handle(parent)) as connection:
            os.set_inheritable(connection.fileno(), False)
            if os.fork() == 0:
                try:
                    parent.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    serve(connection, context)
                finally:
                    os._exit(1)


def serve(connection: Connection, context: object) -> None:
    while True:
        message = receive(connection)
        try:
            function, arguments = message.open()
            reply = function(context, *arguments)
        except (FitFailed, BlindtuneError, OSError) as error:
            reply = error
        except Exception as error:  # noqa: BLE001  (a library may reject a setting in any way)
            traceback.print_exc()
            reply = FitFailed(f"{type(error).__name__} in a fit; see blindtune.log", str(error))
        send(connection, reply)


if __name__ == "__main__":
    gc.set_threshold(50_000)  # the usual 700 slows the import of numba and UMAP
    with Connection(int(sys.argv[1])) as line, suppress(EOFError):
        fork_workers(line, prepare(line))
