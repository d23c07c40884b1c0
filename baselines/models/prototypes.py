"""Classifiers that answer by the distance to a mean of features."""

import math
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

import cl_bench
from cl_bench.networks import GaussianClassifier, encoder

from .lda import MAX_FEATURES, default_shrinkage

ABSENT = -1e30
MAX_COVARIANCE_VALUES = 2**30  # of all classes together: 4 GiB


class Grows(nn.Module):
    """Its own buffers take the shapes of the saved ones."""

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        for name, buffer in list(self.named_buffers(recurse=False)):
            setattr(self, name, buffer.new_zeros(state_dict.get(prefix + name, buffer).shape))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class OnFixedFeatures(nn.Module):
    """The features are those of `train.backbone`, frozen, if it is pretrained, and else the inputs themselves."""

    def __init__(self, context: cl_bench.Context) -> None:
        super().__init__()
        self.body, self.features = encoder(context.train.backbone, context.input_shape)
        if not getattr(self.body, "pretrained", False):
            self.body, self.features = nn.Sequential(nn.Flatten()), math.prod(context.input_shape)
        if self.features > MAX_FEATURES:
            raise cl_bench.UsageError(
                f"This strategy would get {self.features:,} features, and its limit is {MAX_FEATURES:,}. "
                "Set scenario.encoder, or lower scenario.image_size."
            )
        self.body.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.body.eval()
        return self

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.body(x))


class FixedFeatures(OnFixedFeatures):
    def forward(self, x: Tensor) -> Tensor:
        return self.embed(x)


class NearestMean(OnFixedFeatures):
    """Its logits are minus half the squared distances."""

    def __init__(self, context: cl_bench.Context, distance: str, shrinkage: float | None) -> None:
        super().__init__(context)
        self.gaussians = GaussianClassifier(self.features, context.labels)
        self._distance, self._shrinkage = distance, shrinkage

    def fit(self, features: Tensor, y: Tensor) -> None:
        self.gaussians.update(features, y)

    def refit(self, x: Tensor, y: Tensor, sign: int = 1) -> None:
        self.gaussians.update(self.embed(x), y, sign)

    def fade(self, factor: float) -> None:
        """A class of which less than one sample is left has no mean any more, and is dropped."""
        self.gaussians.fade(factor)
        self.gaussians.counts[self.gaussians.counts < 1 - 1e-9] = 0

    def is_possible(self) -> bool:
        return self.gaussians.is_possible()

    def forward(self, x: Tensor) -> Tensor:
        gaussians, counts = self.gaussians, self.gaussians.counts
        if self._distance == "whitened":
            if not gaussians.solved:
                usual = default_shrinkage(self.features, float(counts.sum()), patches=False)
                gaussians.shrinkage = self._shrinkage or usual
            squares = gaussians.squared_distances(self.embed(x))
        else:
            points = self.embed(x).double(), gaussians.sums / counts.clamp(min=1)[:, None]
            if self._distance == "cosine":  # at the length that features of unit variance have
                points = (
                    self.features**0.5 * functional.normalize(points[0]),
                    self.features**0.5 * functional.normalize(points[1]),
                )
            squares = torch.cdist(*points).square().float()
        return (-squares / 2).masked_fill(counts == 0, ABSENT)

    def novelty(self, x: Tensor) -> Tensor:
        return cast(Tensor, (-2 * self(x).amax(1)).clamp(min=0).sqrt())


