"""The loop inside a worker process: receive the study's data once, then perform fits."""

import gc
import sys
import traceback
from multiprocessing.connection import Connection

from blindtune.errors import BlindtuneError, FitFailed


def serve(connection: Connection) -> None:
    sys.path[:] = connection.recv()
    context = connection.recv()
    while True:
        function, arguments = connection.recv()
        try:
            reply = function(context, *arguments)
        except (FitFailed, BlindtuneError, OSError) as error:
            reply = error
        except Exception as error:  # noqa: BLE001  (a library may reject a setting in any way)
            traceback.print_exc()
            reply = FitFailed(f"{type(error).__name__} in a fit; see blindtune.log", str(error))
        connection.send(reply)


if __name__ == "__main__":
    gc.set_threshold(50_000)  # the usual 700 slows the import of numba and UMAP
    serve(Connection(int(sys.argv[1])))
