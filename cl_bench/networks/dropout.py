"""Monte Carlo dropout (Gal and Ghahramani 2016), with masks that do not depend on the batch."""

import itertools
import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class _Dropout(nn.Module):
    def __init__(self, rate: float, place: int) -> None:
        super().__init__()
        self.rate, self.place = rate, place
        self.draw: int | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.draw is None:
            return functional.dropout(x, self.rate, self.training)
        noise = torch.rand(x.shape[1:], generator=torch.Generator().manual_seed(self.draw << 16 | self.place))
        return x * ((noise >= self.rate) / (1 - self.rate)).to(x)


class MonteCarlo:
    """Puts dropout after every ReLU of `model`, and averages what it computes over `passes` fixed sets of masks.

    In training, with a rate of 0 or with one pass, there is nothing to average, and a function is simply called.

    Args:
        model: The network, which is changed in place.
        rate: The rate of dropout.
        passes: The number of sets of masks.

    Examples:
        >>> model, x = networks.classifier("mlp", (4,), 3), torch.rand(2, 4)
        >>> passes = networks.MonteCarlo(model, rate=0.5, passes=10)
        >>> torch.equal(passes.logits(model.eval(), x), passes.logits(model, x))
        True
    """

    def __init__(self, model: nn.Module, rate: float, passes: int) -> None:
        self._passes = passes
        self._layers: list[_Dropout] = []
        children = (((parent, *child) for child in parent.named_children()) for parent in model.modules())
        for parent, name, child in list(itertools.chain.from_iterable(children)):
            if rate and isinstance(child, nn.ReLU):
                self._layers.append(_Dropout(rate, len(self._layers)))
                setattr(parent, name, nn.Sequential(nn.ReLU(), self._layers[-1]))

    @property
    def _active(self) -> bool:
        return self._passes > 1 and bool(self._layers) and not self._layers[0].training

    def _each(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Iterator[Tensor]:
        try:
            for draw in range(self._passes):
                for layer in self._layers:
                    layer.draw = draw
                yield function(x)
        finally:
            for layer in self._layers:
                layer.draw = None

    def mean(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """The mean of `function(x)` over the passes."""
        return sum(self._each(function, x), x.new_zeros(())) / self._passes if self._active else function(x)

    def logits(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """Logits whose softmax is the mean of the passes' own, at the mean level of theirs, which OpenMax reads."""
        if not self._active:
            return function(x)
        each = torch.stack(list(self._each(function, x)))
        level = each.logsumexp(2, keepdim=True)
        return (each - level).logsumexp(0) - math.log(self._passes) + level.mean(0)
