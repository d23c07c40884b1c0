"""RanPAC's classifier."""

import math

import torch
from torch import Tensor
from torch.nn import functional

import cl_bench

from .prototypes import OnFixedFeatures

CHUNK = 2048
HELD_OUT = 0.2
EXPONENTS = range(-3, 4)  # of the ridge. Below these, float32 cannot resolve the Gram matrix.
ONLINE_RIDGE = 1.0  # a batch is too small to choose one on
SHARPNESS = 10.0  # turns regression outputs, from 0 to 1, into logits


class RandomRidge(OnFixedFeatures):
    projection: Tensor
    gram: Tensor
    targets: Tensor
    weight: Tensor
    exponent: Tensor

    def __init__(self, context: cl_bench.Context, projections: int | None, ridge: float | None) -> None:
        super().__init__(context)
        size, self._ridge = projections or min(10_000, 32 * self.features), ridge
        self.register_buffer("projection", torch.randn(self.features, size) / math.sqrt(self.features))
        self.register_buffer("gram", torch.zeros(size, size))
        self.register_buffer("targets", torch.zeros(size, context.labels))
        self.register_buffer("weight", torch.zeros(size, context.labels))
        self.register_buffer("exponent", torch.tensor(0))
        self._online, self._stale = context.online, False

    def _project(self, features: Tensor) -> Tensor:
        return (features @ self.projection).relu_()

    def forward(self, x: Tensor) -> Tensor:
        if self._stale:
            self._update(self._ridge or (ONLINE_RIDGE if self._online else 10.0 ** int(self.exponent)))
        return SHARPNESS * self._project(self.embed(x)) @ self.weight

    def _add(self, features: Tensor, y: Tensor, sign: int = 1) -> None:
        for part, labels in zip(features.split(CHUNK), y.split(CHUNK), strict=True):
            hidden = self._project(part)
            self.gram.addmm_(hidden.T, hidden, alpha=sign)
            self.targets.index_add_(1, labels, hidden.T, alpha=sign)

    def _solve(self, ridge: float) -> Tensor | None:
        """None if the ridge is too small for the matrix to be factored."""
        penalised = self.gram.clone()
        penalised.diagonal().add_(ridge * self.gram.diagonal().mean() + 1e-10)
        factor, failed = torch.linalg.cholesky_ex(penalised)
        return None if failed else torch.cholesky_solve(self.targets, factor)

    def _choose(self, features: Tensor, y: Tensor) -> float:
        """From the last experience's ridge, by powers of ten, for as long as the held-out error falls."""
        hidden, truth = self._project(features), functional.one_hot(y, self.targets.shape[1]).float()
        errors: dict[int, float] = {}
        best = int(self.exponent)
        while untried := [e for e in (best - 1, best, best + 1) if e in EXPONENTS and e not in errors]:
            for exponent in untried:
                weight = self._solve(10.0**exponent)
                errors[exponent] = math.inf if weight is None else float(functional.mse_loss(hidden @ weight, truth))
            best = min(errors, key=lambda exponent: (errors[exponent], -exponent))
        self.exponent.fill_(best)
        return 10.0**best

    def fit(self, features: Tensor, y: Tensor) -> None:
        if self._online:  # the sums grow with each batch, and are solved when an answer is wanted
            self._add(features, y)
            self._stale = True
            return
        order, held = torch.randperm(len(y), device=y.device), min(CHUNK, max(1, round(HELD_OUT * len(y))))
        self._add(features[order[held:]], y[order[held:]])
        ridge = self._ridge or self._choose(features[order[:held]], y[order[:held]])
        self._add(features[order[:held]], y[order[:held]])
        self._update(ridge)

    def refit(self, x: Tensor, y: Tensor, sign: int = 1) -> None:
        self._add(self.embed(x), y, sign)
        self._stale = True

    def _update(self, ridge: float) -> None:
        weight, self._stale = self._solve(ridge), False
        if weight is None:
            raise cl_bench.RunError(f"The ridge {ridge:g} is too small for these features. Raise strategy.ridge.")
        self.weight.copy_(weight)
