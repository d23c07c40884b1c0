"""Noticing that fixed features were computed, so that a run can tell whether its strategy brings its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from torch import nn

_USED: ContextVar[set[str] | None] = ContextVar("feature modules that were used", default=None)


def note_use(module: nn.Module) -> None:
    if (used := _USED.get()) is not None:
        used.add(type(module).__name__)


@contextmanager
def noticing_use() -> Iterator[set[str]]:
    """It yields the names of the feature modules that read images within the block."""
    token = _USED.set(used := set[str]())
    try:
        yield used
    finally:
        _USED.reset(token)
