"""From an encoder's features back to a picture, so that a report can show what a model generates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..io.images import resize
from ..io.media import Array

EXAMPLES = 6000
MAX_SIDE = 32
RIDGE = 0.01


def _with_bias(features: Array) -> Array:
    return np.pad(np.asarray(features, np.float32), ((0, 0), (0, 1)), constant_values=1)


@dataclass(frozen=True)
class Drawing:
    """A ridge regression from features to pixels. It serves pictures alone, and no learner sees it."""

    features: Array
    images: Array

    @classmethod
    def of(cls, features: Sequence[Array], images: Sequence[Array]) -> Self:
        """From an even share of the samples of each experience."""
        step = -(-sum(map(len, images)) // EXAMPLES)
        some = np.concatenate([np.asarray(part[::step]) for part in images])
        shape = (some.shape[1], *(min(side, MAX_SIDE) for side in some.shape[2:]))
        return cls(np.concatenate([part[::step] for part in features]), resize(some, shape))

    def __call__(self, features: Array) -> Array:
        """The images in [0, 1] that have about these features."""
        known = _with_bias(self.features)
        products = (known.T @ known).astype(np.float64)
        ridge = np.r_[np.full(len(products) - 1, RIDGE * products.diagonal().mean()), 0] + 1e-6
        shares = np.linalg.solve(products + np.diag(ridge), _with_bias(features).T).T.astype(np.float32) @ known.T
        drawn = shares @ self.images.reshape(len(known), -1).astype(np.float32) / 255
        return np.asarray(drawn.reshape(-1, *self.images.shape[1:]).clip(0, 1))
