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


WITH_MEMORY = ("rmds", "msp")
"""The default scorers of a strategy that stores samples, on which the first is fitted again and again."""
_SEARCHED = (0.01, 0.1, 0.5, 2.0)  # shrinkages
_MOST_SEARCHED = 1024  # features


class Fitted(cl_bench.Method):
    """A scorer that is fitted after each experience: afresh if there are samples of the old classes."""

    class Options(cl_bench.Config):
        refit: bool = Field(default=True, description="Fit all classes again on the samples that the strategy stores.")

    def fit(self, strategy: Any, dataset: Any) -> None:
        raise NotImplementedError

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        stored = data.with_stored(strategy) if self.config.refit and not self.context.past_data else None
        if self.context.past_data or stored is not None:
            self.setup()
        self.fit(strategy, strategy.experience.dataset if stored is None else stored)

    def by_label(self, model: Any) -> bool:
        """True if a class has one mean, and not one for each experience, so that any row can be taken out again."""
        return self.context.refits and isinstance(model, cl_bench.Refits)


@cl_bench.scorer("mahalanobis", needs=("embed",))
class Mahalanobis(Fitted):
    """The Mahalanobis distance to the nearest class's mean embedding (Lee et al. 2018).

    Unless the strategy stores samples, a class keeps the mean from when its data was there.
    """

    class Options(Fitted.Options):
        shrinkage: float = Field(
            default=0.01, gt=0, le=100, description="The share of the mean variance that is added to the diagonal."
        )

    def setup(self) -> None:
        self.gaussians = networks.GaussianClassifier(0, shrinkage=self.config.shrinkage).to(self.context.device)

    def fit(self, strategy: Any, dataset: Any) -> None:
        if self.by_label(strategy.model):
            self.gaussians.update(*features_of(strategy, dataset))
            return
        with networks.evaluating(strategy.model):
            self.gaussians.add_classes(dataset, strategy.model.embed)

    def refit(self, model: Any, x: Tensor, y: Tensor, sign: int) -> None:
        self.gaussians.update(model.embed(x), y, sign)

    def score(self, model: Any, x: Tensor) -> Tensor:
        return self.gaussians.distance(model.embed(x))


@cl_bench.scorer("rmds", needs=("embed",), default_for_features=True)
class RelativeMahalanobis(Fitted):
    """The squared Mahalanobis distance to the nearest class, less that to all the data (Ren et al. 2021)."""

    class Options(Fitted.Options):
        shrinkage: float | None = Field(
            default=None,
            gt=0,
            le=100,
            description="The share of the mean variance that is added to the diagonals. Default: it is searched for.",
        )
        normalize: bool = Field(default=False, description="Scale the features to unit length first.")

    def setup(self) -> None:
        self.classes, self.background = (networks.GaussianClassifier(0).to(self.context.device) for _ in range(2))
        self.found = 0.01

    def _scaled(self, features: Tensor) -> Tensor:
        return functional.normalize(features) if self.config.normalize else features

    def fit(self, strategy: Any, dataset: Any) -> None:
        features, y = features_of(strategy, dataset)
        features, own = self._scaled(features), len(self.classes.counts) + y.unique(return_inverse=True)[1]
        groups = y if self.by_label(strategy.model) else own
        held = torch.zeros(len(y), dtype=torch.bool, device=y.device)
        if self.config.shrinkage is None and features.shape[1] <= _MOST_SEARCHED and len(y) >= 20:
            held[torch.randperm(len(y))[: min(1000, len(y) // 5)]] = True
        self._add(features[~held], groups[~held])
        if held.any():
            if len(self.classes.counts) > 2:
                self.found = max(_SEARCHED, key=lambda one: self._separation(one, features[held], groups[held]))
            self._add(features[held], groups[held])
        elif features.shape[1] > _MOST_SEARCHED:
            self.found = max(0.01, features.shape[1] / float(self.classes.counts.sum()))

    def _add(self, features: Tensor, groups: Tensor, sign: int = 1) -> None:
        self.classes.update(features, groups, sign)
        self.background.pool(self.classes)

    def refit(self, model: Any, x: Tensor, y: Tensor, sign: int) -> None:
        self._add(self._scaled(model.embed(x)), y, sign)

    def _shrink(self, shrinkage: float) -> None:
        for gaussians in (self.classes, self.background):
            gaussians.shrink(shrinkage)

    def _separation(self, shrinkage: float, features: Tensor, groups: Tensor) -> float:
        """The AUROC of held-out samples against themselves as they would score if their class were unknown."""
        self._shrink(shrinkage)
        scores = self.classes.squared_distances(features) - self.background.squared_distances(features)
        # All the samples of a small class may be among those held out, so that it has no column yet.
        own = groups[:, None] == torch.arange(scores.shape[1], device=groups.device)
        known, unknown = scores.amin(1), scores.masked_fill(own, torch.inf).amin(1)
        return float((unknown[:, None] > known).float().mean())

    def score(self, model: Any, x: Tensor) -> Tensor:
        self._shrink(self.config.shrinkage or self.found)
        features = self._scaled(model.embed(x))
        return self.classes.distance(features).square() - self.background.distance(features).square()


@cl_bench.scorer("knn", needs=("embed",))
class NearestNeighbours(Fitted):
    """The distance to the k-th nearest stored feature vector, all of unit length (Sun et al. 2022).

    It keeps up to `train.memory` of them, balanced over the classes, and each counts as a stored sample.
    """

    class Options(Fitted.Options):
        k: int = Field(default=1, ge=1, le=10_000, description="Which neighbour's distance is the score.")

    def setup(self) -> None:
        self.memory = data.Buffer(self.context.train.memory, balanced=True)

    def fit(self, strategy: Any, dataset: Any) -> None:
        features, y = features_of(strategy, dataset)
        self.memory.add(functional.normalize(features), y, torch.full_like(y, strategy.clock.train_exp_counter))

    def score(self, model: Any, x: Tensor) -> Tensor:
        stored = self.memory.state_dict()["x"].to(x.device)
        stored = stored.double() / (255 if stored.dtype == torch.uint8 else 1)
        distances = torch.cdist(functional.normalize(model.embed(x)).double(), stored)
        return distances.topk(min(self.config.k, len(stored)), largest=False).values[:, -1]


@cl_bench.scorer("vim", needs=("classify", "embed"))
class VirtualLogit(Fitted):
    """What the features' principal subspace leaves over, as a logit against the real ones (Wang et al. 2022).

    The subspace is that of all the features so far. The residual is matched to the logits on the newest experience.
    """

    class Options(Fitted.Options):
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

    def fit(self, strategy: Any, dataset: Any) -> None:
        (features, y), moments = features_of(strategy, dataset), self.moments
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
            parts = data.batches(dataset, None, strategy.device)
            highest = torch.cat([strategy.model(x)[:, self.taught].amax(1) for x, _, _ in parts])
        self.scale = float(highest.mean().abs() / self._residual(features).mean().clamp(min=1e-6))

    def score(self, model: Any, x: Tensor) -> Any:
        return self.scale * self._residual(model.embed(x)) - model(x)[:, self.taught].double().logsumexp(1)
