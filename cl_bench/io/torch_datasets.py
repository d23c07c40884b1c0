"""Torch data sets, as their own transforms give them. A large one is read from again whenever rows are wanted."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common.errors import UsageError
from ..common.hashing import digest
from . import lazy_images
from .lazy_images import LazyImageArray, Varying
from .media import Array

_TRIED = 16  # samples, by which a transform is seen to be random


def is_dataset(value: object) -> bool:
    """Avalanche's are no subclasses of torch's."""
    kinds = (("torch.utils.data", "Dataset"), ("avalanche.benchmarks.utils.data", "AvalancheDataset"))
    return any(getattr(sys.modules.get(module), name, None) in type(value).__mro__ for module, name in kinds)


class _Reader:
    def __init__(self, dataset: Any, origin: str) -> None:
        if not hasattr(dataset, "__len__") or not len(dataset):
            raise UsageError(
                f"A data set of {origin} is empty, or has no length. Give one whose samples can be indexed."
            )
        self._dataset, self._origin, self._shape = dataset, origin, None
        self.shape: tuple[int, ...] = self.sample(0, seed=0)[0].shape
        self._shape = self.shape
        rows = np.arange(len(dataset))[:: -(-len(dataset) // _TRIED)]
        first, second = (np.stack([self.sample(row, seed + row)[0] for row in rows.tolist()]) for seed in (0, 1))
        self.signature = None if np.array_equal(first, second, equal_nan=True) else digest([first.tobytes()])
        """Of its random transforms, if it has any."""

    def sample(self, row: int, seed: int | None = None) -> tuple[Array, Any]:
        """Its input as float32, and its label."""
        import torch
        from PIL import Image

        from ..common.randomness import isolated

        if seed is not None:
            with isolated(seed, torch.device("cpu")):
                return self.sample(row)
        item = self._dataset[row]
        if not isinstance(item, Sequence) or len(item) < 2 or np.size(item[1]) != 1:
            raise UsageError(f"A sample of {self._origin} must be a pair of an input and one label.")
        x = np.asarray(item[0])
        x = np.atleast_3d(x).transpose(2, 0, 1) if isinstance(item[0], Image.Image) else x
        x = x[None] if x.ndim == 2 else x
        if x.dtype.kind not in "biuf" or x.ndim not in (1, 3) or self._shape not in (None, x.shape):
            raise UsageError(
                f"The input {row} of {self._origin} is {x.dtype} {x.shape}. All must be vectors or images of one "
                "shape: give the data set a transform that makes them so."
            )
        x = x / np.float32(255) if x.dtype == np.uint8 and x.ndim == 3 else x.astype(np.float32, copy=False)
        if not np.isfinite(x).all():
            raise UsageError(f"The input {row} of {self._origin} holds NaN or infinity. Correct it, or remove it.")
        return x, np.asarray(item[1]).item()

    def steady(self, row: int) -> tuple[Array, Any]:
        """The same each time: a random transform is drawn once for each row."""
        return self.sample(row, row if self.signature else None)

    def rows(self, rows: Array, *, steady: bool) -> Array:
        return np.stack([(self.steady if steady else self.sample)(row)[0] for row in rows.tolist()])


def read_datasets(datasets: Sequence[Any], trained_on: int, origin: str) -> list[tuple[Any, Array]]:
    """The inputs and the labels of each. The first `trained_on` are trained on with their transforms for training.

    Images are bytes if that loses nothing, and otherwise floats.
    """
    readers = [_Reader(one.eval() if hasattr(one, "with_transforms") else one, origin) for one in datasets]
    large = (
        sum(4 * len(one) * np.prod(reader.shape) for one, reader in zip(datasets, readers, strict=True))
        > lazy_images.LARGE
    )
    parts: list[tuple[Any, Array]] = []
    for at, (dataset, reader) in enumerate(zip(datasets, readers, strict=True)):
        count, is_image = len(dataset), len(reader.shape) == 3
        held, labels = np.empty((0 if large and is_image else count, *reader.shape), np.float32), []
        for row in range(count):
            held[row : row + 1], label = reader.steady(row)
            labels.append(label)
        varying = None
        if at < trained_on and is_image:
            random = _Reader(dataset.train(), origin) if hasattr(dataset, "with_transforms") else reader
            if random.signature or not np.array_equal(random.sample(0, 0)[0], reader.steady(0)[0]):
                varying = Varying(functools.partial(random.rows, steady=False), random.signature or "")
        read = held.__getitem__ if len(held) else functools.partial(reader.rows, steady=True)
        x = (
            LazyImageArray(read, np.arange(count), reader.shape, np.float32, varying)
            if varying or not len(held)
            else held
        )
        parts.append((x, np.array(labels)))
    if all(isinstance(x, np.ndarray) and x.ndim == 4 and _are_pixels(x) for x, _ in parts):
        return [((255 * x).round().astype(np.uint8), y) for x, y in parts]
    return parts


def _are_pixels(x: Array) -> bool:
    parts = lazy_images.chunks(x)
    return x.shape[1] in (1, 3) and all(
        np.array_equal((255 * one).round().clip(0, 255) / np.float32(255), one) for one in parts
    )