class ClassGaussians(Grows):
    """A mean and a covariance for each label so far. A label that comes again is pooled with what it was."""

    labels: Tensor
    counts: Tensor
    means: Tensor
    covariances: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("labels", torch.zeros(0, dtype=torch.long))
        for name, shape in (("counts", ()), ("means", (features,)), ("covariances", (features, features))):
            self.register_buffer(name, torch.zeros(0, *shape))

    def update(self, features: Tensor, y: Tensor, sign: int = 1) -> None:
        new = y.unique()[~torch.isin(y.unique(), self.labels)]
        if (len(self.labels) + len(new)) * features.shape[1] ** 2 > MAX_COVARIANCE_VALUES:
            raise cl_bench.UsageError(
                f"A covariance of {features.shape[1]:,} features for each class would take over 4 GiB. "
                "Use an encoder with fewer features, or a strategy with one covariance."
            )
        self.labels = torch.cat([self.labels, new])
        self.counts, self.means, self.covariances = (
            torch.cat([old, old.new_zeros(len(new), *old.shape[1:])])
            for old in (self.counts, self.means, self.covariances)
        )
        for i in torch.isin(self.labels, y).nonzero()[:, 0].tolist():
            rows = features[y == self.labels[i]]
            self.counts[i] += sign * len(rows)
            share, shift = sign * len(rows) / self.counts[i], rows.mean(0) - self.means[i]
            spread = rows.T.cov(correction=0).view_as(self.covariances[i]) + (1 - share) * shift.outer(shift)
            self.covariances[i].lerp_(spread, share)
            self.means[i] += share * shift
        if sign < 0:
            left = self.counts > 0
            for name, values in list(self.named_buffers()):
                setattr(self, name, values[left])

    def shrunk(self, diagonal: float, off_diagonal: float = 0.0) -> Tensor:
        """The covariances. Each entry gains a multiple of the mean of the entries of its kind."""
        size, variances = self.means.shape[1], self.covariances.diagonal(dim1=1, dim2=2).sum(1)
        # A little less than was asked, as features that sum to zero would leave the matrix singular.
        across = 0.999 * off_diagonal * (self.covariances.sum((1, 2)) - variances) / max(1, size * (size - 1))
        shrunk = self.covariances + across[:, None, None]
        shrunk.diagonal(dim1=1, dim2=2).add_((diagonal * variances / size + 1e-10 - across)[:, None])
        return shrunk


class ClassMahalanobis(OnFixedFeatures):
    def __init__(self, context: cl_bench.Context, shrinkage: float | None, off_diagonal: float | None) -> None:
        super().__init__(context)
        self.gaussians = ClassGaussians(self.features)
        self._labels, self._shrinkage, self._off_diagonal = context.labels, shrinkage, off_diagonal
        self._whiteners: Tensor | None = None

    def fit(self, features: Tensor, y: Tensor) -> None:
        self.gaussians.update(functional.normalize(features), y)
        self._whiteners = None

    def refit(self, x: Tensor, y: Tensor, sign: int = 1) -> None:
        self.gaussians.update(functional.normalize(self.embed(x)), y, sign)
        self._whiteners = None

    def _shrinkages(self) -> tuple[float, float]:
        """Its authors take 1 and 0 with 500 samples a class for 768 features, and 10 and 10 with 120."""
        few = 3 * float(self.gaussians.counts.mean()) < self.features
        diagonal = self._shrinkage or max(10.0 if few else 1.0, self._off_diagonal or 0)
        return diagonal, (diagonal if few else 0.0) if self._off_diagonal is None else self._off_diagonal

    def forward(self, x: Tensor) -> Tensor:
        if self._whiteners is None:
            shrunk = self.gaussians.shrunk(*self._shrinkages())
            scale = shrunk.diagonal(dim1=1, dim2=2).rsqrt()
            factors = torch.linalg.cholesky(shrunk.mul_(scale[:, :, None]).mul_(scale[:, None]))  # of the correlations
            self._whiteners = torch.linalg.solve_triangular(factors, torch.eye(self.features).to(factors), upper=False)
        unit, logits = functional.normalize(self.embed(x)), x.new_full((len(x), self._labels), ABSENT)
        squares = [
            ((unit - mean) @ whiten.T).square().sum(1)
            for mean, whiten in zip(self.gaussians.means, self._whiteners, strict=True)
        ]
        # Each coordinate of a unit vector has a variance of about 1 / features, which the correlations leave out.
        return logits.index_copy(1, self.gaussians.labels, -self.features * torch.stack(squares, 1).float() / 2)

    def novelty(self, x: Tensor) -> Tensor:
        return cast(Tensor, -self(x).amax(1))


class NearestExemplarMean(Grows):
    """Trains by its linear head, and otherwise answers by the cosine to the means of its exemplars."""

    means: Tensor
    labels: Tensor
    SHARPNESS = 10.0  # turns cosines into logits

    def __init__(self, classifier: Any) -> None:
        super().__init__()
        self.body, self.head = classifier.body, classifier.head
        self.register_buffer("means", torch.zeros(0, self.head.in_features))
        self.register_buffer("labels", torch.zeros(0, dtype=torch.long))

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.body(x))

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return cast(Tensor, self.head(self.body(x)))
        cosines = functional.normalize(self.body(x)) @ self.means.T
        lowest = cosines.new_full((len(x), self.head.out_features), -1.0)
        return self.SHARPNESS * lowest.scatter_reduce(1, self.labels.expand_as(cosines), cosines, "amax")
