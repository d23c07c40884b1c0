"""The EVT scorer of Mundt et al. (2022), for any model that can embed."""

import itertools
from collections.abc import Collection, Iterator
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

import cl_bench
from cl_bench.data import batches, eval_batch_size, labels_of, with_stored
from cl_bench.networks import evaluating

from . import weibull
from .config import EVTConfig

BATCH = 500
REPLAY_PER_CLASS = 2000

Labelled = Iterator[tuple[Tensor, Tensor]]


def labelled(dataset: Any, device: torch.device) -> Labelled:
    return ((x, y) for x, y, _ in batches(dataset, None, device))


def generated(model: Any, labels: Collection[int]) -> Labelled:
    """The model's own samples of these labels."""
    for _ in range(-(-REPLAY_PER_CLASS * len(labels) // BATCH)):
        x, y = model.sample(BATCH)
        wanted = torch.isin(y, y.new_tensor(sorted(labels)))
        if wanted.any():
            size = eval_batch_size(x.shape[1:])
            yield from zip(x[wanted].split(size), y[wanted].split(size), strict=True)


def is_correct(model: Any, x: Tensor, y: Tensor, taught: list[int]) -> Tensor:
    correct: Tensor = y.new_tensor(taught)[model(x)[:, taught].argmax(1)] == y
    return correct


class EVTScorer(cl_bench.Stateful, SupervisedPlugin):
    """After each experience, fits a mean and a tail for each class, on the new data together with the replay.

    The replay is what the strategy has trained on, stores or can generate. A class without any keeps its fit.

    Args:
        config: Its options.

    Examples:
        >>> from avalanche.training import Naive
        >>> digits = data.Sources().load("digits", train=300)
        >>> stream = data.Stream(data.class_incremental(digits, 2), digits.classes).benchmark().train_stream
        >>> model, plugin = networks.classifier("mlp", (1, 8, 8), 10), EVTScorer()
        >>> optimizer = torch.optim.Adam(model.parameters())
        >>> strategy = Naive(model=model, optimizer=optimizer, train_mb_size=64, plugins=[plugin], evaluator=None)
        >>> _ = strategy.train(stream)
        >>> plugin.probability(model, torch.rand(3, 1, 8, 8)).shape
        torch.Size([3])
    """

    saved = ("fits",)

    def __init__(self, config: EVTConfig | None = None) -> None:
        super().__init__()
        self.config = config or EVTConfig()
        self.fits: dict[int, tuple[Tensor, Tensor]] = {}  # the mean and the tail of each label

    def _data(self, strategy: Any) -> Labelled:
        new, trained_on = strategy.experience.dataset, getattr(strategy, "adapted_dataset", None)
        if trained_on is not None and len(trained_on) > len(new) and set(self.fits) <= set(labels_of(trained_on)):
            return labelled(trained_on, strategy.device)
        if (stored := with_stored(strategy)) is not None:
            return labelled(stored, strategy.device)
        replay = generated(strategy.model, self.fits) if isinstance(strategy.model, cl_bench.Generates) else iter(())
        return itertools.chain(labelled(new, strategy.device), replay)

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model, taught = strategy.model, sorted({*self.fits, *labels_of(strategy.experience.dataset)})
        with evaluating(model):
            parts = [(model.embed(x), y, is_correct(model, x, y, taught)) for x, y in self._data(strategy)]
        z, y, correct = (torch.cat(column) for column in zip(*parts, strict=True))
        self.fits |= weibull.fit_classes(z, y, correct, self.config.tail_size, "evt")

    @torch.no_grad()
    def score(self, model: Any, x: Tensor) -> Tensor:
        """Higher for more unknown. It ranks as the outlier probability does, without that one's ties at 0 and 1."""
        means, tails = (torch.stack(column).to(x.device) for column in zip(*self.fits.values(), strict=True))
        with evaluating(model):
            return weibull.log_hazard(weibull.cosine_distances(model.embed(x), means), tails).amin(1)

    def probability(self, model: Any, x: Tensor) -> Tensor:
        """The outlier probability of eq. 6, for people to read."""
        return self.probability_of(self.score(model, x))

    def probability_of(self, scores: Tensor) -> Tensor:
        return weibull.probability(scores)
