"""Sound files."""

import numpy as np

from ..common.errors import UsageError
from . import limits
from .media import Array
from .uploads import File, opened


def _mono(wave: Array) -> Array:
    """The mean of (channels, samples) or, where they cancel each other, the loudest of them."""
    if wave.ndim == 1:
        return wave
    mean: Array = wave.mean(0)
    powers = wave.var(1)
    # The mean of unrelated channels keeps 1 / channels of their power.
    return mean if mean.var() >= powers.mean() / len(wave) / 2 else wave[powers.argmax()]


def read_wave(path: File, rate: int, seconds: float | None, *, after_silence: bool = False) -> Array:
    """The first `seconds` of a sound, or all of it, in mono at `rate`.

    At some rates librosa's resampler is inexact in its first samples. With `after_silence`, those are not the sound's.
    """
    import librosa
    import soundfile

    try:
        # Opened here, as librosa would answer a damaged file with an error that has no text.
        with opened(path) as file, soundfile.SoundFile(file) as sound:
            if seconds is None and sound.frames > limits.MAX_SECONDS * sound.samplerate:
                raise UsageError(f"The sound {path} lasts over an hour, which is the limit. Cut it into parts.")
            wave, _ = librosa.load(sound, sr=None, mono=False, duration=seconds)
            if wave.size:
                wave = np.pad(_mono(wave), (after_silence * sound.samplerate, 0))
                wave = librosa.resample(wave, orig_sr=sound.samplerate, target_sr=rate)[after_silence * rate :]
    except (OSError, soundfile.SoundFileError, librosa.ParameterError) as error:
        reason = str(getattr(error, "error_string", None) or getattr(error, "strerror", None) or error).rstrip(".")
        raise UsageError(f"Cannot read the sound {path}: {reason}. Remove it, or save it as WAV or FLAC.") from error
    if not wave.size:
        raise UsageError(f"The sound {path} is empty. Remove it, or replace it.")
    return wave
