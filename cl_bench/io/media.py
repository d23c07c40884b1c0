"""The kinds of sample, and the files that hold them."""

from typing import Any, Literal

from numpy.typing import NDArray

Array = NDArray[Any]
Medium = Literal["image", "audio", "vector", "series", "text", "table", "tensor"]

NOUN = {
    "image": "images",
    "audio": "sounds",
    "vector": "feature vectors",
    "series": "time series",
    "text": "text",
    "table": "a table",
    "tensor": "tensors",
}
MEDIA: dict[str, Medium] = {
    **dict.fromkeys(".png .jpg .jpeg .jpe .jfif .bmp .gif .tif .tiff .webp .avif .ppm .pgm .pbm .jp2".split(), "image"),  # noqa: SIM905
    **dict.fromkeys(".wav .flac .ogg .oga .opus .mp3 .aif .aiff .au".split(), "audio"),  # noqa: SIM905
}
"""The medium of a file that is one sample, by its suffix."""
FILE_MEDIA = frozenset(MEDIA.values())

FEWEST_ROWS = 5
"""What fewer of the user's rows have in common tells of single ones."""
