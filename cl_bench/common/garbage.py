"""Keeping the garbage collector from searching objects that are made in bulk and live on."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_own_process = False


def own_the_process() -> None:
    """Say that no caller's objects live here, as on the command line. Only then may objects be frozen for good."""
    global _own_process
    _own_process = True


@contextmanager
def uncollected() -> Iterator[None]:
    """Do not search for cycles during the block nor, in a process of our own, later among what it leaves."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if _own_process:
            gc.freeze()
        if enabled:
            gc.enable()
