"""Sounds: each becomes the image of its spectrogram."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from ..common.errors import UsageError
from ..encoders import spectrogram
from ..io.dataset import RawDataset
from ..io.media import Array
from ..io.options import ReadOptions
from ..io.uploads import File
from .base import S, refuse_image_options
from .image import ImageTransform, shape_of_arrays
from .sample_errors import SampleErrors


class AudioTransform(ImageTransform):
    @classmethod
    def fit(cls, blank: S, datasets: Sequence[RawDataset], options: ReadOptions) -> S:
        first = datasets[0]
        refuse_image_options(first, options)
        if first.files:
            return replace(blank, shape=spectrogram.SHAPE, whole=True)
        if not first.prepared:
            raise UsageError(f"{first.origin} holds arrays, and sounds are read from files. Leave scenario.medium out.")
        return replace(blank, shape=shape_of_arrays(first))

    def read(self, file: File | Image.Image) -> Array:
        if isinstance(file, Image.Image):
            raise UsageError("This is an image, and this run is on sounds.")
        return spectrogram.read_sound(file, whole=self.settings.whole)

    def _from_files(self, files: Sequence[Any], cache: bool, errors: SampleErrors | None) -> Array:
        if cache and errors is None:
            return spectrogram.read_sounds(files, whole=self.settings.whole)
        return super()._from_files(files, cache, errors)

    def describe_input(self) -> str:
        return (
            "waveform is float32 (n, samples), from -1 to 1, with the channels averaged or, if they cancel, the "
            "loudest alone. rate is int64 (n,), the samples a second. Give sounds of unlike lengths one at a "
            "time, as padding changes them."
        )

    def _preview_file(self, file: Path) -> Array | Path:
        return file
