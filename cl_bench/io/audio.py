"""Sound files."""

from ..common.errors import UsageError
from . import limits
from .media import Array
from .uploads import File, opened


def read_wave(path: File, rate: int, seconds: float | None) -> Array:
    """The first `seconds` of a sound, or all of it, in mono at `rate`."""
    import librosa
    import soundfile

    try:
        # Opened here, as librosa would answer a damaged file with an error that has no text.
        with opened(path) as file, soundfile.SoundFile(file) as sound:
            if seconds is None and sound.frames > limits.MAX_SECONDS * sound.samplerate:
                raise UsageError(f"The sound {path} lasts over an hour, which is the limit. Cut it into parts.")
            wave, _ = librosa.load(sound, sr=rate, mono=True, duration=seconds)
    except (OSError, soundfile.SoundFileError, librosa.ParameterError) as error:
        reason = str(getattr(error, "error_string", None) or getattr(error, "strerror", None) or error).rstrip(".")
        raise UsageError(f"Cannot read the sound {path}: {reason}. Remove it, or save it as WAV or FLAC.") from error
    if not len(wave):
        raise UsageError(f"The sound {path} is empty. Remove it, or replace it.")
    return wave
