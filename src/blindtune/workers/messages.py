"""Tasks and results on the line to a worker. Arrays are streamed as they are, since `Connection.send` copies them."""

import pickle
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

LINE_BROKEN = (EOFError, OSError, pickle.UnpicklingError)


class Message(NamedTuple):
    """It is opened apart from its receipt, so that the line stays in step if its content cannot be unpickled."""

    pickled: bytes
    arrays: list[Any]

    def open(self) -> Any:
        return pickle.loads(self.pickled, buffers=self.arrays)


def send(connection: Connection, content: object) -> None:
    arrays: list[pickle.PickleBuffer] = []
    message = Message(pickle.dumps(content, 5, buffer_callback=arrays.append), arrays)
    with open(connection.fileno(), "wb", closefd=False) as line:
        pickle.dump(message, line, 5)


def receive(connection: Connection) -> Message:
    with open(connection.fileno(), "rb", closefd=False) as line:
        return pickle.load(line)
