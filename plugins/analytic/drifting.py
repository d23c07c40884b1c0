"""The heads of `analytic` whose sums fade, and the small one that can be solved after every chunk of a stream."""

from torch import Tensor, nn

from .model import answers_of, novelty_of
from .ridge import Ridge, solved_by

FEATURES = 256
"""On a drift stream, unless the user says otherwise."""
_PENALTY = 0.3


class PlainRidge(Ridge):
    """One factorisation, with a fixed penalty and no discriminants. So a frequent class is answered more often."""

    def solve(self) -> None:
        if not self._solved:
            self._flush()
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
