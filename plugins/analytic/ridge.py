"""Ridge regression on one-hot labels, from sums. Each block of features has a penalty that the sums choose."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

_PANEL = 512  # rows of the Gram matrix that are stored together
_EXACT_UP_TO = 3000  # features, up to which all the arithmetic is in float64
_ROWS_AT_ONCE = 500
_PROBES = 32


def evidence_update(penalties: Tensor, used: Tensor, norms: Tensor, residual: Tensor, count: float) -> Tensor:
    """One step towards the penalties under which the data is most likely (MacKay 1992).

    For each block, `used` is its effective number of parameters and `norms` the sum of its squared weights.
    """
    noise = residual.clamp(min=1e-6) / (count - used.sum()).clamp(min=1)
    return (used * noise / norms.clamp(min=1e-30)).clamp(penalties / 30, penalties * 30)


class Ridge(nn.Module):
    """`blocks` are the widths of the features' parts, each of which has rows of about unit length."""

    gram: Tensor
    targets: Tensor
    counts: Tensor
    penalties: Tensor
    weight: Tensor
    used: Tensor
    block_of: Tensor

    def __init__(self, blocks: Sequence[int], labels: int) -> None:
        super().__init__()
        self._size = size = sum(blocks)
        self._dtype = torch.float64 if size <= _EXACT_UP_TO else torch.float32
        # Only the upper triangle is kept, as panels of rows that each begin at the diagonal.
        self._panels = [(start, min(_PANEL, size - start)) for start in range(0, size, _PANEL)]
        sums = {"gram": (sum(rows * (size - start) for start, rows in self._panels),), "targets": (labels, size)}
        for name, shape in (sums | {"counts": (labels,), "penalties": (len(blocks),), "used": ()}).items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("weight", torch.zeros(size, labels))
        self.register_buffer("block_of", torch.repeat_interleave(torch.tensor(list(blocks))), persistent=False)
        self._waiting: list[Tensor] = []
        self._solved = True
        self._factor: Tensor | None = None
        self._whiten: Tensor | None = None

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
            self._multiply(features, sign)
            return
        self._waiting.append(features)  # a product of a few rows costs as much as one of hundreds
        if sum(map(len, self._waiting)) >= _ROWS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._multiply(torch.cat(self._waiting), 1)
            self._waiting = []

    def _multiply(self, features: Tensor, sign: int) -> None:
        features = features.to(self._dtype)
        for start, panel in self._views():
            panel.add_(features[:, start : start + len(panel)].T @ features[:, start:], alpha=sign)

    def _factored(self) -> Tensor:
        """The lower Cholesky factor of the Gram matrix with the penalties."""
        matrix = self.gram.new_zeros(self._size, self._size, dtype=self._dtype)
        for start, panel in self._views():
            matrix[start : start + len(panel), start:] = panel
        matrix.diagonal().add_(self.penalties[self.block_of])
        factor, failed = torch.linalg.cholesky_ex(matrix.T)  # which reads only the lower triangle
        if failed:  # rounding has left the matrix just short of positive
            self.penalties *= 10
            return self._factored()
        return cast(Tensor, factor)

    def _by_block(self, values: Tensor) -> Tensor:
        return torch.zeros_like(self.penalties).index_add_(0, self.block_of, values.double())

    def solve(self) -> None:
        """The result depends on the sums alone, and so not on the order in which the rows came."""
        if self._solved:
            return
        self._flush()
        count, present, exact = float(self.counts.sum()), self.counts > 0, self._dtype == torch.float64
        targets = self.targets[present].T.to(self._dtype)
        signs = torch.randint(2, (self._size, _PROBES), generator=torch.Generator().manual_seed(0)) * 2 - 1
        self.penalties.fill_(0.01 if exact else 0.3)
        for rounds_left in reversed(range(4 if exact else 3)):
            self.penalties.clamp_((1e-6 if exact else 1e-5) * count, 1e3 * count)
            self._factor = self._factored()
            probes = (signs.to(targets) * self.penalties[self.block_of, None].sqrt()).to(self._dtype)
            solved = torch.cholesky_solve(torch.cat([targets, probes], 1), self._factor)
            weight = solved[:, :-_PROBES]
            # The diagonal of the inverse is estimated from random signs (Hutchinson 1989).
            used = self._by_block(1 - (probes * solved[:, -_PROBES:]).mean(1)).clamp(min=1e-3)
            if rounds_left:
                norms = self._by_block(weight.square().sum(1))
                residual = count - (weight * targets).sum() - (self.penalties * norms).sum()
                self.penalties.copy_(evidence_update(self.penalties, used, norms, residual, count))
        # The penalty pulls the output of a rare class towards zero, so each is divided by its mean on its own rows.
        own = (weight * targets).sum(0) / self.counts[present]
        self.weight.zero_()[:, present] = (weight / own.clamp(min=0.25 * float(own.max()) + 1e-12)).float()
        self.used.copy_(used.sum())
        self._solved = True

    def forward(self, features: Tensor) -> Tensor:
        """About 1 for a row's own class, and 0 for the others."""
        self.solve()
        return features @ self.weight

    def leverage(self, features: Tensor) -> Tensor:
        """How little the rows so far say about each of these. A further row like them gets about 1."""
        self.solve()
        if self._whiten is None or self._whiten.device != features.device:
            factor = (self._factored() if self._factor is None else self._factor).to(features)
            usual = self.used / (self.counts.sum() - self.used).clamp(min=1)
            identity = torch.eye(self._size, device=features.device) / float(usual.sqrt())
            self._whiten, self._factor = torch.linalg.solve_triangular(factor, identity, upper=False).T, None
        whiten = self._whiten
        parts = (
            features[:, : start + rows] @ whiten[: start + rows, start : start + rows] for start, rows in self._panels
        )
        return torch.cat(list(parts), 1).square().sum(1)

    def _save_to_state_dict(self, *arguments: Any) -> None:
        self.solve()
        super()._save_to_state_dict(*arguments)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._waiting, self._solved, self._factor, self._whiten = [], True, None, None
        super()._load_from_state_dict(*arguments)
