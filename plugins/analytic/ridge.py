"""Ridge regression on one-hot labels, from sums. Each block of features has a penalty that the sums choose."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import could_be_sums

_PANEL = 512  # rows of the Gram matrix that are stored together
_EXACT_UP_TO = 3000  # features, up to which the Gram matrix is in float64
_ROWS_AT_ONCE = 500
_PROBES = 32
_GONE = 1e-3  # rows of a class
_SHRINKAGE, _ENOUGH_ROWS = 0.05, 20  # of the scatter, where so many rows stand behind each of its directions


def solved_by(factor: Tensor, right: Tensor) -> Tensor:
    """As `cholesky_solve`, which would copy the factor."""
    half = torch.linalg.solve_triangular(factor, right, upper=False)
    return cast(Tensor, torch.linalg.solve_triangular(factor.T, half, upper=True))


def evidence_update(penalties: Tensor, used: Tensor, norms: Tensor, residual: Tensor, count: float) -> Tensor:
    """One step towards the penalties under which the data is most likely (MacKay 1992).

    For each block, `used` is its effective number of parameters and `norms` the sum of its squared weights.
    """
    noise = residual.clamp(min=1e-6) / (count - used.sum()).clamp(min=1)
    return (used * noise / norms.clamp(min=1e-30)).clamp(penalties / 30, penalties * 30)


def trust(own: Tensor) -> Tensor:
    """From 0 to 1 for each class, by its `own` output: the regression's for its mean."""
    return (own / (0.25 * own.max() + 1e-12)).clamp(0, 1)


def discriminants(means: Tensor, scatter: Tensor, own: Tensor, shrinkage: float) -> tuple[Tensor, Tensor]:
    """The weights and the bias that turn the outputs into cosines to each class (after Hastie et al. 1994).

    `means` (classes, outputs) and `scatter`, within the classes, are those of the outputs. Every class counts alike, so
    a rare one is not drowned; but one is trusted less if its `own` output is low.
    """
    centre = means.mean(0)
    # Where the fit is all but perfect, the scatter is rounding error, and may be negative.
    rounding = (-10 * torch.linalg.eigvalsh(scatter)[0]).clamp(min=1e-6)
    ridge = (shrinkage * scatter.diagonal().mean() + 1e-9).maximum(rounding) * torch.eye(len(scatter)).to(means)
    directions = torch.linalg.solve(scatter + ridge, (means - centre).T)
    lengths = ((means - centre) * directions.T).sum(1).clamp(min=1e-12).sqrt()
    weight = directions / (lengths * lengths.mean()) * trust(own)
    return weight, -centre @ weight


