"""Settings of the whole process. What cannot be undone is done only by the command line and its workers."""

import gc
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from .libraries import LightAvalanche

_own_process = False


def own_the_process() -> None:
    """Say that this process runs no program of the user's."""
    global _own_process
    _own_process = True
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    sys.meta_path.insert(0, LightAvalanche())


def is_own_process() -> bool:
    return _own_process


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Within the block, torch computes on `count` threads, or on as many as before."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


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


@contextmanager
def importing() -> Iterator[None]:
    """Import heavy libraries in this block. The collector would add a third to the time."""
    with warnings.catch_warnings(), uncollected():
        warnings.filterwarnings("ignore", module="avalanche|qpsolvers")  # about features that no run uses
        yield


def import_avalanche() -> None:
    if "avalanche" not in sys.modules:
        with importing():
            import_module("avalanche")
