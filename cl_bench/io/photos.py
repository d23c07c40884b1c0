"""Image files, read as a viewer shows them."""

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, cast

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ..common.errors import UsageError, one_line
from . import limits
from .images import fit
from .media import Array
from .pixels import PIXEL_MAXIMA, Window, is_outside, stretched, window_fault
from .uploads import File, opened

SMALL = 64
"""The side up to which an image is small. A larger one is a photograph."""
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
_QUARTER_TURNS = (5, 6, 7, 8)
_ORIENTATION, _SUBFILE_TYPE = 0x0112, 0x00FE


def _identified(file: BinaryIO) -> Image.Image:
    """As `Image.open`, but without Pillow's limit on pixels, which is global, and lower than a phone's photographs."""
    Image.init()
    start = file.read(16)
    for factory, accepts in (Image.OPEN[name] for name in _FORMATS if name in Image.OPEN):
        if accepts is None or accepts(start) is True:
            file.seek(0)
            with suppress(SyntaxError, IndexError, TypeError, struct.error):
                return factory(file, "")
    raise UnidentifiedImageError


def _has_pages(image: Any) -> bool:
    """A phone's JPEG with a depth map, and a TIFF with smaller copies of itself, are still one picture."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return False
    if image.format != "TIFF":
        return True
    image.seek(1)
    is_smaller_copy = image.tag_v2.get(_SUBFILE_TYPE, 0) & 1
    image.seek(0)
    return not is_smaller_copy


@contextmanager
def _opened(path: File) -> Iterator[Image.Image]:
    """Open an image, of which only the header is read until its pixels are asked for."""
    try:
        # Given a path, Pillow maps an uncompressed file into memory, and scrambles one that is stored turned.
        with opened(path) as file, _identified(file) as image:
            if image.width * image.height > limits.MAX_PIXELS:
                raise UsageError(
                    f"{path} is {image.width:,} x {image.height:,}; the limit is {limits.MAX_PIXELS:,} pixels. "
                    "Scale it down."
                )
            if _has_pages(image):
                raise UsageError(
                    f"{path} has {cast(Any, image).n_frames} pages or frames, and a sample is one image. Save the "
                    "one that you mean, or each as a file of its own."
                )
            yield image
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        cause = "it is empty, or no image" if isinstance(error, UnidentifiedImageError) else one_line(error)
        raise UsageError(f"Cannot read the image {path} ({cause}). Remove it, or replace it.") from error


def survey(paths: Sequence[File]) -> tuple[tuple[int, int], tuple[str, int] | None, bool]:
    """Check every header. Returns the size and the scale to read the files at, and whether most are photographs.

    The (height, width) is the one that most have if that is small, or else 64 x 64. The scale is the type of those
    with more than 8 bits, and the value that stands for white in them.
    """
    sizes: Counter[tuple[int, int]] = Counter()
    highest: dict[str, float] = {}
    for path in paths:
        with _opened(path) as image:
            # The base method reads only what the header had. PNG's own would decode the pixels to look behind them.
            turned = image.format != "TIFF" and Image.Image.getexif(image).get(_ORIENTATION) in _QUARTER_TURNS
            sizes[image.size if turned else image.size[::-1]] += 1
            if kind := _deep_type(image):
                highest[kind] = max(highest.get(kind, 0), float(np.asarray(image).max()))
    size, count = sizes.most_common(1)[0]
    size = size if 2 * count > len(paths) and max(size) <= SMALL else (SMALL, SMALL)
    photographs = 2 * sum(count for own, count in sizes.items() if max(own) > SMALL) > len(paths)
    for kind, high in highest.items():
        choices = PIXEL_MAXIMA[:2] if kind == "float" else PIXEL_MAXIMA[1:]
        return size, (kind, next((pixel_max for pixel_max in choices if high <= pixel_max), choices[-1])), photographs
    return size, None, photographs


def deep_values(paths: Sequence[File], kind: str) -> Iterator[Array]:
    """The pixels of each image whose values are of this type."""
    for path in paths:
        with _opened(path) as image:
            yield from [np.asarray(image)] if _deep_type(image) == kind else ()


def _deep_type(image: Image.Image) -> str | None:
    return {"I": "uint16", "F": "float"}.get(image.mode[0])


def read_image(
    source: File | Image.Image,
    shape: tuple[int, ...],
    interpolation: str = "bilinear",
    pixel_max: tuple[str, int] | None = None,
    crop: tuple[float, bool] | None = None,
    window: Window | None = None,
) -> Array:
    """uint8 pixels of `shape`: upright, laid on white where transparent, and cropped or stretched to fit."""
    if isinstance(source, Image.Image):
        try:
            return fit(_as_shown(source.copy(), pixel_max, window, "the image"), shape, interpolation, crop)
        except (OSError, ValueError) as error:  # Pillow reads the pixels only now
            raise UsageError(f"Cannot read the image ({one_line(error)}).") from error
    with _opened(source) as image:
        image.draft(None, (4 * max(shape[1:]),) * 2)  # a large JPEG decodes much faster at a fraction of its size
        return fit(_as_shown(image, pixel_max, window, source), shape, interpolation, crop)


def _as_shown(
    image: Image.Image, trained: tuple[str, int] | None, window: Window | None, origin: object
) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if (kind := _deep_type(image)) and window and trained and trained[0] == kind:
        values = np.asarray(image)[None]
        if is_outside(values, window)[0]:
            raise UsageError(f"Most values of {origin} {window_fault(window)}.")
        image = Image.fromarray(stretched(values, window)[0])
    elif kind:
        values = np.asarray(image)
        # 32 bits have no usual range, so values that fit into 8 are taken as they are.
        usual = 1 if kind == "float" else 255 if image.mode == "I" and values.max() <= 255 else 65_535
        pixel_max = trained[1] if trained is not None and trained[0] == kind else usual
        if not (values.min() >= 0 and values.max() <= pixel_max):
            raise UsageError(
                f"The values of {origin} run from {values.min():.4g} to {values.max():.4g}, outside 0 to "
                f"{pixel_max:,}. Save it with 8 bits."
            )
        image = Image.fromarray(np.round(values.astype(np.float32) * (255 / pixel_max)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
