"""Images: one size and one set of channels, and then any frozen encoder."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..common.console import track
from ..common.errors import UsageError
from ..common.files import read_file
from ..encoders.cache import cached_features, decoded, encode_all, note_files
from ..encoders.frozen import ImageEncoder, load_image_encoder
from ..encoders.patches import PatchEncoder
from ..encoders.resampling import resample
from ..io import lazy_images, limits, photos
from ..io.arrays import check_finite, check_numeric, check_one_shape, pixel_maxima
from ..io.dataset import RawDataset
from ..io.images import fit_all, resize, resized
from ..io.labelled_tables import file_column
from ..io.media import NOUN, Array
from ..io.options import ReadOptions
from ..io.pixels import (
    Window,
    as_pixels,
    is_blank,
    is_outside,
    narrow_window,
    pixel_max_of,
    pixel_max_of_each,
    stretched,
    type_of,
    window_fault,
)
from ..io.table import Table
from ..io.uploads import File
from .base import S, Transform
from .sample_errors import SampleErrors, report


class ImageTransform(Transform):
    takes_files = True

    @classmethod
    def fit(cls, blank: S, datasets: Sequence[RawDataset], options: ReadOptions) -> S:
        """The images get colour if any of `datasets` may have it."""
        first, side = datasets[0], options.image_size
        size: tuple[int, ...]
        if first.files:
            size, pixel_max, photographs = photos.survey(first.files)
        else:
            size, pixel_max = shape_of_arrays(first)[1:], None
            photographs = max(size) > photos.SMALL
            if not first.prepared:
                pixel_max = type_of(first.splits[0].inputs), pixel_maxima(first.splits, first.origin)[0]
        window = _window_of(first, *pixel_max) if pixel_max and pixel_max[0] in ("uint16", "float") else None
        settings = replace(blank, pixel_max=pixel_max, window=window).with_encoder_for(options, photographs=photographs)
        if settings.encoder is not None:
            return settings
        grey = all(not one.files and one.medium == "image" and shape_of_arrays(one)[0] == 1 for one in datasets)
        return replace(settings, shape=(1 if grey else 3, *((side, side) if side else size)))

    @classmethod
    def refine(cls, settings: S, inputs: Sequence[Sequence[Array]]) -> S:
        """Images that are all grey get one channel, however their files were saved."""
        if settings.encoder is not None:
            return settings
        if all(is_grey(x) for splits in inputs for x in splits):
            settings = replace(settings, shape=(1, *settings.shape[1:]))
        samples = (np.asarray(train[:: max(1, len(train) // 500)]) for train, *_ in inputs)
        return replace(settings, blanks=any(50 * int(is_blank(x).sum()) > len(x) for x in samples))

    @cached_property
    def _encoder(self) -> ImageEncoder:
        encoder = load_image_encoder(str(self.settings.encoder), self.settings.shape[-1])
        self.settings.check_weights(encoder)
        return encoder

    @cached_property
    def _patches(self) -> PatchEncoder:
        return PatchEncoder(str(self.settings.encoder), tuple(self.settings.shape), self.settings.patches or {})

    def _as_inputs(self, x: Array, cache: bool) -> Array:
        """From pixels of the run's shape."""
        return x if self.settings.patches is None else self._patches.encode(x, cache=cache)

    def forward(self, pixels: Tensor) -> Tensor:
        """From (n, channels, height, width) in 0..255."""
        if not self.settings.is_pretrained:
            return pixels / 255 if self.settings.patches is None else cast(Tensor, self._patches(pixels / 255))
        return cast(Tensor, self.standardize(self._encoder.features(pixels, self.settings.normalization)))

    def _encoded(self, count: int, contents: Iterable[bytes] | None, image: Callable[[int], Array]) -> Array:
        """`forward`, a few images at a time. The features are cached if the images' `contents` are given."""

        def encode(indices: Sequence[int]) -> Array:
            return self._encoder.encode(np.stack([image(i) for i in indices]), self.settings.normalization)

        if contents is None:
            return self.standardize.array(encode_all(count, encode))
        key = f"{self.settings.unscaled().recipe} {self._encoder.cache_key}"
        return self.standardize.array(cached_features(key, contents, encode))

    def convert(self, inputs: Any, origin: object, *, cache: bool = False, errors: SampleErrors | None = None) -> Array:
        """Without an encoder, the pixels stay bytes until a batch of them is read."""
        if isinstance(inputs, Table):
            inputs = inputs.files(file_column(inputs, self.settings.schema, self.settings.medium))
        if isinstance(inputs, list):
            return self._as_inputs(self._from_files(inputs, cache, errors), cache and errors is None)
        if len(inputs):
            check_numeric(inputs, f"x in {origin}")
        if inputs.ndim == 2:
            self.check_shape(inputs, origin)
        inputs = self._within_window(inputs, origin, errors)
        maxima = pixel_max_of_each(inputs, self.settings.pixel_max)
        for row in np.flatnonzero(maxima == 0).tolist():
            report(
                errors,
                row,
                f"The sample {row} of {origin} has values that are no pixels: scale them to 0..1 or 0..255.",
            )
        if maxima.min(initial=1) == 0:
            inputs = np.where(np.expand_dims(maxima > 0, tuple(range(1, inputs.ndim))), inputs, 0)
        x = as_pixels(inputs, np.maximum(maxima, 1), origin)
        if errors is not None and not self.settings.blanks:
            errors.blank.update(np.flatnonzero(is_blank(x)).tolist())
        return self.convert_prepared(x, origin, cache=cache)

    def _within_window(self, x: Array, origin: object, errors: SampleErrors | None = None) -> Array:
        """Images of the training data's type as uint8, if that had a narrow range."""
        window, trained = self.settings.window, self.settings.pixel_max
        if window is None or trained is None or trained[0] != type_of(x):
            return x
        for row in np.flatnonzero(is_outside(x, window)).tolist():
            report(errors, row, f"Most values of sample {row} of {origin} {window_fault(window)}.")
        return stretched(x, window)

    def read(self, file: File | Image.Image) -> Array:
        """One file as uint8 pixels."""
        how = self.settings
        return photos.read_image(file, how.shape, how.interpolation, how.pixel_max, how.crop, how.window)

    def _from_files(self, files: Sequence[Any], cache: bool, errors: SampleErrors | None) -> Array:
        shape = self.settings.shape

        def image(index: int) -> Array:
            try:
                pixels = self.read(files[index])
            except UsageError as error:
                report(errors, index, str(error))
                return np.zeros(shape, np.uint8)
            if errors is not None and not self.settings.blanks and is_blank(pixels[None])[0]:
                errors.blank.add(index)
            return pixels

        cache = cache and errors is None
        if self.settings.is_pretrained:
            return self._encoded(len(files), map(read_file, files) if cache else None, image)
        size = len(files) * math.prod(shape)
        limits.check_images(size, "The images")
        note_files(files if cache else ())
        if cache and size > lazy_images.LARGE:
            return decoded(files, shape, self.read, (self.settings.pixel_max, self.settings.window))
        x = np.empty((len(files), *shape), np.uint8)
        for i in track(range(len(files)), f"Reading {NOUN[self.settings.medium]}"):
            x[i] = image(i)
        return x

    def convert_prepared(self, x: Array, origin: object, *, cache: bool = False) -> Array:
        shape, interpolation = self.settings.shape, self.settings.interpolation
        if x.ndim == 2:
            self.check_shape(x, origin)
        elif x.dtype != np.uint8:
            raise UsageError(f"This run is on pixels, and the transforms of {origin} give other values.")
        if not self.settings.is_pretrained:
            return self._as_inputs(resized(x, shape, origin), cache)
        if not len(x):
            return self.convert_prepared(np.zeros((1, *x.shape[1:]), np.uint8), origin)[:0]
        contents = (repr(row.shape).encode() + row.tobytes() for row in x) if cache else None
        return self._encoded(
            len(x), contents, lambda i: fit_all(x[i][None], shape, interpolation, self.settings.crop)[0]
        )

    def convert_dataset(self, dataset: RawDataset) -> list[Array]:
        """An array of training images has one scale, which the brightest of them tells."""
        splits, origin = dataset.splits, dataset.origin
        if dataset.files:
            self.check_files(dataset)
            x, first = self.convert(dataset.files, origin, cache=True), len(splits[0].index)
            return [x[:first], x[first:]][: len(splits)]
        if dataset.prepared or not isinstance(splits[0].inputs, np.ndarray) or splits[0].inputs.ndim == 2:
            return super().convert_dataset(dataset)
        check_finite(splits, origin)
        splits = [replace(split, inputs=self._within_window(split.inputs, origin)) for split in splits]
        inputs, trained = [], self.settings.pixel_max
        for split, most in zip(splits, pixel_maxima(splits, origin), strict=True):
            kind = type_of(split.inputs)
            if trained is not None and trained[0] == kind and (kind, most) != ("float", 1):
                most = max(most, trained[1])  # these may just be darker than the training images
            inputs.append(as_pixels(split.inputs, most, origin))
        check_one_shape(inputs, splits, origin)
        return [self.convert_prepared(x, origin, cache=True) for x in inputs]

    def nearest_possible(self, x: Array) -> Array:
        return x if x.ndim == 2 else x.round().clip(0, 255).astype(np.uint8)

    def serve(self, given: Tensor) -> tuple[Tensor, Tensor]:
        pixels = resample(given, self.settings.shape, self.settings.interpolation, self.settings.crop)
        blank = (pixels.amax((2, 3)) == pixels.amin((2, 3))).all(1)
        return self(pixels), torch.tensor([False]) if self.settings.blanks else blank

    def describe_input(self) -> str:
        window = self.settings.window
        scale = f" Map the values {window[0]:.6g} to {window[1]:.6g} of your images onto 0 to 255." if window else ""
        return f"x is uint8 (n, height, width, 3): upright RGB images of any one size.{scale}"

    def remarks(self, dataset: RawDataset) -> Iterator[str]:
        if window := self.settings.window:
            yield f"The images use little of their scale, so {window[0]:.6g} is black and {window[1]:.6g} is white."

    def examples(self, inputs: Array | None) -> Array:
        shape = (3, *self.settings.shape[1:])
        noise = resize(np.random.RandomState(0).randint(0, 256, (12, 3, 5, 5), np.uint8), shape)
        noise[0] = 128
        own = [] if inputs is None or self.settings.encoder else [resize(inputs, shape)]
        return np.concatenate([*own, noise]).transpose(0, 2, 3, 1)

    def from_served(self, given: Array) -> Array:
        return given.transpose(0, 3, 1, 2)

    def warn_of_losses(self, dataset: RawDataset) -> None:
        if self.settings.shape[0] == 1 and self.settings.medium == "image" and _has_colour(dataset):
            warnings.warn(
                f"{dataset.name} has colour, and the model was trained on grey images, so it is made grey. "
                "Classes that differ only in colour cannot be told apart.",
                stacklevel=1,
            )

    def preview(self, inputs: Any, row: int) -> Array | Path | None:
        if isinstance(inputs, np.ndarray):
            x = self._within_window(inputs[row : row + 1], "", SampleErrors())
            return np.asarray(as_pixels(x, pixel_max_of_each(x, self.settings.pixel_max), "")[0])
        if isinstance(inputs, Table):
            return self.preview(
                inputs[row : row + 1].files(file_column(inputs, self.settings.schema, self.settings.medium)), 0
            )
        return self._preview_file(inputs[row])

    def _preview_file(self, file: Path) -> Array | Path:
        return photos.read_image(file, (3, 96, 96), pixel_max=self.settings.pixel_max, window=self.settings.window)


