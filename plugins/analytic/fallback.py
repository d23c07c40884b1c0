"""A linear model for the rows that lie far from all that was learned, where nonlinear features tell nothing."""

from typing import NamedTuple

import torch
from torch import Tensor

_FAR = 30.0  # times the usual leverage, at which both models count alike


class LinearFallback(NamedTuple):
    """Linear discriminant analysis on a table's columns, from the regression's sums."""

    weight: Tensor
    """(1 + columns, labels)"""
    whiten: Tensor
    """For the first features. A row's squared length after it is its leverage over the usual one."""

    @classmethod
    def of(cls, gram: Tensor, penalties: Tensor, sums: Tensor, counts: Tensor, columns: int) -> "LinearFallback":
        """`gram` and `penalties` are for the first features: 1, the columns, and smooth waves of them.

        `sums` (labels, 1 + columns) are each class's. Only `columns` of those may vary so far.
        """
        total, own = counts.sum(), slice(1, sums.shape[1])
        means = sums[:, own] / counts.clamp(min=1)[:, None]
        scatter = (gram[own, own] - sums[:, own].T @ means) / total
        ridge = (columns / total).clamp(1e-3, 4) * scatter.trace().abs() / columns + 1e-6
        weight = torch.linalg.solve(scatter + ridge * torch.eye(len(scatter)).to(gram), means.T)
        bias = (-(means * weight.T).sum(1) / 2).masked_fill(counts <= 0, -1e30)
        factor = torch.linalg.cholesky(gram + penalties.diag())
        whiten = torch.linalg.solve_triangular(factor, torch.eye(len(gram)).to(gram), upper=False).T
        used = (1 - penalties * whiten.square().sum(1)).sum().clamp(min=1e-3)
        usual = used / (total - used).clamp(min=1)
        return cls(torch.cat([bias[None], weight]).float(), (whiten / usual.sqrt()).float())

    def share(self, features: Tensor) -> Tensor:
        """(n,): from 0 to 1 as the leverage grows."""
        leverage = (features[:, : len(self.whiten)] @ self.whiten).square().sum(1)
        return 1 - 1 / (1 + (leverage / _FAR) ** 3)

    def blend(self, features: Tensor, outputs: Tensor) -> Tensor:
        """`outputs`, from 0 to 1, give way to its probabilities."""
        share = self.share(features)[:, None]
        return outputs + share * ((features[:, : len(self.weight)] @ self.weight).softmax(1) - outputs)
