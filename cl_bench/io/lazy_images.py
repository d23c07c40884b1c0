"""Images that are too many for memory, and are read from a file or worked out when they are asked for."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGE = 2**29  # bytes, above which images are not held in memory
_CHUNK = 2**24

Read = Callable[[NDArray[np.int64]], NDArray[np.uint8]]


class LazyImageArray:
    """Stands for a uint8 array (n, channels, height, width). Picking rows reads nothing; `np.asarray` does."""

    ndim = 4
    dtype = np.dtype(np.uint8)

    def __init__(self, read: Read, index: NDArray[np.int64], shape: Sequence[int]) -> None:
        self._read, self._index = read, index
        self.shape = (len(index), *shape)
        self.size = self.nbytes = math.prod(self.shape)

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple):
            return np.asarray(self)[index]
        picked = self._index[index if isinstance(index, int | slice) else np.asarray(index)]
        return LazyImageArray(self._read, picked, self.shape[1:]) if np.ndim(picked) else self._read(picked[None])[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self._read(self._index) if len(self) else np.zeros(self.shape, np.uint8), dtype)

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

    def read(rows: NDArray[np.int64]) -> NDArray[np.uint8]:
        result, owners = np.empty((len(rows), *shape), np.uint8), np.searchsorted(starts, rows, "right") - 1
        for owner in np.unique(owners):
            result[owners == owner] = parts[owner][rows[owners == owner] - starts[owner]]
        return result

    return LazyImageArray(read, np.arange(starts[-1]), shape)


def in_file(path: Path, count: int, shape: Sequence[int]) -> Any:
    """The images that `path` holds as bare pixels."""

    def read(rows: NDArray[np.int64]) -> NDArray[np.uint8]:
        # The pages of a map count as the process's memory until it is closed, so each read has its own.
        return np.array(np.memmap(path, np.uint8, "r", shape=(count, *shape))[rows])

    return LazyImageArray(read, np.arange(count), shape)
