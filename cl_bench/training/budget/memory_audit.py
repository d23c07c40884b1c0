"""Finding the training samples that a method holds on to, whatever it declares."""

import gc
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from avalanche.benchmarks.utils import AvalancheDataset
from avalanche.training.templates.base import BaseTemplate
from torch import Tensor, nn

from ...data.batching import batches
from ...data.buffer import Buffer
from ...io.media import Array

_OPAQUE = (ModuleType, type, BaseTemplate, Buffer, torch.optim.Optimizer, nn.Parameter, str, bytes, int, float)
PIXEL_TOLERANCE = 0.25  # of one level in 255: half precision stays within it


class SampleFinder:
    """Recognises the rows of `parts`, which are the training inputs of a stream."""

    def __init__(self, parts: Sequence[Array]) -> None:
        self._parts = parts
        self._shape = parts[0].shape[1:]
        self._size, self._are_floats = math.prod(self._shape), parts[0].dtype != np.uint8

    @cached_property
    def _known(self) -> set[int]:
        return {hash(row.tobytes()) for part in self._parts for row in part}

    def count(self, roots: Iterable[object]) -> int:
        """How many distinct samples `roots` hold outside any `Buffer`."""
        found = {hash(row.tobytes()) for array in _arrays(list(roots)) for row in self._rows(array)}
        return len(found & self._known) if found else 0

    def _rows(self, array: Any) -> Iterator[Array]:
        """The array as samples in the stream's own number format, if it can be read so."""
        size = math.prod(array.shape)
        if not size or size % self._size:
            return
        for part in torch.as_tensor(array).detach().reshape(-1, self._size).split(1024):
            values = part.cpu().float()
            if self._are_floats:
                yield from values.numpy()
                continue
            values = values * 255 if part.is_floating_point() and values.max() <= 1 else values
            pixels = values.round().clamp(0, 255)
            exact = ((values - pixels).abs().amax(1) <= PIXEL_TOLERANCE) & (pixels.amax(1) > 0)
            rows = pixels[exact].to(torch.uint8)
            yield from rows.numpy()
            if self._shape[0] > 1:  # it may have been stored with the channels last
                yield from rows.view(-1, *self._shape[1:], self._shape[0]).permute(0, 3, 1, 2).numpy()


def _arrays(root: object) -> Iterator[Any]:
    """Every array that `root` keeps alive through attributes, containers and closures. A data set gives its rows."""
    seen, todo = set(), [root]
    while todo:
        value = todo.pop()
        if id(value) in seen or isinstance(value, _OPAQUE):
            continue
        seen.add(id(value))
        if isinstance(value, Tensor):
            if value.layout == torch.strided and not value.is_complex():
                yield value if value._base is None else value._base
        elif isinstance(value, np.ndarray):
            whole = value.base if isinstance(value.base, np.ndarray) else value
            if whole.dtype.kind in "iuf":
                yield np.array(whole, None if whole.dtype == np.uint8 else np.float32)
        elif isinstance(value, AvalancheDataset):
            if len(value):
                yield from (x for x, _, _ in batches(value, None, torch.device("cpu")))
        elif isinstance(value, FunctionType):
            todo += value.__closure__ or ()
        else:
            todo += gc.get_referents(value)
