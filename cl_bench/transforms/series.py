"""Time series as features: levels and pooled random convolutions (after Dempster et al. 2020), and MiniRocket's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..common.errors import UsageError
from ..encoders.minirocket import MiniRocket
from ..io.arrays import check_numeric
from ..io.dataset import RawDataset
from ..io.media import Array
from ..io.options import ReadOptions
from ..io.table import Table
from . import scaling
from .base import S, Transform, in_chunks, place_in, refuse_image_options
from .numeric_columns import read_schema_numbers, read_unnamed_numbers
from .sample_errors import SampleErrors, report
from .settings import TransformSettings
from .vector import training_array

KERNELS = 24  # for each dilation, and more for many channels
WIDTH = 9
SEGMENTS = 4


class SeriesFeatures(nn.Module):
    """From standardised (n, time, channels) to (n, features). The same shape always gets the same kernels."""

    segments: Tensor
    kernels: Tensor
    biases: Tensor

    def __init__(self, steps: int, channels: int) -> None:
        super().__init__()
        random = np.random.RandomState(0)  # the legacy generator never changes its stream
        self.dilations = sorted({int(d) for d in np.geomspace(1, max(1, (steps - 1) / (WIDTH - 1) / 2), 4)})
        count = len(self.dilations), min(8 * KERNELS, max(KERNELS, 4 * channels))
        weights = random.randn(*count, channels, WIDTH)
        weights -= weights.mean(3, keepdims=True)
        # Every kernel reads one channel, in turn, and half of them also read others.
        reads = (random.rand(*count, channels) < 2 / channels) & (random.rand(*count, 1) < 0.5)
        reads |= np.arange(count[0] * count[1]).reshape(*count, 1) % channels == np.arange(channels)
        weights *= reads[..., None]
        weights /= np.sqrt(np.square(weights).sum((2, 3), keepdims=True))
        parts = min(SEGMENTS, steps)
        members = np.arange(steps)[:, None] * parts // steps == np.arange(parts)
        buffers = {"kernels": weights, "biases": random.uniform(-0.5, 0.5, count), "segments": members / members.sum(0)}
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(1, 2)
        level = x.mean(2, keepdim=True)
        parts = [(x @ self.segments).flatten(1), (x - level).square().mean(2).sqrt()]
        for kernels, biases, dilation in zip(self.kernels, self.biases, self.dilations, strict=True):
            response = functional.conv1d(x - level, kernels, biases, padding=dilation * (WIDTH // 2), dilation=dilation)
            parts += [response.amax(2), response.relu().mean(2)]
        return torch.cat(parts, 1)


class SeriesTransform(Transform):
    def __init__(self, settings: TransformSettings) -> None:
        super().__init__(settings)
        self.mean, self.deviation = torch.tensor(settings.normalization, dtype=torch.float64)
        self.features, self.rocket = SeriesFeatures(*settings.shape), MiniRocket(*settings.shape)
        self.biases = None if settings.biases is None else torch.tensor(settings.biases)

    @classmethod
    def fit(cls, blank: S, datasets: Sequence[RawDataset], options: ReadOptions) -> S:
        first = datasets[0]
        refuse_image_options(first, options)
        x = training_array(first)
        if blank.schema is not None:
            x = _without_gaps(read_schema_numbers(first.training_inputs, blank.schema, None), first.training_inputs)
        if x.ndim > 3:
            raise UsageError(f"The samples of {first.origin} have the shape {x.shape[1:]}, which no time series has.")
        x = np.atleast_3d(np.ascontiguousarray(x))
        mean, deviation = x.mean((0, 1), dtype=np.float64), x.std((0, 1), dtype=np.float64)
        deviation = np.where(deviation > 0, deviation, 1)
        some = torch.from_numpy((x[:: -(-len(x) // 500)] - mean) / deviation).float()
        biases = MiniRocket(*x.shape[1:]).biases_for(some).double().round(decimals=3).tolist()
        return replace(blank, shape=x.shape[1:], normalization=(mean.tolist(), deviation.tolist()), biases=biases)

    def forward(self, raw: Tensor) -> Tensor:
        """From (n, time, channels), in the data's own units."""
        x = ((raw.double() - self.mean) / self.deviation).float()
        sound = (x.abs() <= scaling.FAR).flatten(1).all(1, keepdim=True)
        features = self.features(x)
        if self.biases is not None:
            features = torch.cat([features, self.rocket(x, self.biases)], 1)
        return torch.where(sound, self.standardize(features), torch.inf)

    def _array(self, inputs: Any, errors: SampleErrors | None) -> Array:
        """A table has a series of one channel in each row."""
        if not isinstance(inputs, Table):
            return np.atleast_3d(inputs)
        schema, (steps, channels) = self.settings.schema, self.settings.shape
        if channels > 1:
            self.check_medium("table", inputs.path)
        rows = read_schema_numbers(inputs, schema, errors) if schema else read_unnamed_numbers(inputs, steps, errors)
        return _without_gaps(rows, inputs, errors)[..., None]

    def convert(self, inputs: Any, origin: object, *, cache: bool = False, errors: SampleErrors | None = None) -> Array:
        raw = self._array(inputs, errors)
        if len(raw):
            check_numeric(raw, f"x in {origin}")
        self.check_shape(raw, origin)
        raw = raw if raw.dtype == np.float32 else raw.astype(np.float64, copy=False)
        for row in np.flatnonzero(np.isnan(raw).any((1, 2))).tolist():
            report(errors, row, f"The sample {row} of {origin} holds NaN.", "Correct it, or remove it.")
        return self.checked(in_chunks(self, raw, max(1, 2**12 // raw.shape[1])), place_in(inputs, origin), errors)

    def describe_input(self) -> str:
        steps, channels = self.settings.shape
        return f"x is float32 (n, {steps}, {channels}): time, then channels, in their own units."

    def examples(self, inputs: Array | None) -> Array:
        shape = self.settings.shape
        walks = np.random.RandomState(0).randn(24, *shape).cumsum(1) / np.sqrt(shape[0])
        return np.asarray(self.mean.numpy() + self.deviation.numpy() * walks, np.float32)

    def preview(self, inputs: Any, row: int) -> Array | Path | None:
        return np.asarray(self._array(inputs[row : row + 1], SampleErrors())[0])


def _without_gaps(rows: Array, table: Table, errors: SampleErrors | None = None) -> Array:
    for row in np.flatnonzero(np.isnan(rows).any(1)).tolist():
        report(errors, row, f"The series in {table.place(row)} has a gap.", "Fill it in, or remove the row.")
    return rows
