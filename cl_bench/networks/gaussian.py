"""Streaming linear discriminant analysis."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.batching import batches, labels_of


class _Solution(NamedTuple):
    centre: Tensor
    whiten: Tensor  # (features, features)
    means: Tensor  # (groups, features), centred and whitened
    weight: Tensor  # (features, groups)


def could_be_sums(products: Tensor, sums: Tensor, counts: Tensor, tolerance: float) -> bool:
    """Whether any real rows have these sums: what is left around their groups' means cannot be negative.

    Args:
        products: The sum of each row's product with itself. Only its lower triangle is read.
        sums: The sum of each group's rows.
        counts: The number of each group's rows.
        tolerance: The rounding error that `products` may have.

    Examples:
        >>> sums, counts = torch.tensor([[4.0]]), torch.tensor([2.0])
        >>> [networks.could_be_sums(torch.tensor([[squares]]), sums, counts, 1e-3) for squares in (10.0, 7.0)]
        [True, False]
    """
    if (counts < 0).any() or (sums[counts == 0].square().sum(1) > tolerance).any():
        return False
    scatter = products.double().addmm(sums.T.double(), (sums / counts.clamp(min=1)[:, None]).double(), alpha=-1)
    scatter.diagonal().add_(tolerance)
    return not torch.linalg.cholesky_ex(scatter).info


class GaussianClassifier(nn.Module):
    """A mean for each group and one shared covariance, from sums that do not depend on the order of the data.

    Args:
        features: The length of a feature vector. With 0, the first data decides.
        groups: How many to start with. They are numbered from 0, and more are added as they are seen.
        shrinkage: The share of the mean variance that is added to the diagonal of the covariance.

    Examples:
        >>> lda = networks.GaussianClassifier(1)
        >>> lda.update(torch.tensor([[0.0], [1], [8], [9]]), torch.tensor([0, 0, 1, 1]))
        >>> lda(torch.tensor([[2.0], [7]])).argmax(1)
        tensor([0, 1])
    """

    counts: Tensor
    sums: Tensor
    products: Tensor

    def __init__(self, features: int, groups: int = 0, shrinkage: float = 0.01) -> None:
        super().__init__()
        self.shrinkage = shrinkage
        self.register_buffer("counts", torch.zeros(groups, dtype=torch.float64))
        self.register_buffer("sums", torch.zeros(groups, features, dtype=torch.float64))
        self.register_buffer("products", torch.zeros(features, features, dtype=torch.float64))
        self._solution: _Solution | None = None

    def _grow(self, groups: int, features: int) -> None:
        if features and not len(self.products):
            self.sums = self.sums.new_zeros(len(self.sums), features)
            self.products = self.sums.new_zeros(features, features)
        more = max(0, groups - len(self.counts))
        self.counts = functional.pad(self.counts, (0, more))
        self.sums = functional.pad(self.sums, (0, 0, 0, more))
        self._solution = None

    @torch.no_grad()
    def update(self, features: Tensor, groups: Tensor, sign: int = 1) -> None:
        """Add `features` (n, features), each to its group in `groups` (n,). The sign -1 takes them out again."""
        self._grow(int(groups.max()) + 1, features.shape[1])
        features = features.double()
        self.counts += sign * groups.bincount(minlength=len(self.counts))
        self.sums.index_add_(0, groups, features, alpha=sign)
        self.products.addmm_(features.T, features, alpha=sign)

    def fade(self, factor: float) -> None:
        """Let each row so far count `factor` times as much."""
        for sums in (self.counts, self.sums, self.products):
            sums *= factor
        self._solution = None

    def pool(self, other: "GaussianClassifier") -> None:
        """Become one Gaussian of all the rows that `other` has."""
        self.counts, self.sums = other.counts.sum(0, keepdim=True), other.sums.sum(0, keepdim=True)
        self.products, self._solution = other.products.clone(), None

    @torch.no_grad()
    def move(self, features: Tensor, source: Tensor, target: Tensor) -> None:
        """Put rows that were added to the groups `source` into the groups `target` instead."""
        self._grow(int(target.max()) + 1, 0)
        for groups, sign in ((source, -1), (target, 1)):
            self.counts += sign * groups.bincount(minlength=len(self.counts))
            self.sums.index_add_(0, groups, features.double(), alpha=sign)

    @torch.no_grad()
    def add_classes(self, dataset: Any, embed: Callable[[Tensor], Tensor], batch_size: int | None = None) -> None:
        """Give each label of an Avalanche data set a further group, fitted to `embed` of its inputs."""
        first, labels = len(self.counts), torch.tensor(labels_of(dataset), device=self.counts.device)
        for x, y, _ in batches(dataset, batch_size, labels.device):
            self.update(embed(x), first + torch.searchsorted(labels, y))

    def is_possible(self) -> bool:
        """False if rows were taken out that had never been added, as far as the sums can tell."""
        return could_be_sums(self.products, self.sums, self.counts, 1e-6 * float(self.products.trace()) + 1e-6)

    @property
    def solved(self) -> bool:
        """False from an update until the next answer, which is when `shrinkage` is read."""
        return self._solution is not None

    def solve_again(self) -> None:
        """Drop the cached solution, so that work which is counted is the same whatever was asked before."""
        self._solution = None

    def shrink(self, shrinkage: float) -> None:
        """Answer with another `shrinkage` from now on."""
        if shrinkage != self.shrinkage:
            self.shrinkage, self._solution = shrinkage, None

    def _solve(self) -> _Solution:
        if self._solution is None or self._solution.centre.device != self.sums.device:
            total = self.counts.sum().clamp(min=1)
            means = self.sums / self.counts.clamp(min=1)[:, None]
            covariance = (self.products - self.sums.T @ means) / total
            # The second term keeps it invertible when no group varies at all.
            ridge = self.shrinkage * covariance.diagonal().mean() + 1e-9 * (1 + self.products.diagonal().max() / total)
            identity = torch.eye(len(covariance), dtype=covariance.dtype, device=covariance.device)
            factor = torch.linalg.cholesky(covariance + ridge * identity)
            whiten = torch.linalg.solve_triangular(factor, identity, upper=False).T
            centre = self.sums.sum(0) / total
            white_means = (means - centre) @ whiten
            self._solution = _Solution(
                *(part.float() for part in (centre, whiten, white_means, whiten @ white_means.T))
            )
        return self._solution

    def forward(self, features: Tensor) -> Tensor:
        """Log-likelihoods up to a constant for each row: (n, groups). A group without samples gets the lowest float."""
        solution = self._solve()
        logits = (features - solution.centre) @ solution.weight - solution.means.square().sum(1) / 2
        return logits.masked_fill(self.counts == 0, torch.finfo(logits.dtype).min)

    def distance(self, features: Tensor) -> Tensor:
        """The Mahalanobis distance to the nearest mean: (n,)."""
        solution = self._solve()
        white = (features - solution.centre) @ solution.whiten
        return torch.linalg.vector_norm(white - solution.means[self(features).argmax(1)], dim=1)  # type: ignore[no-any-return]

    def whitened(self, features: Tensor) -> Tensor:
        """`features` in the coordinates in which the shared covariance is the identity."""
        solution = self._solve()
        return (features - solution.centre) @ solution.whiten

    def squared_distances(self, features: Tensor) -> Tensor:
        """The squared Mahalanobis distance to every mean: (n, groups). It is huge for a group without samples."""
        solution = self._solve()
        white = (features - solution.centre) @ solution.whiten
        squares: Tensor = (
            white.square().sum(1, keepdim=True) - 2 * white @ solution.means.T + solution.means.square().sum(1)
        )
        return squares.clamp(min=0).masked_fill(self.counts == 0, 1e30)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        self._grow(*(len(state_dict.get(prefix + name, ())) for name in ("counts", "products")))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
