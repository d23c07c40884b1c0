"""The two sets of spoken digits. Both name their files `DIGIT_SPEAKER_TAKE.wav`, and both are split by speaker."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

import cl_bench
from cl_bench.data import ArrayData, Samples, read_sounds

AUDIOMNIST_TEST = tuple(f"{speaker:02}" for speaker in (5, 13, 18, 22, 26, 32, 33, 42, 45, 51, 52, 60))
FSDD_TEST = ("yweweler",)  # the last by name

_NAME = re.compile(r"([0-9])_([a-z0-9]+)_([0-9]+)")


def read_spoken_digits(folder: Path, test_speakers: Collection[str]) -> ArrayData:
    """Samples are ordered by take, so that the first few cover every speaker and digit."""
    found: dict[tuple[int, str, int], Path] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() != ".wav" or any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        match = _NAME.fullmatch(path.stem.lower())
        if match is None:
            raise cl_bench.UsageError(f"{path} is not named DIGIT_SPEAKER_TAKE.wav. Rename it, or move it away.")
        other = found.setdefault((int(match[3]), match[2], int(match[1])), path)
        if other != path:
            raise cl_bench.UsageError(f"{other} and {path} are the same recording by name. Keep one of them.")
    keys = sorted(found)
    tested = np.array([speaker in test_speakers for _, speaker, _ in keys], dtype=bool)
    if tested.all() or not tested.any():
        raise cl_bench.UsageError(
            f"{folder} must hold WAV files of the test speakers ({', '.join(test_speakers)}) and of others. "
            "Copy the whole data set there."
        )
    samples = Samples(read_sounds([found[key] for key in keys]), np.array([key[2] for key in keys], dtype=np.int64))
    return ArrayData(samples[~tested], samples[tested], [str(digit) for digit in range(10)], "audio")
