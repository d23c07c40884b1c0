"""Images that a data set's own transforms have made. They reach the model as they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from ..common.errors import UsageError
from ..io.arrays import check_numeric
from ..io.dataset import RawDataset
from ..io.media import Array
from ..io.options import ReadOptions
from .base import S, Transform, place_in, refuse_image_options
from .sample_errors import SampleErrors


class TensorTransform(Transform):
    @classmethod
    def fit(cls, blank: S, datasets: Sequence[RawDataset], options: ReadOptions) -> S:
        refuse_image_options(datasets[0], options)
        return replace(blank, shape=datasets[0].splits[0].inputs.shape[1:])

    def forward(self, x: Tensor) -> Tensor:
        return x

    def convert(self, inputs: Any, origin: object, *, cache: bool = False, errors: SampleErrors | None = None) -> Array:
        if not isinstance(inputs, np.ndarray) or inputs.dtype.kind != "f":
            raise UsageError(f"This run takes floats as its data set's transforms gave them, and {origin} holds none.")
        check_numeric(inputs, f"x in {origin}")
        self.check_shape(inputs, origin)
        return self.checked(inputs.astype(np.float32), place_in(inputs, origin), errors)

    def convert_prepared(self, x: Array, origin: object, *, cache: bool = False) -> Array:
        self.check_shape(x, origin)
        return x / np.float32(255) if x.dtype == np.uint8 else x

    def describe_input(self) -> str:
        return f"x is float32 (n, {', '.join(map(str, self.settings.shape))}), as the data set's transforms give it."

    def examples(self, inputs: Array | None) -> Array:
        noise = np.random.RandomState(0).randn(12, *self.settings.shape).astype(np.float32)
        return noise if inputs is None else np.concatenate([inputs, noise])
