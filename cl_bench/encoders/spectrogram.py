"""Sounds as spectrogram images, by the recipe of AudioMNIST (Becker et al. 2018)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ..common.files import read_file
from ..io.audio import read_wave
from ..io.media import Array
from ..io.uploads import File
from .cache import cached_features

RATE = 8000
WINDOW = 455
HOP = 35
RANGE_DB = 80.0
SHAPE = (1, 32, 32)
FRAME = RATE // 50


def trimmed(wave: Array) -> Array:
    """Without the silence, or the steady noise, before and after the sound."""
    frames = np.pad(wave.astype(np.float64), (0, -len(wave) % FRAME)).reshape(-1, FRAME)
    decibels = 10 * np.log10(frames.var(1) + 1e-20)
    peak, floor = decibels.max(), np.percentile(decibels, 10)
    if peak < floor + 6:  # it is steady all through
        return wave
    loud = np.flatnonzero(decibels >= np.clip(floor + 6, peak - 35, max(peak - 20, min(floor + 3, peak))))
    return wave[max(0, loud[0] - 2) * FRAME : (loud[-1] + 3) * FRAME]


def spectrogram(wave: Array, *, whole: bool = False) -> Array:
    """The first second of a mono wave at `RATE`, as a uint8 image of `SHAPE` with low frequencies at the bottom.

    With `whole`, it is all of the wave but for the silence at its ends, and more than a second is squeezed to fit.
    """
    import librosa

    # In float32, processors round a few pixels in a million differently, and so disagree on the data's hash.
    wave = trimmed(wave) if whole else wave[:RATE]
    wave = librosa.util.fix_length(wave.astype(np.float64), size=max(RATE, len(wave)))
    magnitude = np.abs(librosa.stft(wave, n_fft=WINDOW, hop_length=min(HOP * len(wave) // RATE, WINDOW // 2)))
    # A fixed range below the peak: loudness does not matter, and the floor on the peak keeps silence black.
    decibels = librosa.amplitude_to_db(magnitude, ref=max(float(magnitude.max()), 0.1), amin=1e-6, top_db=None)
    level = np.clip(1 + decibels[::-1] / RANGE_DB, 0, 1).astype(np.float32)
    small = Image.fromarray(level).resize((SHAPE[2], SHAPE[1]), Image.Resampling.BILINEAR)
    return np.array([np.round(np.asarray(small) * 255)], dtype=np.uint8)


def read_sound(file: File, *, whole: bool = False) -> Array:
    return spectrogram(read_wave(file, RATE, None if whole else 1.0), whole=whole)


def read_sounds(paths: Sequence[str | Path], *, whole: bool = False) -> Array:
    """Spectrograms of `paths`: uint8 (n, 1, 32, 32). They are cached by the contents of the files.

    Args:
        paths: Sound files, of which the first second is read.
        whole: Whether to read all of each instead, but for the silence at its ends.

    Examples:
        >>> import soundfile
        >>> soundfile.write("tone.wav", np.sin(np.arange(8000)), 8000)
        >>> data.read_sounds(["tone.wav"]).shape
        (1, 1, 32, 32)
    """
    files = list(map(Path, paths))

    def compute(indices: Sequence[int]) -> Array:
        images = {index: read_sound(files[index], whole=whole) for index in dict.fromkeys(indices)}
        return np.stack([images[index] for index in indices])

    recipe = f"spectrogram float64 {RATE} {WINDOW} {HOP} {RANGE_DB} {SHAPE} {whole}"
    return cached_features(recipe, map(read_file, files), compute) if files else np.zeros((0, *SHAPE), np.uint8)
