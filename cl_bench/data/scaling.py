"""Bringing features to one scale, so that neither a column's unit nor its offset changes a result."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array

FAR = 1e6
"""An input that lies so many spreads from the training data is a fault in it, and no measurement."""
_OUTGROWN = 4  # the factor by which a feature's spread may grow along the stream
_WIDEST = 20  # the most units that a feature's training values may span


def offset_of(x: Array) -> tuple[float, ...] | None:
    """What to take from each column in float64, where float32 would round its variation away."""
    middle = x.mean(0, dtype=np.float64)
    large = np.abs(middle) > 1000 * np.ptp(x, 0)
    return tuple(np.where(large, middle, 0).tolist()) if large.any() else None


def shared_scale(x: Array) -> Array:
    """For an encoder's features, which have one unit."""
    spread = x.std(0, dtype=np.float64)
    return np.full(spread.shape, float(np.median(spread[spread > 0])) if spread.any() else 1.0)


def own_scales(parts: Sequence[Array]) -> Array:
    """Each feature's spread in the first part, unless later parts outgrow that. It is 0 where nothing varies."""
    counts = np.array([len(x) for x in parts])[:, None]
    means, variances = (np.stack([moment(x, 0, dtype=np.float64) for x in parts]) for moment in (np.mean, np.var))
    middle = (counts * means).sum(0) / counts.sum()
    whole = np.sqrt((counts * (variances + (means - middle) ** 2)).sum(0) / counts.sum())
    span = np.max([x.max(0) for x in parts], 0).astype(np.float64) - np.min([x.min(0) for x in parts], 0)
    first = np.sqrt(variances[0])
    return np.where(span > 0, np.maximum(np.where(whole > _OUTGROWN * first, whole, first), span / _WIDEST), 0)
