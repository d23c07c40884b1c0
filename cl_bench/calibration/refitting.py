"""Giving rows to a model that is solved from sums, taking them out, and its answers to rows as if it lacked them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from ..common.randomness import isolated
from ..data.arrays import Samples
from ..data.batching import BatchLoader, as_floats, eval_batch_size, to_tensors
from ..io.media import Array
from ..networks.modes import evaluating
from ..plugin.learner import Context, Refits
from .held_out import Answering, HeldOut, at

WANTED = 1000  # answers
FOLDS = 20
_FEWEST_OF_A_CLASS = 5
_MOST_LEFT_OUT = 20_000
_LARGEST_SHORTCUT = 600  # rows, beyond which solving again is quicker than a model's `without`


def follows_refits(scorer: Any, context: Context) -> bool:
    """True if the scorer is given the same further rows as the model, and has the same ones taken out."""
    return context.refits and hasattr(scorer, "refit")


@dataclass(frozen=True)
class Refitter:
    """For a model that `Refits`, and those of its scorers that can."""

    model: nn.Module
    scorers: Sequence[Any]
    context: Context

    @contextmanager
    def _working(self) -> Iterator[None]:
        with torch.no_grad(), evaluating(self.model), isolated(0, self.context.device):
            yield

    def refit(self, samples: Samples, sign: int, *, model_too: bool = True) -> None:
        """Add the samples or, with the sign -1, take them out."""
        assert isinstance(self.model, Refits)
        able = [scorer for scorer in self.scorers if follows_refits(scorer, self.context)]
        size = eval_batch_size(samples.x.shape[1:])
        with self._working():
            for x, y, _ in BatchLoader(to_tensors(samples, 0), size, self.context.device, shuffle=False):
                if model_too:
                    self.model.refit(x, y, sign)
                for scorer in able:
                    scorer.refit(self.model, x, y, sign)

    def solve(self, like: Samples) -> None:
        """A model solves its sums at its next answer, which must come before it is saved."""
        with self._working():
            self.model(as_floats(like.x[:1]).to(self.context.device))

    @contextmanager
    def without(self, samples: Samples) -> Iterator[None]:
        """Within the block, the model answers as if it had not learned the samples."""
        shortcut = getattr(self.model, "without", None) if len(samples) <= _LARGEST_SHORTCUT else None
        self.refit(samples, -1, model_too=shortcut is None)
        if shortcut is None:
            yield
        else:
            x, y = as_floats(samples.x).to(self.context.device), torch.from_numpy(samples.y).to(self.context.device)
            with self._working(), shortcut(x, y):
                yield
        self.refit(samples, 1, model_too=shortcut is None)

    @property
    def folds(self) -> int:
        """Without a shortcut each fold solves the model again, which takes time with the cube of its width."""
        if hasattr(self.model, "without"):
            return FOLDS
        largest = max((buffer.numel() for buffer in self.model.buffers()), default=1)
        return int(np.clip(2e10 / largest**1.5, 3, FOLDS))

    def cross_fitted(self, samples: Samples, sizes: Mapping[int, int], answer: Answering, first: int = 0) -> HeldOut:
        """The answers to some of the learned `samples`, each by the model without a small fold that it is in.

        `sizes` has how many samples of each label it has learned. The `first` samples are taken before the others.
        """
        fold, parts = folds_of(samples, self.folds, first), [answer(samples[:0])]
        step = max(1, int((fold >= 0).sum()) // (2 * WANTED))
        for one in np.unique(fold[fold >= 0]):
            part = samples[fold == one]
            part = part[np.bincount(part.y)[part.y] < at(sizes, part.y, np.inf)]  # so that each class keeps a row
            if len(part):
                with self.without(part):
                    parts.append(answer(part[::step]))
        return HeldOut.joined(parts)


def folds_of(samples: Samples, folds: int, first: int) -> Array:
    """The fold of each sample, or -1. A fold has about a tenth of a class at the most, and a group stays together."""
    if samples.groups is not None:
        place = np.unique(-samples.groups, return_inverse=True)[1]
        sizes = np.bincount(place)
        needed = max(3, int((sizes.cumsum() <= min(_MOST_LEFT_OUT, len(samples) * folds / 10)).sum()))
        return np.where(place < needed, place % folds, -1)
    y = samples.y
    chance = np.random.RandomState(0).rand(len(y)) + (np.arange(len(y)) >= first)
    order, counts = np.lexsort([chance, y]), np.bincount(y, minlength=1)
    floor = min(_FEWEST_OF_A_CLASS, _FEWEST_OF_A_CLASS * WANTED / max(1, len(counts.nonzero()[0])))
    quota = np.minimum(np.maximum(WANTED * counts / max(1, len(y)), floor), counts * folds / 10)
    taken = order[np.arange(len(y)) - (counts.cumsum() - counts)[y[order]] < quota[y[order]]]
    fold = np.full(len(y), -1)
    fold[taken] = np.arange(len(taken)) % folds
    return fold
