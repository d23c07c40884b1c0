"""The readers that a data set's plugin may use."""

from ..io.folders import FileListing
from ..io.images import resize
from ..transforms.spectrogram import read_sounds

__all__ = ["FileListing", "read_sounds", "resize"]
