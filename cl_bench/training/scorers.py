"""Keeping a scorer from changing how the strategy trains."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor, nn

from ..common.randomness import derive, isolated
from ..data.observer import observed_by
from ..evaluation.answers import checked_scores
from ..io.media import Array
from ..networks import evaluating
from .budget.tracker import BudgetTracker

CALLBACKS = [name for name in dir(SupervisedPlugin) if name.startswith(("before_", "after_"))]


class IsolatedScorer:
    """Passes Avalanche's callbacks on to a scorer, with its own random numbers and the model in eval mode.

    Its work is no part of the FLOPs of the method, and the samples that it keeps go into `own_tracker`.
    """

    def __init__(self, name: str, scorer: Any, seed: int, tracker: BudgetTracker, own_tracker: BudgetTracker) -> None:
        self.name = name
        self.scorer = scorer
        self.listening = True
        self._seed = seed
        self._tracker, self._own_tracker = tracker, own_tracker
        for callback in CALLBACKS:
            method = getattr(scorer, callback, None)
            if method is not None and getattr(method, "__func__", None) is not getattr(SupervisedPlugin, callback):
                setattr(self, callback, functools.partial(self._call, callback))

    def _call(self, callback: str, strategy: Any, **kwargs: Any) -> None:
        if not self.listening:
            return
        seed = derive(self._seed, self.name, callback, strategy.clock.train_iterations)
        with (
            isolated(seed, strategy.device),
            evaluating(strategy.model),
            self._tracker.flops.counting(False),
            observed_by(self._own_tracker),
        ):
            getattr(self.scorer, callback)(strategy, **kwargs)
        self._own_tracker.take_stock()

    def score(self, model: nn.Module, x: Tensor) -> Tensor:
        return checked_scores(self.scorer.score(model, x), x, self.name)

    def probabilities(self, scores: Mapping[str, Array]) -> dict[str, Array]:
        """The outlier probabilities that the scores stand for, if the scorer can tell."""
        convert = getattr(self.scorer, "probability_of", None)
        return {name: np.asarray(convert(torch.from_numpy(part))) for name, part in scores.items()} if convert else {}
