"""Stopping a run, and waiting for other processes."""

import contextlib
import time
from unittest import mock

import psutil

from cl_bench.storage import checkpoint


@contextlib.contextmanager
def interrupted(after):
    """Press Ctrl-C once so many checkpoints have been written."""
    save, count = checkpoint.save, iter(range(1, 1000))

    def save_and_stop(*arguments):
        save(*arguments)
        if next(count) == after:
            raise KeyboardInterrupt

    with mock.patch.object(checkpoint, "save", save_and_stop), contextlib.suppress(KeyboardInterrupt):
        yield
        raise AssertionError("the run ended before it could be interrupted")


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
