"""Streaming LDA on fixed random patch features."""

from typing import Any, cast

from torch import Tensor, nn

import cl_bench
from cl_bench.networks import GaussianClassifier, PatchFeatures

MAX_FEATURES = 16_384  # the covariance then takes 2 GiB
MIN_SHRINKAGE = 0.001


def default_shrinkage(features: int, samples: float, *, patches: bool) -> float:
    """A covariance is poorly known from few samples. Patch features keep much in their weak directions, so get less."""
    ratio = features / max(samples, features / 4)
    return max(MIN_SHRINKAGE, ratio**2 / 50 if patches else ratio)


class PatchGaussians(nn.Module):
    def __init__(self, shape: tuple[int, ...], labels: int, config: Any) -> None:
        super().__init__()
        self.features = PatchFeatures(shape, config.filters, config.grid, pad=True)
        if self.features.out_features > MAX_FEATURES:
            raise cl_bench.UsageError(
                f"patch-lda would get {self.features.out_features:,} features, and its limit is {MAX_FEATURES:,}. "
                "Lower strategy.filters or strategy.grid, or use shorter vectors."
            )
        self.gaussians = GaussianClassifier(self.features.out_features, labels)
        self._shrinkage, self._patches = config.shrinkage, len(shape) == 3

    def _fitted(self) -> GaussianClassifier:
        if not self.gaussians.solved:
            features, samples = self.features.out_features, float(self.gaussians.counts.sum())
            self.gaussians.shrinkage = self._shrinkage or default_shrinkage(features, samples, patches=self._patches)
        return self.gaussians

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.features(x))

    def forward(self, x: Tensor) -> Tensor:
        return cast(Tensor, self._fitted()(self.embed(x)))

    def novelty(self, x: Tensor) -> Tensor:
        return self._fitted().distance(self.embed(x))

    def step(self, x: Tensor, y: Tensor, task: Tensor) -> None:
        self.gaussians.update(self.embed(x), y)

    def refit(self, x: Tensor, y: Tensor, sign: int = 1) -> None:
        self.gaussians.update(self.embed(x), y, sign)

    def is_possible(self) -> bool:
        return self.gaussians.is_possible()
