"""Feature vectors: an offset taken off in float64, and then one scale for all."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ..common.errors import UsageError
from ..io.arrays import check_numeric
from ..io.dataset import RawDataset
from ..io.media import Array
from ..io.options import ReadOptions
from ..io.table import Table, by_position
from . import scaling
from .base import S, Transform, in_chunks, place_in, refuse_image_options
from .numeric_columns import read_unnamed_numbers
from .sample_errors import SampleErrors
from .settings import TransformSettings


class VectorTransform(Transform):
    def __init__(self, settings: TransformSettings) -> None:
        super().__init__(settings)
        self.offset = torch.tensor(settings.offset or 0, dtype=torch.float64)

    @classmethod
    def fit(cls, blank: S, datasets: Sequence[RawDataset], options: ReadOptions) -> S:
        first = datasets[0]
        refuse_image_options(first, options)
        x = training_array(first)
        x = x.reshape(len(x), -1)
        return replace(blank, shape=x.shape[1:], offset=None if first.prepared else scaling.offset_of(x))

    def features(self, raw: Tensor) -> Tensor:
        """From float64 (n, columns), in the data's own units."""
        return raw

    def forward(self, raw: Tensor) -> Tensor:
        return cast(Tensor, self.standardize((self.features(raw.double()) - self.offset).float()))

    def decode(self, table: Table, cache: bool, errors: SampleErrors | None) -> Array:
        return read_unnamed_numbers(table, self.settings.shape[0], errors)

    def convert(self, inputs: Any, origin: object, *, cache: bool = False, errors: SampleErrors | None = None) -> Array:
        if isinstance(inputs, Table):
            raw = self.decode(inputs, cache, errors)
        else:
            if len(inputs):
                check_numeric(inputs, f"x in {origin}")
            raw = inputs.reshape(len(inputs), math.prod(inputs.shape[1:]))
            self.check_shape(raw if raw.shape[1:] == tuple(self.settings.shape) else inputs, origin)
            raw = raw if raw.dtype == np.float32 else raw.astype(np.float64, copy=False)
        return self.checked(in_chunks(self, raw), place_in(inputs, origin), errors)

    def features_by_column(self) -> dict[str, list[int]]:
        return {by_position(at): [at] for at in range(self.settings.shape[0])}

    def describe_input(self) -> str:
        return f"x is float32 (n, {self.settings.shape[0]}), in the data's own units."

    def examples(self, inputs: Array | None) -> Array:
        settings = self.settings
        centre, scale = np.array(settings.centre or 0) + np.array(settings.offset or 0), np.array(settings.scale or 1)
        if (coarse := np.flatnonzero((np.spacing(np.float32(np.abs(centre))) > 0.02 * scale) & (scale > 0))).size:
            raise UsageError(
                f"An exported model takes float32, which cannot hold feature {coarse[0] + 1}: it varies by "
                f"{scale[coarse[0]]:.3g} around {centre[coarse[0]]:.10g}. Subtract a constant from it, and train again."
            )
        noise = np.random.RandomState(0).randn(12, centre.size if centre.ndim else settings.shape[0])
        x = noise if inputs is None else np.concatenate([inputs, noise])
        return self.raw_of(x * scale + centre).astype(np.float32)

    def raw_of(self, features: Array) -> Array:
        """The inverse of `features`."""
        return features


def training_array(dataset: RawDataset) -> Array:
    x: Array = dataset.training_inputs
    if not len(x):
        raise UsageError(f"{dataset.origin} has no training samples. Give it some.")
    return x
