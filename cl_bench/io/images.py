"""Bringing images to one size and one set of channels."""

import math

import numpy as np
from PIL import Image

from . import lazy_images, limits
from .media import Array


def resize(x: Array, shape: tuple[int, ...], interpolation: str = "bilinear") -> Array:
    """Bring images to another size and number of channels.

    Args:
        x: uint8 (n, 1 or 3, height, width).
        shape: The new (1 or 3, height, width).
        interpolation: One of Pillow's filters, such as `bicubic`.

    Examples:
        >>> data.resize(np.zeros((2, 1, 8, 8), np.uint8), (3, 4, 4)).shape
        (2, 3, 4, 4)
    """
    return fit_all(x, shape, interpolation, None)


def fit_all(x: Array, shape: tuple[int, ...], interpolation: str, crop: tuple[float, bool] | None) -> Array:
    if x.shape[1:] == shape and (crop is None or crop[0] == 1):
        return x
    result = np.empty((len(x), *shape), np.uint8)
    for i, pixels in enumerate(x):
        image = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
        result[i] = fit(image, shape, interpolation, crop)
    return result


def resized(x: Array, shape: tuple[int, ...], origin: object = "The images") -> Array:
    """As `resize`. If the result is large, each image is resized whenever it is read."""
    limits.check_images(len(x) * math.prod(shape), origin)
    if x.shape[1:] == shape or len(x) * math.prod(shape) <= lazy_images.LARGE:
        return resize(x, shape)
    lazy: Array = lazy_images.transformed(x, lambda part: resize(part, shape))
    return lazy


def fit(
    image: Image.Image, shape: tuple[int, ...], interpolation: str = "bilinear", crop: tuple[float, bool] | None = None
) -> Array:
    """One grey or RGB image as an array of `shape`. `crop` is the middle share to read, and whether of both sides."""
    channels, height, width = shape
    share, of_both = crop or (1, True)
    across, down = (share * (side if of_both else min(image.size)) for side in image.size)
    left, top = (image.width - across) / 2, (image.height - down) / 2
    image = image.resize(
        (width, height), Image.Resampling[interpolation.upper()], (left, top, left + across, top + down)
    )
    image = image.convert("L" if channels == 1 else "RGB")
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def drop_alpha(x: Array) -> Array:
    """Lay uint8 images (n, channels, height, width) on white, as a viewer shows them, if they have an alpha channel."""
    if x.shape[1] not in (2, 4):
        return x
    result = np.empty_like(x[:, :-1])
    for i, pixels in enumerate(x):
        colour, alpha = pixels[:-1].astype(np.uint16), pixels[-1:].astype(np.uint16)
        result[i] = (colour * alpha + 255 * (255 - alpha) + 127) // 255
    return result
