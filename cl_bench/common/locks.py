"""Letting one process at a time do something, on any disk."""

import errno
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

RENEWED_EVERY = 10.0  # seconds
LEASE = 60.0  # which leaves room for a network disk's cached times


class BusyError(Exception):
    """Another process holds the lock."""


def _has_flock(folder: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL):
                return False
            raise
    return True


def _is_fresh(marker: Path) -> bool:
    try:
        return time.time() - marker.stat().st_mtime < LEASE
    except FileNotFoundError:
        return False


def _lease(marker: Path, wait: float | None) -> tuple[BaseFileLock, float | None]:
    """A marker that its holder keeps renewing, and how long to wait for it."""
    with suppress(OSError), marker.open("r+b") as file:
        about = os.fstat(file.fileno())
        if time.time() - about.st_mtime > LEASE:
            # Its holder seems dead. filelock trusts no other host's clock, so it must watch a whole lease run out.
            wait = None if wait is None else wait + LEASE + 2 * RENEWED_EVERY
            if not about.st_size:  # filelock reclaims a marker that it cannot read, but never an empty one
                file.write(b"abandoned")
    return SoftFileLease(marker, lease_duration=LEASE, heartbeat_interval=RENEWED_EVERY), wait


@contextmanager
def holding(path: Path, wait: float | None = None) -> Iterator[None]:
    """Hold the lock `path`, after waiting for up to `wait` seconds. A killed holder loses it, at once or soon."""
    lock, wait = (FileLock(path), wait) if _has_flock(path.parent) else _lease(path, wait)
    try:
        lock.acquire(-1 if wait is None else wait)
    except Timeout as error:
        raise BusyError from error
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    try:
        if not path.exists():
            return False
        if not _has_flock(path.parent):
            return _is_fresh(path)
        with holding(path, 0):
            return False
    except BusyError:
        return True
    except OSError:  # somebody else's folder
        return False
