"""Sounds: each becomes the image of its spectrogram, or statistics of its log-mel spectrogram."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..common.errors import UsageError
from ..common.files import read_file
from ..encoders import log_mel, spectrogram
from ..encoders.cache import cached_features, encode_all
from ..encoders.frozen import AUTO
from ..io.audio import read_wave
from ..io.dataset import RawDataset
from ..io.labelled_tables import file_column
from ..io.media import Array
from ..io.options import ReadOptions
from ..io.table import Table
from ..io.uploads import File
from ..plugin.config import LOG_MEL
from .base import S, Transform, refuse_image_options
from .image import ImageTransform, shape_of_arrays
from .sample_errors import SampleErrors, report

_WAVEFORM = (
    "waveform is float32 (n, samples), from -1 to 1, with the channels averaged or, if they cancel, the loudest "
    "alone. rate is int64 (n,), the samples a second. Give sounds of unlike lengths one at a time, as padding "
    "changes them."
)


def _sound(file: File | Image.Image) -> File:
    if isinstance(file, Image.Image):
        raise UsageError("This is an image, and this run is on sounds.")
    return file


class AudioTransform(ImageTransform):
    @classmethod
    def fit(cls, blank: S, datasets: Sequence[RawDataset], options: ReadOptions) -> S:
        first = datasets[0]
        statistics = bool(first.files) and options.encoder in (AUTO, LOG_MEL)
        refuse_image_options(first, replace(options, encoder=None) if statistics else options)
        if statistics:
            return replace(blank, shape=(log_mel.FEATURES,), encoder=LOG_MEL, encoder_hash=LOG_MEL, whole=True)
        if first.files:
            return replace(blank, shape=spectrogram.SHAPE, whole=True)
        if not first.prepared:
            raise UsageError(f"{first.origin} holds arrays, and sounds are read from files. Leave scenario.medium out.")
        return replace(blank, shape=shape_of_arrays(first))

    def read(self, file: File | Image.Image) -> Array:
        return spectrogram.read_sound(_sound(file), whole=self.settings.whole)

    def _from_files(self, files: Sequence[Any], cache: bool, errors: SampleErrors | None) -> Array:
        if cache and errors is None:
            return spectrogram.read_sounds(files, whole=self.settings.whole)
        return super()._from_files(files, cache, errors)

    def describe_input(self) -> str:
        return _WAVEFORM

    def _preview_file(self, file: Path) -> Array | Path:
        return file


class SoundStatisticsTransform(Transform):
    takes_files = True

    @classmethod
    def fit(cls, blank: S, datasets: Sequence[RawDataset], options: ReadOptions) -> S:
        return AudioTransform.fit(blank, datasets, options)

    @classmethod
    def refine(cls, settings: S, inputs: Sequence[Sequence[Array]]) -> S:
        return replace(settings, blanks=any(50 * int((~train.any(1)).sum()) > len(train) for train, *_ in inputs))

    @cached_property
    def _log_mel(self) -> tuple[log_mel.LogMel]:
        """In a tuple, which keeps it out of the modules that an export traces."""
        return (log_mel.LogMel(),)

    def forward(self, statistics: Tensor) -> Tensor:
        return cast(Tensor, self.standardize(statistics))

    def _files(self, inputs: Any, origin: object) -> list[Any]:
        if isinstance(inputs, Table):
            return inputs.files(file_column(inputs, self.settings.schema, "audio"))
        if not isinstance(inputs, list):
            raise UsageError(f"This run is on sounds, which are read from files, and {origin} holds an array.")
        return inputs

    def convert(self, inputs: Any, origin: object, *, cache: bool = False, errors: SampleErrors | None = None) -> Array:
        files = self._files(inputs, origin)

        def statistics(index: int) -> Array:
            try:
                wave = read_wave(_sound(files[index]), log_mel.RATE, None, after_silence=True)
            except UsageError as error:
                report(errors, index, str(error))
                return np.zeros(log_mel.FEATURES, np.float32)
            return np.asarray(self._log_mel[0](torch.from_numpy(wave).float()))

        def encode(indices: Sequence[int]) -> Array:
            return np.stack(list(map(statistics, indices)))

        if not files:
            return np.zeros((0, log_mel.FEATURES), np.float32)
        if cache and errors is None:
            x = cached_features(f"{LOG_MEL} {log_mel.FEATURES}", map(read_file, files), encode, 1)
        else:
            x = encode_all(len(files), encode, 1)
        if errors is not None and not self.settings.blanks:
            errors.blank.update(set(np.flatnonzero(~x.any(1)).tolist()) - set(errors))
        return self.standardize.array(x)

    def serve(self, given: Tensor) -> tuple[Tensor, Tensor]:
        return self(given), (given == 0).all(1) & (not self.settings.blanks)

    def describe_input(self) -> str:
        return _WAVEFORM

    def examples(self, inputs: Array | None) -> Array:
        return np.array([self.settings.centre], np.float32)

    def summary(self) -> str:
        return "sounds"

    def preview(self, inputs: Any, row: int) -> Array | Path | None:
        return cast(Path, self._files(inputs[row : row + 1], "")[0])
