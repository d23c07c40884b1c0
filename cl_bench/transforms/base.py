"""What the transforms of all media share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ..common.errors import UsageError
from ..encoders.frozen import AUTO
from ..io.dataset import RawDataset
from ..io.media import NOUN, Array
from ..io.options import ReadOptions
from ..io.table import Table
from . import scaling
from .sample_errors import SampleErrors, report
from .settings import TransformSettings

S = TypeVar("S", bound=TransformSettings)
_SOFTNESS = 5
_VALUES_AT_ONCE = 2**21


class Standardize(nn.Module):
    """Centres and scales feature vectors. Without a scale, it leaves its input as it is."""

    def __init__(self, settings: TransformSettings) -> None:
        super().__init__()
        self._scaled, self._compressed = settings.scale is not None, settings.compressed
        self.centre = torch.tensor(settings.centre or 0, dtype=torch.float32)
        self.factors = torch.from_numpy(settings.factors) if self._scaled else torch.ones(())
        self.bound = float(self._compress(torch.tensor(settings.limit))) if self._scaled else 1e30
        """The largest value that it gives for a valid sample."""

    def _compress(self, z: Tensor) -> Tensor:
        """A later class may lie thousands of spreads from the first ones, and would drown every other feature."""
        if not self._compressed:
            return z
        excess = (z.abs() - scaling.WIDEST).clamp(min=0).double()  # so that all processors round it alike
        softened = scaling.WIDEST + _SOFTNESS * (1 + excess / _SOFTNESS).log()
        return torch.where(excess > 0, z.sign() * softened.float(), z)

    def forward(self, x: Tensor) -> Tensor:
        return self._compress((x - self.centre) / self.factors) if self._scaled else x

    def is_valid(self, z: Tensor) -> Tensor:
        """False for each sample that holds NaN, or a value that no measurement would have."""
        return (z.abs() <= self.bound).flatten(1).all(1)

    def array(self, x: Array) -> Array:
        return in_chunks(self, x) if self._scaled else x


@torch.no_grad()
def in_chunks(function: Callable[[Tensor], Tensor], x: Array, rows: int | None = None) -> Array:
    """`function` of an array, so many `rows` at a time that its temporaries stay small."""
    rows = rows or max(1, _VALUES_AT_ONCE // max(1, math.prod(x.shape[1:])))
    parts = [
        function(torch.from_numpy(np.array(x[i : i + rows], order="C"))).numpy() for i in range(0, max(1, len(x)), rows)
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Transform(nn.Module, ABC):
    """From the samples of one medium to a model's inputs.

    `forward` is all the arithmetic. `convert` decodes files or cells for it, in training and in `predict`, and `serve`
    calls it within an exported model.
    """

    takes_files: ClassVar[bool] = False
    """True if a sample is one file, or its bytes."""
    takes_strings: ClassVar[bool] = False
    """True if a string is a sample, and not a path."""

    def __init__(self, settings: TransformSettings) -> None:
        super().__init__()
        self.settings = settings
        self.standardize = Standardize(settings)

    @classmethod
    @abstractmethod
    def fit(cls, blank: S, datasets: Sequence[RawDataset], options: ReadOptions) -> S:
        """Fill in the settings for the training data of the first of `datasets`. `blank` has its medium and schema."""

    @classmethod
    def refine(cls, settings: S, inputs: Sequence[Sequence[Array]]) -> S:
        """The settings, once the training and the test inputs of each data set have been made by them."""
        return settings

    @abstractmethod
    def convert(self, inputs: Any, origin: object, *, cache: bool = False, errors: SampleErrors | None = None) -> Array:
        """`inputs` is a list of files, an array or a `Table`. With `errors`, a bad sample does not stop the others.

        With `cache`, what is slow to compute or too large for memory is kept on disk.
        """

    def convert_prepared(self, x: Array, origin: object, *, cache: bool = False) -> Array:
        """For samples that are already in the form that `Samples` holds."""
        return self.convert(x, origin, cache=cache)

    def convert_dataset(self, dataset: RawDataset) -> list[Array]:
        """The inputs of each split, for training."""
        convert = self.convert_prepared if dataset.prepared else self.convert
        self.check_files(dataset)
        return [convert(split.inputs, dataset.origin, cache=True) for split in dataset.splits]

    def serve(self, given: Tensor) -> tuple[Tensor, Tensor]:
        """From the input of an exported model: the model's input, and which samples hold nothing."""
        return self(given), torch.tensor([False])

    @abstractmethod
    def describe_input(self) -> str:
        """What the caller of an exported model must give it, in plain words."""

    @abstractmethod
    def examples(self, inputs: Array | None) -> Array:
        """What an export is checked on: some noise, and the model's `inputs` where they can be turned back."""

    def from_served(self, given: Array) -> Array:
        """The input of an exported model, as `convert` takes it."""
        return given

    def summary(self) -> str:
        """What the samples are read as."""
        return f"{NOUN[self.settings.medium]} of {' x '.join(map(str, self.settings.shape))}"

    def features_by_column(self) -> dict[str, list[int]]:
        """If the samples have columns: which of the model's input features each of them gives."""
        return {}

    def nearest_possible(self, x: Array) -> Array:
        """For made-up inputs of the model: ones like them that real samples could give."""
        return x

    def remarks(self, dataset: RawDataset) -> Iterator[str]:
        """What the user should know about how `dataset` is converted."""
        return iter(())

    def with_new_values(self, settings: S, datasets: Sequence[RawDataset]) -> S:
        """Its `settings` with a further feature for each value that later training data brings, such as a category."""
        return settings

    def warn_of_losses(self, dataset: RawDataset) -> None:
        """Warn if later data holds something that a transform fitted to earlier data takes away."""

    def preview(self, inputs: Any, row: int) -> Array | Path | None:
        """For a page: a sample as an image (channels, height, width), as curves (time, channels), or as a file."""
        return inputs[row].reshape(len(inputs[row]), -1) if isinstance(inputs, np.ndarray) else None

    def check_medium(self, medium: str, origin: object) -> None:
        if medium != self.settings.medium:
            raise UsageError(f"{origin} holds {NOUN[medium]}, and this run is on {NOUN[self.settings.medium]}.")

    def check_files(self, dataset: RawDataset) -> None:
        if dataset.files:
            self.check_medium(dataset.medium, dataset.origin)

    def check_shape(self, x: Array, origin: object) -> None:
        if x.shape[1:] != (shape := tuple(self.settings.shape)):
            raise UsageError(f"The samples of {origin} have the shape {x.shape[1:]}, and this run takes {shape}.")

    def checked(self, x: Array, place: Callable[[int], str], errors: SampleErrors | None) -> Array:
        """The model's inputs `x`, with zeros for each sample that is not valid."""
        for row in np.flatnonzero(~in_chunks(self.standardize.is_valid, x)).tolist():
            fault = "holds NaN" if np.isnan(x[row]).any() else "has a value far beyond those of the training data"
            report(errors, row, f"The {place(row)} {fault}.", "Correct it, or remove it.")
            x[row] = 0
        return x


def refuse_image_options(dataset: RawDataset, options: ReadOptions) -> None:
    for name, value in (("image_size", options.image_size), ("encoder", options.encoder)):
        if value not in (None, AUTO):
            raise UsageError(f"scenario.{name} is for images, which {dataset.origin} does not hold. Leave it out.")


def place_in(inputs: Any, origin: object) -> Callable[[int], str]:
    """What a message calls each sample."""
    return inputs.place if isinstance(inputs, Table) else lambda row: f"sample {row} of {origin}"