def _window_of(dataset: RawDataset, kind: str, pixel_max: int) -> Window | None:
    x = dataset.splits[0].inputs
    rows = np.arange(len(x))[dataset.rows[0]]  # those for training
    return narrow_window(
        photos.deep_values([x[i] for i in rows], kind) if dataset.files else (x[i] for i in rows), pixel_max
    )


def shape_of_arrays(dataset: RawDataset) -> tuple[int, ...]:
    x = dataset.splits[0].inputs
    if x.ndim == 2:
        raise UsageError(f"The samples of {dataset.origin} are vectors. Give images a height and a width.")
    return tuple(x.shape[1:] if dataset.prepared else as_pixels(x[:0], 255, dataset.origin).shape[1:])


def is_grey(x: Array) -> bool:
    """True for images that have three equal channels."""
    return x.ndim == 4 and x.shape[1] == 3 and all((image == image[0]).all() for image in x)


def _has_colour(dataset: RawDataset) -> bool:
    """True if any of about 50 sampled images has colour."""
    if files := dataset.files:
        return not is_grey(
            np.stack([photos.read_image(file, (3, 16, 16)) for file in files[:: max(1, len(files) // 50)]])
        )
    x = dataset.splits[0].inputs
    x = np.asarray(x[:: max(1, len(x) // 50)])
    x = x if dataset.prepared or not len(x) else as_pixels(x, pixel_max_of(x) or 255, dataset.origin)
    return bool(x.ndim == 4 and x.shape[1] == 3 and not is_grey(x))
