"""The readers that a data set's plugin may use."""

from collections.abc import Sequence

import numpy as np

from ..encoders.frozen import load_text_encoder
from ..encoders.spectrogram import read_sounds
from ..io.cells import text
from ..io.folders import FileListing
from ..io.images import resize
from ..io.media import Array

__all__ = ["FileListing", "encode_texts", "read_sounds", "resize"]


def encode_texts(texts: Sequence[str], encoder: str) -> Array:
    """The features that a run makes of texts: float32 (n, features).

    Args:
        texts: Of any length.
        encoder: The run's encoder, which the metadata of its exported file names.

    Examples:
        >>> data.encode_texts([], "unused").shape
        (0, 0)
    """
    if not len(texts):
        return np.zeros((0, 0), np.float32)
    return load_text_encoder(encoder).encode_all(list(map(text, texts)), cache=False)
