"""The open-set scorers that are fitted to a model's features as the data streams by."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench
from cl_bench import data, networks
from cl_bench.lazy import functional, torch

from .closed_form import features_of

if TYPE_CHECKING:
    from torch import Tensor


@cl_bench.scorer("mahalanobis", needs=("embed",))
class Mahalanobis(cl_bench.Method):
    """The Mahalanobis distance to the nearest class's mean embedding (Lee et al. 2018).

    A class keeps the mean from when its data was there. All add to one covariance.
    """

    class Options(cl_bench.Config):
        shrinkage: float = Field(
            default=0.01, gt=0, le=100, description="The share of the mean variance that is added to the diagonal."
        )

    def setup(self) -> None:
        self.gaussians = networks.GaussianClassifier(0, shrinkage=self.config.shrinkage).to(self.context.device)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self.context.past_data:
            self.setup()
        with networks.evaluating(strategy.model):
            self.gaussians.add_classes(strategy.experience.dataset, strategy.model.embed)

    def score(self, model: Any, x: Tensor) -> Tensor:
        return self.gaussians.distance(model.embed(x))


@cl_bench.scorer("rmds", needs=("embed",), default_for_features=True)
class RelativeMahalanobis(cl_bench.Method):
    """The squared Mahalanobis distance to the nearest class, less that to all the data (Ren et al. 2021)."""

    class Options(cl_bench.Config):
        shrinkage: float = Field(
            default=0.01, gt=0, le=100, description="The share of the mean variance that is added to the diagonals."
        )
        normalize: bool = Field(default=False, description="Scale the features to unit length first.")

    def setup(self) -> None:
        self.classes, self.background = (
            networks.GaussianClassifier(0, shrinkage=self.config.shrinkage).to(self.context.device) for _ in range(2)
        )

    def _scaled(self, features: Tensor) -> Tensor:
        return functional.normalize(features) if self.config.normalize else features

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self.context.past_data:
            self.setup()
        features, y = features_of(strategy)
        self.classes.update(self._scaled(features), len(self.classes.counts) + y.unique(return_inverse=True)[1])
        self.background.update(self._scaled(features), torch.zeros_like(y))

    def score(self, model: Any, x: Tensor) -> Tensor:
        features = self._scaled(model.embed(x))
        return self.classes.distance(features).square() - self.background.distance(features).square()


@cl_bench.scorer("knn", needs=("embed",))
class NearestNeighbours(cl_bench.Method):
    """The distance to the k-th nearest stored feature vector, all of unit length (Sun et al. 2022).

    It keeps up to `train.memory` of them, balanced over the classes, and each counts as a stored sample.
    """

    class Options(cl_bench.Config):
        k: int = Field(default=1, ge=1, le=10_000, description="Which neighbour's distance is the score.")

    def setup(self) -> None:
        self.memory = data.Buffer(self.context.train.memory, balanced=True)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self.context.past_data:
            self.setup()
        features, y = features_of(strategy)
        self.memory.add(functional.normalize(features), y, torch.full_like(y, strategy.clock.train_exp_counter))

    def score(self, model: Any, x: Tensor) -> Tensor:
        stored = self.memory.state_dict()["x"].to(x.device)
        stored = stored.double() / (255 if stored.dtype == torch.uint8 else 1)
        distances = torch.cdist(functional.normalize(model.embed(x)).double(), stored)
        return distances.topk(min(self.config.k, len(stored)), largest=False).values[:, -1]


@cl_bench.scorer("vim", needs=("classify", "embed"))
class VirtualLogit(cl_bench.Method):
    """What the features' principal subspace leaves over, as a logit against the real ones (Wang et al. 2022).

    The subspace is that of all the features so far. The residual is matched to the logits on the newest experience.
    """

    class Options(cl_bench.Config):
        kept: float = Field(
            default=0.5, gt=0, lt=1, description="The share of the dimensions in the principal subspace."
        )

    def setup(self) -> None:
        self.moments = networks.GaussianClassifier(0).to(self.context.device)
        self.taught: list[int] = []

    def _origin(self, model: Any, mean: Tensor) -> Tensor:
        """The point at which a linear last layer gives zero logits or, without one, the mean."""
        head = getattr(model, "head", None)
        if not isinstance(head, torch.nn.Linear) or head.in_features != len(mean) or head.bias is None:
            return mean
        origin: Tensor = -torch.linalg.pinv(head.weight[self.taught].double()) @ head.bias[self.taught].double()
        return origin

    def _residual(self, features: Tensor) -> Any:
        return ((features.double() - self.origin) @ self.rest).norm(dim=1)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self.context.past_data:
            self.setup()
        (features, y), moments = features_of(strategy), self.moments
        self.taught = sorted({*self.taught, *y.unique().tolist()})
        moments.update(features, torch.zeros_like(y))
        with torch.no_grad():
            mean = moments.sums[0] / moments.counts[0]
            self.origin = self._origin(strategy.model, mean)
            about_origin = (
                moments.products / moments.counts[0] - mean.outer(mean) + (mean - self.origin).outer(mean - self.origin)
            )
            self.rest = (
                torch.linalg.eigh(about_origin).eigenvectors[:, : len(mean) - int(self.config.kept * len(mean))].clone()
            )
            parts = data.batches(strategy.experience.dataset, None, strategy.device)
            highest = torch.cat([strategy.model(x)[:, self.taught].amax(1) for x, _, _ in parts])
        self.scale = float(highest.mean().abs() / self._residual(features).mean().clamp(min=1e-6))

    def score(self, model: Any, x: Tensor) -> Any:
        return self.scale * self._residual(model.embed(x)) - model(x)[:, self.taught].double().logsumexp(1)
