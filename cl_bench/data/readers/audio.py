"""Sounds as spectrogram images, by the recipe of AudioMNIST (Becker et al. 2018)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ...common.console import track
from ...common.errors import UsageError
from ..arrays import Array
from ..cache import cached

RATE = 8000
WINDOW = 455
HOP = 35
RANGE_DB = 80.0
SHAPE = (1, 32, 32)


def spectrogram(wave: Array) -> Array:
    """The first second of a mono wave at `RATE`, as a uint8 image of `SHAPE` with low frequencies at the bottom."""
    import librosa

    # In float32, processors round a few pixels in a million differently, and so disagree on the data's hash.
    second = librosa.util.fix_length(wave.astype(np.float64), size=RATE)
    magnitude = np.abs(librosa.stft(second, n_fft=WINDOW, hop_length=HOP))
    # A fixed range below the peak: loudness does not matter, and the floor on the peak keeps silence black.
    decibels = librosa.amplitude_to_db(magnitude, ref=max(float(magnitude.max()), 0.1), amin=1e-6, top_db=None)
    level = np.clip(1 + decibels[::-1] / RANGE_DB, 0, 1).astype(np.float32)
    small = Image.fromarray(level).resize((SHAPE[2], SHAPE[1]), Image.Resampling.BILINEAR)
    return np.array([np.round(np.asarray(small) * 255)], dtype=np.uint8)


def read_sound(path: Path) -> Array:
    import librosa
    import soundfile

    try:
        # Opened here, as librosa would answer a damaged file with an error that has no text.
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            wave, _ = librosa.load(sound, sr=RATE, mono=True, duration=1.0)
        if not len(wave):
            raise UsageError(f"The sound {path} is empty. Remove it, or replace it.")
        return spectrogram(wave)
    except (OSError, soundfile.SoundFileError, librosa.ParameterError) as error:
        reason = str(getattr(error, "error_string", None) or getattr(error, "strerror", None) or error).rstrip(".")
        raise UsageError(f"Cannot read the sound {path}: {reason}. Remove it, or save it as WAV or FLAC.") from error


def read_sounds(paths: Sequence[Path]) -> Array:
    """Spectrograms of `paths`: uint8 (n, 1, 32, 32). They are cached by the contents of the files.

    Args:
        paths: Sound files, of which the first second is read.

    Examples:
        >>> import soundfile
        >>> soundfile.write("tone.wav", np.sin(np.arange(8000)), 8000)
        >>> data.read_sounds([Path("tone.wav")]).shape
        (1, 1, 32, 32)
    """

    def compute() -> Array:
        return np.array([read_sound(path) for path in track(paths, "Reading sounds")], np.uint8).reshape(-1, *SHAPE)

    return cached(f"spectrogram float64 {RATE} {WINDOW} {HOP} {RANGE_DB} {SHAPE}", list(paths), compute)
