"""OpenMax (Bendale and Boult 2016)."""

from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

import cl_bench
from cl_bench.data import batches, with_stored
from cl_bench.networks import evaluating

from . import weibull
from .config import OpenMaxConfig


def unknown_log_odds(logits: Tensor, outlier: Tensor, top_classes: int) -> Tensor:
    """Move a part of each top activation to an unknown class, and return that class's log-odds.

    `outlier` (n, classes) is the Weibull CDF of the distance to each class. The k-th highest activation of `top`
    loses the share outlier x (top - k + 1) / top.
    """
    top = min(top_classes, logits.shape[1])
    rank = logits.argsort(1, descending=True).argsort(1)
    moved = logits * outlier * ((top - rank) / top).clamp(min=0)
    return moved.sum(1) - (logits - moved).logsumexp(1)


class OpenMaxScorer(cl_bench.Stateful, SupervisedPlugin):
    """A class keeps the mean activation vector and tail from its last real data.

    Its cosine distances are measured over the labels that had been taught by then: the other logits meant nothing yet.
    """

    saved = ("fits",)

    def __init__(self, config: OpenMaxConfig) -> None:
        super().__init__()
        self.config = config
        self.fits: dict[int, tuple[list[int], Tensor, Tensor]] = {}  # label: labels compared, mean, tail

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        stored = with_stored(strategy) if self.config.refit else None
        dataset = strategy.experience.dataset if stored is None else stored
        with evaluating(strategy.model):
            parts = [(strategy.model(x), y) for x, y, _ in batches(dataset, None, strategy.device)]
        logits, y = (torch.cat(column) for column in zip(*parts, strict=True))
        taught = sorted({*self.fits, *y.unique().tolist()})
        logits = logits[:, taught].double()
        correct = y.new_tensor(taught)[logits.argmax(1)] == y
        for label in y.unique().tolist():
            name = f"openmax: class {label}"
            members = logits[weibull.correct_or_all(y == label, correct, name)]
            mean = members.mean(0)
            tail = weibull.fit_excess(weibull.cosine_distances(members, mean[None])[:, 0], self.config.tail_size, name)
            self.fits[label] = (taught, mean, mean.new_tensor(tail))

    @torch.no_grad()
    def score(self, model: Any, x: Tensor) -> Tensor:
        with evaluating(model):
            logits = model(x)
        taught = sorted(self.fits)
        scores = []
        for compared, mean, tail in (self.fits[label] for label in taught):
            distance = weibull.cosine_distances(logits[:, compared], mean.to(x.device)[None])
            scores.append(weibull.log_hazard(distance, tail.to(x.device)[None]))
        outlier = weibull.probability(torch.cat(scores, 1))
        logits = logits[:, taught].double()
        negated = torch.cat([mean for _, mean, _ in self.fits.values()]).max().to(x.device) <= 0
        logits = logits - negated * logits.mean(1, keepdim=True)  # negated distances have nothing to give away
        return unknown_log_odds(logits, outlier, self.config.top_classes)
