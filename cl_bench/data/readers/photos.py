"""Image files, read as a viewer shows them."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ...common.errors import UsageError, one_line
from .. import limits
from ..arrays import Array
from ..images import fit

DEFAULT_SIDE = 64
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
_QUARTER_TURNS = (5, 6, 7, 8)
_ORIENTATION = 0x0112


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Open an image, of which only the header is read until its pixels are asked for."""
    pillows_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None  # ours is higher: phones take 200 megapixels
    try:
        Image.init()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about damaged metadata
            with Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
                if image.width * image.height > limits.MAX_PIXELS:
                    raise UsageError(
                        f"{path} is {image.width:,} x {image.height:,}; the limit is {limits.MAX_PIXELS:,} pixels. "
                        "Scale it down."
                    )
                yield image
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = "it is empty, or no image" if isinstance(error, UnidentifiedImageError) else one_line(error)
        raise UsageError(f"Cannot read the image {path} ({cause}). Remove it, or replace it.") from error
    finally:
        Image.MAX_IMAGE_PIXELS = pillows_limit


def usual_size(paths: Sequence[Path]) -> tuple[int, int]:
    """Check every header, and return the (height, width) that most have if that is small, or else 64 x 64."""
    sizes: Counter[tuple[int, int]] = Counter()
    for path in paths:
        with _opened(path) as image:
            # The base method reads only what the header had. PNG's own would decode the pixels to look behind them.
            turned = image.format != "TIFF" and Image.Image.getexif(image).get(_ORIENTATION) in _QUARTER_TURNS
            sizes[image.size if turned else image.size[::-1]] += 1
    size, count = sizes.most_common(1)[0]
    return size if 2 * count > len(paths) and max(size) <= DEFAULT_SIDE else (DEFAULT_SIDE, DEFAULT_SIDE)


def read_image(path: Path, shape: tuple[int, ...], interpolation: str = "bilinear") -> Array:
    """uint8 pixels of `shape`: upright, laid on white where transparent, and stretched to fit."""
    with _opened(path) as image:
        image.draft(None, (4 * max(shape[1:]),) * 2)  # a large JPEG decodes much faster at a fraction of its size
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            image = _eight_bit(np.asarray(image), path)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return fit(image.convert("RGB"), shape, interpolation)


def _eight_bit(values: Array, path: Path) -> Image.Image:
    white = 1 if values.dtype.kind == "f" else 65_535
    if not (values.min() >= 0 and values.max() <= white):
        raise UsageError(
            f"The values of {path} run from {values.min():.4g} to {values.max():.4g}, outside 0 to {white:,}. "
            "Save it with 8 or 16 bits."
        )
    return Image.fromarray(np.round(values.astype(np.float32) * (255 / white)).astype(np.uint8))
