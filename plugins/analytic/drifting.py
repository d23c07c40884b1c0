"""The heads of `analytic` whose sums fade, and the small one that can be solved after every chunk of a stream."""

from typing import Any

from torch import Tensor, nn

from .model import answers_of, novelty_of
from .ridge import Ridge, solved_by

FEATURES = 256
"""On a drift stream, unless the user says otherwise."""
_PENALTY = 0.3
_STALE = 0.03  # the share of its rows that may come before a head is solved again


class PlainRidge(Ridge):
    """One factorisation, with a fixed penalty and no discriminants. So a frequent class is answered more often."""

    _fresh = 0
    """The rows that the weights do not know yet."""

    def add(self, features: Tensor, y: Tensor, sign: int = 1) -> None:
        is_new = not self.counts[y].all()
        super().add(features, y, sign)
        self._fresh += len(y)
        self._solved = not is_new and self._fresh < _STALE * float(self.counts.sum())

    def _save_to_state_dict(self, *arguments: Any) -> None:
        self._solved = self._solved and not self._fresh
        super()._save_to_state_dict(*arguments)

    def solve(self) -> None:
        if not self._solved:
            self._flush()
            self._fresh = 0
            self.penalties.fill_(_PENALTY)
            self._factor = self._factored(self._dtype)
            self.weight.copy_(solved_by(self._factor, self.targets.T.to(self._dtype)))
            self.used.copy_((self.counts.sum() / 2).clamp(1e-3, self._size))  # at the most
            self._solved = True


class Head(nn.Module):
    def __init__(self, ridge: Ridge, weight_of_doubt: float) -> None:
        super().__init__()
        self.ridge, self._weight_of_doubt = ridge, weight_of_doubt

    def refit(self, features: Tensor, y: Tensor) -> None:
        self.ridge.add(features, y)

    def fade(self, factor: float) -> None:
        self.ridge.fade(factor)

    def forward(self, features: Tensor) -> Tensor:
        return answers_of(self.ridge, self.ridge(features))

    def novelty(self, features: Tensor) -> Tensor:
        return novelty_of(self.ridge, features, self._weight_of_doubt)
