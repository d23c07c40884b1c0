"""Arrays of images: what stands for white in them, and where their channels are."""

from collections.abc import Iterable

import numpy as np

from ..common.errors import UsageError
from .images import drop_alpha
from .media import Array

PIXEL_MAXIMA = (1, 255, 4095, 65_535)
Window = tuple[float, float]
"""The values that stand for black and for white."""
_NARROW = 0.25  # the share of its scale below which a range would keep too few of 8 bits' levels
_OVERSHOOT = 0.01  # of resampling


def fits(low: Array | float, high: Array | float, pixel_max: int) -> Array:
    return np.asarray((low >= -_OVERSHOOT * pixel_max) & (high <= (1 + _OVERSHOOT) * pixel_max))


def pixel_max_of(x: Array) -> int | None:
    """The value that stands for full brightness, if the values are pixels at all."""
    low, high, whole = float(x.min()), float(x.max()), x.dtype.kind != "f"
    if x.dtype == np.uint8:
        return 255 if high > 1 else 1
    usual = (
        pixel_max
        for pixel_max in (PIXEL_MAXIMA if x.dtype == np.uint16 else PIXEL_MAXIMA[:2])
        if pixel_max == 1 or high > 8 or whole
    )
    return next((pixel_max for pixel_max in usual if fits(low, high, pixel_max)), None)


def pixel_max_of_each(x: Array, trained: tuple[str, int] | None) -> Array:
    """For each image by itself, or 0 if none fits. An array of the training data's type has its scale."""
    low, high = (extreme(x, tuple(range(1, x.ndim))).astype(np.float64) for extreme in (np.min, np.max))
    choices: tuple[int, ...]
    choices = {"uint8": (255,), "uint16": (65_535,)}.get(x.dtype.name, (1, 255) if x.dtype.kind in "fb" else (255,))
    if trained is not None and trained[0] == type_of(x):
        choices = (trained[1], *choices)
    return np.select([fits(low, high, pixel_max) for pixel_max in choices], choices, 0)


def narrow_window(images: Iterable[Array], pixel_max: int) -> Window | None:
    """For images of over 8 bits that use little of their scale: their range, with a margin for later ones."""
    low, high = np.inf, -np.inf
    for values in images:
        low, high = min(low, float(values.min())), max(high, float(values.max()))
        if high - low >= _NARROW * pixel_max:
            return None
    return (max(0.0, low - (high - low) / 4), high + (high - low) / 4) if high > low else None


def stretched(x: Array, window: Window) -> Array:
    """As uint8."""
    (low, high), result = window, np.empty(x.shape, np.uint8)
    for i, values in enumerate(x):
        result[i] = ((values.astype(np.float64) - low) * (255 / (high - low))).round().clip(0, 255)
    return result


def is_outside(x: Array, window: Window) -> Array:
    """Which images would be mostly black or white."""
    return np.array([((values >= window[0]) & (values <= window[1])).mean() < 0.5 for values in x], bool)


def window_fault(window: Window) -> str:
    return f"lie outside {window[0]:.6g} to {window[1]:.6g}, the narrow range of the training images"


def type_of(x: Array) -> str:
    return "float" if x.dtype.kind == "f" else x.dtype.name


def as_pixels(x: Array, pixel_max: int | Array, origin: object) -> Array:
    """uint8 (n, channels, height, width). `pixel_max` is one value, or one for each image."""
    if x.ndim == 3:
        x = x[:, None]
    elif (x.shape[1] <= 4) == (x.shape[3] <= 4):
        raise UsageError(
            f"{origin} has the shape {x.shape}, so it is not clear which axis holds the channels. Exactly one of the "
            "second and the last must be of 1 to 4."
        )
    elif x.shape[3] <= 4:
        x = x.transpose(0, 3, 1, 2)
    if x.dtype != np.uint8 or np.any(pixel_max != 255):
        factors = np.broadcast_to(np.float32(255 / pixel_max), len(x))[:, None, None, None]
        scaled = np.empty(x.shape, np.uint8)
        for part in (slice(start, start + 256) for start in range(0, len(x), 256)):  # to hold no copy in floats
            scaled[part] = (x[part].astype(np.float32) * factors[part]).round().clip(0, 255)
        x = scaled
    return np.ascontiguousarray(drop_alpha(x))


def is_blank(x: Array) -> Array:
    """Which uint8 images (n, channels, height, width) are of one colour."""
    return np.asarray((x.max((2, 3)) == x.min((2, 3))).all(1))
