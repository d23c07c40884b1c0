"""How buffers and data sets tell a run what a method does with them. Outside a run, nobody listens."""

from collections.abc import Callable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from torch import Tensor


class Observer:
    per_class: int | None = None
    """The most samples of one class that a buffer may hold."""

    def stored(self, buffer: Sized) -> None:
        """`buffer` has taken samples in."""

    def drawn(self, x: Tensor) -> Tensor:
        """`x` was drawn from a buffer. Returns it as the method is to get it."""
        return x

    def joined(self, source: Any, real: Any) -> None:
        """`source` holds the inputs `real`, followed by generated ones."""

    def read(self, source: Any, row: int) -> None:
        """One row was read from a data set whose inputs are `source`."""

    def sweep(self, source: Any) -> AbstractContextManager[Callable[[Tensor], None]]:
        """A loader goes over such a data set in the block, and tells the rows of each batch to what this gives it."""
        return nullcontext(lambda rows: None)


_NOBODY = Observer()
_CURRENT: ContextVar[Observer] = ContextVar("observer")


def observer() -> Observer:
    return _CURRENT.get(_NOBODY)


@contextmanager
def observed_by(listener: Observer) -> Iterator[None]:
    token = _CURRENT.set(listener)
    try:
        yield
    finally:
        _CURRENT.reset(token)
