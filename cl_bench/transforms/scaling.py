"""Bringing features to one scale, so that neither a column's unit nor its offset changes a result."""

import numpy as np

from ..io.media import Array

FAR = 1e6
"""An input that lies so many spreads from the training data is a fault in it, and no measurement."""
WIDEST = 20
"""The most spreads that a feature's first training values may span. Beyond that, values are compressed."""


def offset_of(x: Array) -> tuple[float, ...] | None:
    """What to take from each column in float64, where float32 would round its variation away."""
    middle = x.mean(0, dtype=np.float64)
    large = np.abs(middle) > 1000 * np.ptp(x, 0)
    return tuple(np.where(large, middle, 0).tolist()) if large.any() else None


def shared_scale(x: Array) -> Array:
    """For an encoder's features, which have one unit."""
    spread = x.std(0, dtype=np.float64)
    return np.full(spread.shape, float(np.median(spread[spread > 0])) if spread.any() else 1.0)


def own_scales(x: Array, centre: Array | None = None) -> Array:
    """Each feature's spread around `centre`, or around its mean. It is 0 where nothing varies."""
    low, high = x.min(0).astype(np.float64), x.max(0).astype(np.float64)
    variance = x.var(0, dtype=np.float64)
    if centre is not None:
        low, high = np.minimum(low, centre), np.maximum(high, centre)
        variance += (x.mean(0, dtype=np.float64) - centre) ** 2
    return np.where(high > low, np.maximum(np.sqrt(variance), (high - low) / WIDEST), 0)
