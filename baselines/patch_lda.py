"""Streaming LDA (Hayes and Kanan 2020) on fixed random patch features: no gradients, and no stored samples."""

from typing import Any, cast

from avalanche.core import SupervisedPlugin
from torch import Tensor, nn

import cl_bench
from cl_bench.networks import GaussianClassifier, PatchFeatures

from .options import PatchLDAConfig

MAX_FEATURES = 16_384  # the covariance then takes 2 GiB
MIN_SHRINKAGE = 0.001


def default_shrinkage(features: int, samples: float, *, patches: bool) -> float:
    """A covariance is poorly known from few samples. Patch features keep much in their weak directions, so get less."""
    ratio = features / max(samples, features / 4)
    return max(MIN_SHRINKAGE, ratio**2 / 50 if patches else ratio)


class PatchLDA(nn.Module):
    def __init__(self, shape: tuple[int, ...], labels: int, config: PatchLDAConfig) -> None:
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


class OnePass(SupervisedPlugin):
    """Sums are complete after one epoch."""

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        strategy.train_epochs = 1

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Nothing is carried between experiences."""


def build(config: PatchLDAConfig, context: cl_bench.Context) -> cl_bench.Learner:
    model = PatchLDA(context.input_shape, context.labels, config)
    return cl_bench.Learner(model=model, plugins=[OnePass()], step=model.step)
