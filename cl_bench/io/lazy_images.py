"""Images that are too many for memory, and are read from a file or worked out when they are asked for."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LARGE = 2**29  # bytes, above which images are not held in memory
_CHUNK = 2**24

Read = Callable[[NDArray[np.int64]], NDArray[Any]]


class Varying(NamedTuple):
    """The images as a data set's own random transforms give them, for training."""

    read: Read
    signature: str


class LazyImageArray:
    """Stands for an array (n, channels, height, width). Picking rows reads nothing; `np.asarray` does."""

    ndim = 4

    def __init__(
        self,
        read: Read,
        index: NDArray[np.int64],
        shape: Sequence[int],
        dtype: Any = np.uint8,
        varying: Varying | None = None,
    ) -> None:
        self._read, self._index, self.varying = read, index, varying
        self.shape, self.dtype = (len(index), *shape), np.dtype(dtype)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    def for_training(self) -> "LazyImageArray":
        read = self._read if self.varying is None else self.varying.read
        return LazyImageArray(read, self._index, self.shape[1:], self.dtype)

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple):
            return np.asarray(self)[index]
        picked = self._index[index if isinstance(index, int | slice) else np.asarray(index)]
        if not np.ndim(picked):
            return self._read(picked[None])[0]
        return LazyImageArray(self._read, picked, self.shape[1:], self.dtype, self.varying)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self._read(self._index) if len(self) else np.zeros(self.shape, self.dtype), dtype)

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return (row for chunk in chunks(self) for row in chunk)


def chunks(x: Any) -> Iterator[NDArray[Any]]:
    """An array or `LazyImageArray` as arrays of a modest size."""
    step = max(1, _CHUNK // math.prod(x.shape[1:]))
    return (np.asarray(x[start : start + step]) for start in range(0, len(x), step))


def transformed(x: Any, transform: Callable[[Any], Any]) -> Any:
    """`transform`, which keeps the images apart and uint8, applied whenever rows are read."""
    shape = transform(np.zeros((1, *x.shape[1:]), np.uint8)).shape[1:]
    return LazyImageArray(lambda rows: transform(np.asarray(x[rows])), np.arange(len(x)), shape)


def join(parts: Sequence[Any]) -> Any:
    """`np.concatenate`, which reads nothing if any part is `LazyImageArray`."""
    if not any(isinstance(part, LazyImageArray) for part in parts):
        return np.concatenate(parts)
    starts, shape = np.cumsum([0, *map(len, parts)]), parts[0].shape[1:]
    dtype = np.float32 if any(part.dtype == np.float32 for part in parts) else np.uint8

    def read(parts: Sequence[Any], rows: NDArray[np.int64]) -> NDArray[Any]:
        result, owners = np.empty((len(rows), *shape), dtype), np.searchsorted(starts, rows, "right") - 1
        for owner in np.unique(owners):
            result[owners == owner] = parts[owner][rows[owners == owner] - starts[owner]]
        return result

    signatures = [part.varying.signature for part in parts if getattr(part, "varying", None)]
    varying = Varying(partial(read, list(map(for_training, parts))), "".join(signatures)) if signatures else None
    return LazyImageArray(partial(read, parts), np.arange(starts[-1]), shape, dtype, varying)


def for_training(x: Any) -> Any:
    return x.for_training() if isinstance(x, LazyImageArray) else x


def in_file(path: Path, count: int, shape: Sequence[int]) -> Any:
    """The images that `path` holds as bare pixels."""

    def read(rows: NDArray[np.int64]) -> NDArray[np.uint8]:
        # The pages of a map count as the process's memory until it is closed, so each read has its own.
        return np.array(np.memmap(path, np.uint8, "r", shape=(count, *shape))[rows])

    return LazyImageArray(read, np.arange(count), shape)
