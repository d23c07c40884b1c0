"""The encoders `patches` and `random-patches`. A run fits them to its first experience, and stores them."""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from ..common.arithmetic import full_precision
from ..common.errors import UsageError
from ..common.hashing import digest
from ..common.process import using_threads
from ..common.randomness import PrivateRandom
from ..io.media import Array
from .cache import cached_features, encode_all
from .frozen import encoding_device
from .pca_whitening import WhitenedFeatures, Whitening
from .random_patches import PatchFeatures

FITTED_ON = 4000  # images, at the most
RANDOM_FILTERS, RANDOM_GRID = 48, 5
_BATCH = 64


class RandomFeatures(Whitening):
    """`PatchFeatures`, each standardised by itself."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        patches = PatchFeatures(shape, RANDOM_FILTERS, RANDOM_GRID, pad=True)
        super().__init__(patches.out_features)
        self.patches = patches

    def fit(self, features: Tensor) -> None:
        deviation, self.centre = torch.std_mean(features, 0, correction=0)
        self.projection = (deviation + 0.1 * deviation.mean() + 1e-6).reciprocal().diag()

    def forward(self, x: Tensor) -> Tensor:
        return self.project(cast(Tensor, self.patches(x)))


def _unfitted(name: str, shape: tuple[int, ...]) -> WhitenedFeatures | RandomFeatures:
    if name == "patches" and shape[0] not in (1, 3):
        raise UsageError(f"patches reads 1 or 3 channels, not {shape[0]}. Set scenario.encoder=random-patches.")
    with PrivateRandom(0), torch.no_grad():
        return WhitenedFeatures(shape) if name == "patches" else RandomFeatures(shape)


def _as_floats(images: Array, device: torch.device | str = "cpu") -> Tensor:
    x = torch.from_numpy(np.array(images))
    return (x / 255 if x.dtype == torch.uint8 else x).to(device)


@torch.no_grad()
def fit(name: str, images: Array) -> dict[str, Tensor]:
    """The encoder's weights. One thread fits them, so that they do not depend on `--threads`."""
    rows = np.sort(np.random.RandomState(0).permutation(len(images))[:FITTED_ON])
    with using_threads(1):
        model = _unfitted(name, images.shape[1:])
        parts = np.array_split(rows, -(-len(rows) // _BATCH))
        model.fit(torch.cat([model.patches(_as_floats(images[part])) for part in parts]))
    return dict(model.state_dict())


class PatchEncoder(nn.Module):
    """From images in [0, 1] to their features, with the `weights` that `fit` has given."""

    def __init__(self, name: str, shape: tuple[int, ...], weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.model = _unfitted(name, shape)
        self.model.projection = torch.empty_like(weights["projection"])
        self.model.load_state_dict(weights)
        self._identity = [repr((name, shape)).encode(), *(part.numpy().tobytes() for part in weights.values())]

    def forward(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.model.to(x.device)(x))

    @cached_property
    def _hash(self) -> str:
        return digest(self._identity)

    def encode(self, images: Array, *, cache: bool) -> Array:
        device = torch.device(encoding_device())

        def encode(indices: "np.typing.ArrayLike") -> Array:
            with torch.no_grad(), full_precision(device):
                return np.asarray(self(_as_floats(images[np.asarray(indices)], device)).cpu())

        if not len(images):
            return np.zeros((0, self.model.projection.shape[1]), np.float32)
        if not cache:
            return encode_all(len(images), encode, _BATCH)
        contents = (np.asarray(image).tobytes() for image in images)
        return cached_features(f"patches {self._hash} {device.type}", contents, encode, _BATCH)
