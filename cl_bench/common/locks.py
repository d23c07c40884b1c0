"""Letting one process at a time do something, on any disk."""

import errno
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

RENEWED_EVERY = 10.0  # seconds
STALE_AFTER = 120.0  # which leaves room for a network disk's cached times, and for clocks that differ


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
        return time.time() - marker.stat().st_mtime < STALE_AFTER
    except FileNotFoundError:
        return False


@contextmanager
def _lease(marker: Path, wait: float | None) -> Iterator[None]:
    """A file that its holder keeps touching. filelock's own marker never goes stale for another host."""
    start = time.monotonic()
    while True:
        with suppress(FileExistsError):
            marker.touch(exist_ok=False)
            break
        if not _is_fresh(marker):
            marker.unlink(missing_ok=True)
        elif wait is not None and time.monotonic() - start >= wait:
            raise BusyError
        time.sleep(0.05)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(RENEWED_EVERY):
            with suppress(OSError):
                os.utime(marker)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        marker.unlink(missing_ok=True)


@contextmanager
def holding(path: Path, wait: float | None = None) -> Iterator[None]:
    """Hold the lock `path`, after waiting for up to `wait` seconds. A killed holder loses it, at once or soon."""
    if not _has_flock(path.parent):
        with _lease(path, wait):
            yield
        return
    lock = FileLock(path)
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
