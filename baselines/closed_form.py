"""The base of the methods that fit a classifier to fixed features, in one pass and with no gradient."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cl_bench
from cl_bench import data, networks
from cl_bench.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor


class ClosedForm(cl_bench.Method):
    """Its model has `fit(features, y)`, which takes a whole experience."""

    def learner(self) -> cl_bench.Learner:
        return cl_bench.Learner(model=self.make_model(), plugins=[self], step=lambda x, y, task: None)

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        strategy.train_epochs = 0

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        with torch.no_grad():
            strategy.model.fit(*features_of(strategy))


def features_of(strategy: Any, dataset: Any = None) -> tuple[Tensor, Tensor]:
    """The features and the labels of `dataset`, or of the current experience."""
    dataset = strategy.experience.dataset if dataset is None else dataset
    with torch.no_grad(), networks.evaluating(strategy.model):
        parts = [(strategy.model.embed(x), y) for x, y, _ in data.batches(dataset, None, strategy.device)]
    features, y = (torch.cat(column) for column in zip(*parts, strict=True))
    return features, y