class Ridge(nn.Module):
    """`blocks` are the widths of the features' parts, each of which has rows of about unit length. The first is 1.

    With `wary`, a class that is not trusted must also lead by more. Among noisy rows it would else win by chance.
    """

    gram: Tensor
    targets: Tensor
    counts: Tensor
    penalties: Tensor
    weight: Tensor
    used: Tensor
    block_of: Tensor

    def __init__(self, blocks: Sequence[int], labels: int, *, wary: bool = False) -> None:
        super().__init__()
        self._wary = wary
        self._size = size = sum(blocks)
        self._dtype = torch.float64 if size <= _EXACT_UP_TO else torch.float32
        # Only the upper triangle is kept, as panels of rows that each begin at the diagonal.
        self._panels = [(start, min(_PANEL, size - start)) for start in range(0, size, _PANEL)]
        stored = sum(rows * (size - start) for start, rows in self._panels)
        self.register_buffer("gram", torch.zeros(stored, dtype=self._dtype))
        for name, shape in {
            "targets": (labels, size),
            "counts": (labels,),
            "penalties": (len(blocks),),
            "used": (),
        }.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("weight", torch.zeros(size, labels))
        self.register_buffer("block_of", torch.repeat_interleave(torch.tensor(list(blocks))), persistent=False)
        self._waiting: list[Tensor] = []
        self._taken_out = 0
        self._solved = True
        self._factor: Tensor | None = None
        self._whiten: Tensor | None = None
        self._aims: Tensor | None = None  # (labels, labels): the outputs that the weights were fitted to
        self._lacking: Tensor | None = None

    def _views(self) -> Iterator[tuple[int, Tensor]]:
        sizes = [rows * (self._size - start) for start, rows in self._panels]
        return (
            (start, part.view(rows, -1))
            for (start, rows), part in zip(self._panels, self.gram.split(sizes), strict=True)
        )

    def add(self, features: Tensor, y: Tensor, sign: int = 1) -> None:
        """With the sign -1, rows that were added are taken out again."""
        self.targets.index_add_(0, y, features.double(), alpha=sign)
        self.counts += sign * y.bincount(minlength=len(self.counts))
        self._solved, self._factor, self._whiten = False, None, None
        if sign < 0:
            self._taken_out += len(y)
            self._multiply(features, sign)
            return
        self._waiting.append(features)  # a product of a few rows costs as much as one of hundreds
        if sum(map(len, self._waiting)) >= _ROWS_AT_ONCE:
            self._flush()

    def fade(self, factor: float) -> None:
        """Let each row so far count `factor` times as much. A class that has all but gone is dropped."""
        if factor < 1:
            self._flush()
            for sums in (self.gram, self.targets, self.counts):
                sums *= factor
            self.counts[self.counts < _GONE] = 0
            self._solved, self._factor, self._whiten = False, None, None

    def _flush(self) -> None:
        if self._waiting:
            self._multiply(torch.cat(self._waiting), 1)
            self._waiting = []

    def _multiply(self, features: Tensor, sign: int) -> None:
        features = features.to(self._dtype)
        for start, panel in self._views():
            panel.add_(features[:, start : start + len(panel)].T @ features[:, start:], alpha=sign)

    def _upper(self, dtype: torch.dtype) -> Tensor:
        matrix = self.gram.new_zeros(self._size, self._size, dtype=dtype)
        for start, panel in self._views():
            matrix[start : start + len(panel), start:] = panel
        return matrix

    def leading(self, size: int) -> tuple[Tensor, Tensor]:
        """The Gram matrix and the penalties of the first `size` features."""
        self.solve()
        upper = self.targets.new_zeros(size, size)
        for start, panel in (view for view in self._views() if view[0] < size):
            upper[start : start + len(panel), start:] = panel[: size - start, : size - start]
        return upper.triu() + upper.triu(1).T, self.penalties[self.block_of[:size]]

    def is_possible(self) -> bool:
        self._flush()
        rounding = (1e-7 if self._dtype == torch.float64 else 4e-6) * (float(self.counts.sum()) + self._taken_out)
        return could_be_sums(self._upper(torch.float64).T, self.targets, self.counts, rounding + 1e-4)

    def _factored(self, dtype: torch.dtype) -> Tensor:
        """The lower Cholesky factor of the Gram matrix with the penalties."""
        matrix = self._upper(dtype)
        matrix.diagonal().add_(self.penalties[self.block_of])
        factor, failed = torch.linalg.cholesky_ex(matrix.T)  # which reads only the lower triangle
        if failed:  # rounding has left the matrix just short of positive
            self.penalties *= 10
            return self._factored(dtype)
        return cast(Tensor, factor)

    def _by_block(self, values: Tensor) -> Tensor:
        return torch.zeros_like(self.penalties).index_add_(0, self.block_of, values.double())

    def solve(self) -> None:
        """The result depends on the sums alone, and so not on the order in which the rows came."""
        if self._solved:
            return
        self._flush()
        count, present, exact = float(self.counts.sum()), self.counts > 0, self._dtype == torch.float64
        signs = torch.randint(2, (self._size, _PROBES), generator=torch.Generator().manual_seed(0)) * 2 - 1
        self.penalties.fill_(0.02 if exact else 0.2)
        for rounds_left in reversed(range(3 if exact else 2)):
            dtype = torch.float32 if rounds_left else self._dtype  # which is enough to choose the penalties by
            self.penalties.clamp_(1e-6 * count, 1e3 * count)
            self._factor = None
            self._factor, targets = self._factored(dtype), self.targets[present].T
            probes = signs.to(targets) * self.penalties[self.block_of, None].sqrt()
            solved = solved_by(self._factor, torch.cat([targets, probes], 1).to(dtype)).double()
            weight = solved[:, :-_PROBES]
            # The diagonal of the inverse is estimated from random signs (Hutchinson 1989).
            used = self._by_block(1 - (probes * solved[:, -_PROBES:]).mean(1)).clamp(min=1e-3)
            if rounds_left:
                norms = self._by_block(weight.square().sum(1))
                residual = count - (weight * targets).sum() - (self.penalties * norms).sum()
                self.penalties.copy_(evidence_update(self.penalties, used, norms, residual, count))
        weight, aims = self._answering(weight, targets, self.counts[present])
        self.weight.zero_()[:, present] = weight.float()
        self._aims = None
        if aims is not None:
            self._aims = self.weight.new_zeros(len(present), len(present))
            self._aims[present[:, None] & present] = aims.float().flatten()
        self.used.copy_(used.sum())
        self._solved = True

    def _answering(self, weight: Tensor, targets: Tensor, counts: Tensor) -> tuple[Tensor, Tensor | None]:
        """The regression's weights, followed by its discriminants; and what those make of each one-hot label."""
        if len(counts) <= 1:
            return weight, torch.ones_like(counts)
        own = (targets * weight).sum(0) / counts
        if len(counts) <= self._size:
            products = targets - self.penalties[self.block_of, None] * weight  # the Gram matrix times the weights
        else:  # a rotation, which changes no cosine, leaves only as many outputs as there are features
            targets, counts, own, upper = targets.float(), counts.float(), own.float(), self._upper(torch.float32)
            weight = torch.linalg.qr(weight.float().T, "r").R.T
            products = (upper.triu() + upper.triu(1).T) @ weight
        means = targets.T @ weight / counts[:, None]
        scatter = (weight.T @ products - means.T @ (counts[:, None] * means)) / counts.sum()
        lack = _ENOUGH_ROWS * len(scatter) / max(1.0, float(counts.sum()) - len(counts))
        turn, bias = discriminants(means, scatter, own, _SHRINKAGE * max(1.0, lack) ** 2)
        weight, bias = weight @ turn, bias - self._wary * (1 - trust(own))
        weight[0] += bias
        return weight, turn + bias if len(counts) <= self._size else None

    def forward(self, features: Tensor) -> Tensor:
        """About 1 for a row's own class, and about 0 for the others."""
        self.solve()
        return features @ self.weight

    def leverage(self, features: Tensor) -> Tensor:
        """How little the rows so far say about each of these. A further row like them gets about 1."""
        white = self._whitened(features)
        leverage = white.square().sum(1)
        return leverage if self._lacking is None else leverage + (white @ self._lacking).square().sum(1)

    @contextmanager
    def without(self, features: Tensor, y: Tensor) -> Iterator[None]:
        """Within the block it answers as if it lacked these rows, with the same penalties, by Woodbury's identity."""
        self.solve()
        if self._aims is None:
            self.add(features, y, -1)
            yield
            self.add(features, y)
            return
        white, usual, weight = self._whitened(features).double(), self._usual(), self.weight
        assert self._whiten is not None
        values, vectors = torch.linalg.eigh(torch.eye(len(y)).to(white) - usual * white @ white.T)
        half = vectors * (usual / values.clamp(min=1e-5)).sqrt()
        self._lacking = (white.T @ half).to(weight)
        errors = features @ weight - self._aims[y]
        self.weight = weight + self._whiten @ (self._lacking @ (half.T.to(weight) @ errors))
        try:
            yield
        finally:
            self.weight, self._lacking = weight, None

    def _usual(self) -> float:
        """About the leverage of a further row."""
        return float(self.used / (self.counts.sum() - self.used).clamp(min=1))

    def _whitened(self, features: Tensor) -> Tensor:
        self.solve()
        if self._whiten is None or self._whiten.device != features.device:
            factor = (self._factored(self._dtype) if self._factor is None else self._factor).to(features)
            inverse = torch.eye(self._size, device=features.device) / self._usual() ** 0.5
            for start, rows in self._panels:  # above which the inverse is zero
                part = inverse[start:, start : start + rows]
                part.copy_(torch.linalg.solve_triangular(factor[start:, start:], part, upper=False))
            self._whiten, self._factor = inverse.T, None
        whiten = self._whiten
        parts = (
            features[:, : start + rows] @ whiten[: start + rows, start : start + rows] for start, rows in self._panels
        )
        return torch.cat(list(parts), 1)

    def _save_to_state_dict(self, *arguments: Any) -> None:
        self.solve()
        super()._save_to_state_dict(*arguments)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._waiting, self._solved, self._factor, self._whiten, self._aims = [], True, None, None, None
        super()._load_from_state_dict(*arguments)
