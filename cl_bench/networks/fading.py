"""Closed-form classifiers whose sums fade, for data that drifts."""

from collections.abc import Callable
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.batching import batches

HALF_LIVES = (float("inf"), 6400.0, 1600.0, 400.0, 100.0)
"""In samples: those that `auto` weighs."""
_RECENT = 300  # samples, after which an error counts half
_PRICE = 0.5  # of a unit of squared error, in the logarithm of a head's share
_HELD_BACK = 4  # One part in so many of an experience is answered before it is learned.


class Fading(nn.Module):
    """A head for each half-life. The answer weighs them by their recent errors on samples that they had not learned.

    Args:
        body: Fixed features. It also has `embed(x)`.
        make_head: Makes a classifier of those features, with `refit(features, y)`, `fade(factor)` and `novelty`.
        half_life: After so many more samples, one counts half. With `auto` there are five heads.

    Examples:
        >>> class Votes(torch.nn.Module):
        ...     counts = torch.zeros(2)
        ...
        ...     def refit(self, features, y):
        ...         self.counts = self.counts + y.bincount(minlength=2)
        ...
        ...     def fade(self, factor):
        ...         self.counts = factor * self.counts
        ...
        ...     def forward(self, features):
        ...         return self.counts.expand(len(features), 2)
        >>> model = networks.Fading(torch.nn.Identity(), Votes, half_life=4)
        >>> for label in (0, 1):
        ...     model.learn(data.tensor_dataset(torch.zeros(4, 1), torch.full((4,), label), torch.zeros(4).long()))
        >>> model(torch.zeros(1, 1))
        tensor([[2., 4.]])
    """

    errors: Tensor
    counts: Tensor

    def __init__(self, body: nn.Module, make_head: Callable[[], nn.Module], half_life: float | Literal["auto"]) -> None:
        super().__init__()
        self.half_lives = HALF_LIVES if half_life == "auto" else (half_life,)
        self.body: Any = body
        self.heads: Any = nn.ModuleList(make_head() for _ in self.half_lives)
        self.register_buffer("errors", torch.zeros(len(self.heads)))
        self.register_buffer("counts", torch.zeros(()))

    @property
    def shares(self) -> Tensor:
        """Of each head in the answer."""
        return (-_PRICE * self.errors).softmax(0)

    @torch.no_grad()
    def learn(self, dataset: Any, *, in_order: bool = True) -> None:
        """All that came before fades by as many samples as `dataset` has. Unless `in_order`, they are of one time."""
        parts = [(self.body(x), y) for x, y, _ in batches(dataset, None, self.errors.device)]
        features, y = (torch.cat(column) for column in zip(*parts, strict=True))
        # The errors on a chunk of a stream tell of the chunk before it, but an experience is too long to wait for that.
        # So a part of each of its classes is answered before it is learned.
        tried = y.argsort(stable=True).argsort() % (1 if in_order else _HELD_BACK) == 0
        if in_order:
            self._note_errors(features, y)
        for head, half_life in zip(self.heads, self.half_lives, strict=True):
            head.fade(0.5 ** (len(y) / half_life))
        if not in_order and not tried.all():
            self._add(features[~tried], y[~tried])
            self._note_errors(features[tried], y[tried], of_every_class=True)
        self._add(features[tried], y[tried])
        self.counts += len(y)

    def _add(self, features: Tensor, y: Tensor) -> None:
        for head in self.heads:
            head.refit(features, y)

    def _note_errors(self, features: Tensor, y: Tensor, *, of_every_class: bool = False) -> None:
        """On an experience that lacks a class, the head that has lost that class would seem best."""
        if len(self.heads) == 1 or not self.counts:
            return
        logits = torch.stack([head(features) for head in self.heads])
        if not of_every_class or len(y.unique()) >= (logits[0, 0] > -1e29).sum():
            errors = (logits.softmax(2) - functional.one_hot(y, logits.shape[2])).square().sum((1, 2))
            self.errors.mul_(0.5 ** (len(y) / _RECENT)).add_(errors)

    def forward(self, x: Tensor) -> Tensor:
        features = self.body(x)
        return torch.stack([head(features) for head in self.heads], -1) @ self.shares

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.body.embed(x))

    def novelty(self, x: Tensor) -> Tensor:
        features = self.body(x)
        return torch.stack([head.novelty(features) for head in self.heads], -1) @ self.shares
