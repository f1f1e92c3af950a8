"""Locks that a killed process does not keep, on any file system."""

import errno
from pathlib import Path

import filelock

NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524)
"""The last is the kernel's own ENOTSUPP, which Cray's DVS lets out."""
LEASE_SECONDS = 20.0
HEARTBEAT_SECONDS = 1.0


class Lock:
    """`flock`, or without it a lease that its holder renews. Raises `filelock.Timeout` unless told to wait.

    A dead holder's lease is taken at once on its own machine, and from another after `LEASE_SECONDS` of watching.
    """

    def __init__(self, path: Path, *, wait: bool) -> None:
        self._path, self._lease, self._wait = path, path.with_suffix(".lease"), wait
        self._held: filelock.BaseFileLock = filelock.FileLock(path, fallback_to_soft=False, thread_local=False)

    def __enter__(self) -> "Lock":
        try:
            self._held.acquire(blocking=self._wait)
        except OSError as error:
            if error.errno not in NO_FLOCK:
                raise
            self._take_lease()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.release()

    @property
    def is_lost(self) -> bool:
        """A process that is suspended for long loses its lease."""
        return getattr(self._held, "compromise", None) is not None

    def _take_lease(self) -> None:
        self._path.touch()
        self._held = filelock.SoftFileLease(
            self._lease, lease_duration=LEASE_SECONDS, heartbeat_interval=HEARTBEAT_SECONDS, thread_local=False
        )
        first = self._renewed()
        self._held.acquire(cancel_check=lambda: not self._wait and self._renewed() not in (first, None))

    def _renewed(self) -> int | None:
        try:
            return self._lease.stat().st_mtime_ns
        except FileNotFoundError:
            return None
