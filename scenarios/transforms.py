"""The changes that turn a data set into another domain. Each takes and returns uint8 (n, channels, height, width)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Images = NDArray[np.uint8]
Transform = Callable[[Images], Images]


def keep(x: Images) -> Images:
    return x


def invert(x: Images) -> Images:
    return np.invert(x)


def mirror(x: Images) -> Images:
    return x[..., ::-1].copy()


def rotate(degrees: float) -> Transform:
    """Anticlockwise. Quarter turns are exact; other angles are bilinear, with black corners."""

    def transform(x: Images) -> Images:
        if degrees % 90 == 0:
            return np.rot90(x, int(degrees // 90), axes=(2, 3)).copy()
        from scipy import ndimage

        return np.asarray(ndimage.rotate(x, degrees, axes=(2, 3), reshape=False, order=1), dtype=np.uint8)

    return transform


def permute(seed: int) -> Transform:
    """A fixed order of the pixels, which does not depend on the run's seed."""

    def transform(x: Images) -> Images:
        order = np.random.RandomState(seed).permutation(x.shape[2] * x.shape[3])
        return x.reshape(*x.shape[:2], len(order)).take(order, axis=2).reshape(x.shape)

    return transform


def with_edges(x: Images) -> Images:
    """Put a drawing of each image's edges before its channels: where Sobel's gradient is strongest, in white."""
    from scipy import ndimage

    grey = np.pad(x.sum(1, dtype=np.int32), ((0, 0), (1, 1), (1, 1)), mode="edge")
    kernel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    across, down = (ndimage.correlate(grey, k[None])[:, 1:-1, 1:-1] for k in (kernel, kernel.T))
    strength = across**2 + down**2
    ordered = np.sort(strength.reshape(len(x), -1))
    edges = strength > ordered[:, ordered.shape[1] * 4 // 5, None, None]
    return np.concatenate([255 * edges[:, None].astype(np.uint8), x], 1)
