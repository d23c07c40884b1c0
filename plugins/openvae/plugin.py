"""When OpenVAE replays, what it adds to the loss, and when it fits its bounds."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

import cl_bench
from cl_bench.data import batches, labels_of, require_unit_range
from cl_bench.networks import evaluating, reparameterise

from ..evt import weibull
from . import figures
from .loss import training_data
from .model import OpenVAE

MAX_REPLAY_VALUES = 2**28  # of all the replay together, which then takes up to 1 GiB
ABSENT = -1e4
PLOTTED = 2000
PLOTS = 6


def joined(rows: Iterable[tuple[Tensor, ...]]) -> list[Tensor]:
    return [torch.cat(column) for column in zip(*rows, strict=True)]


class OpenVAEPlugin(cl_bench.Stateful, SupervisedPlugin):
    """Trains an `OpenVAE`, which must be the strategy's model. The strategy's criterion is the classification loss.

    Examples:
        >>> from cl_bench_plugins.openvae import OpenVAE
        >>> from avalanche.training import Naive
        >>> digits = data.Sources().load("digits", train=300)
        >>> stream = data.Stream(data.class_incremental(digits, 2), digits.classes).benchmark().train_stream
        >>> model, plugin = OpenVAE((1, 8, 8), 10), OpenVAEPlugin()
        >>> optimizer = torch.optim.Adam(model.parameters())
        >>> strategy = Naive(model=model, optimizer=optimizer, train_mb_size=64, plugins=[plugin], evaluator=None)
        >>> _ = strategy.train(stream)
        >>> model.eval().sample(10)[1]
        tensor([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])
    """

    stored_samples = 0
    owns_the_batch = True
    saved = ("seen", "posteriors")
    trains: type[OpenVAE] = OpenVAE

    def __init__(self) -> None:
        super().__init__()
        self.seen = 0
        self.posteriors: list[tuple[Tensor, Tensor]] = []  # z and labels after the latest experiences, if z is a plane
        self._model: Any = None
        self._offsets: Any = None  # what is added to the logits in training
        self._step: Any = None  # the inputs of this step, and their posterior

    @torch.no_grad()
    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        model = self._model = strategy.model
        if not isinstance(model, self.trains):
            raise TypeError(f"{type(self).__name__} trains an {self.trains.__name__}, not a {type(model).__name__}")
        require_unit_range(strategy.experience.dataset, "OpenVAE")
        with evaluating(model):
            self._prepare_replay(strategy)

    def _prepare_replay(self, strategy: Any) -> None:
        """As many samples are generated as have been seen. The classifier has an output for each label so far."""
        model = self._model
        self._offsets = torch.full((model.classifier.out_features,), ABSENT, device=strategy.device)
        self._offsets[[*model.labels, *labels_of(strategy.experience.dataset)]] = 0
        if model.labels:
            replay = model.sample(max(1, min(self.seen, MAX_REPLAY_VALUES // math.prod(model.input_shape))))
            strategy.adapted_dataset = training_data(strategy.adapted_dataset, *replay)

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.mb_output = strategy.mb_output + self._offsets
        self._step, self._model.last = (strategy.mb_x, self._model.last), None

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        (x, posterior), self._step = self._step, None
        strategy.loss = self._loss(x, strategy.loss, posterior, strategy.train_mb_size)

    def _loss(self, x: Tensor, classification: Tensor, posterior: Any, batch_size: int) -> Tensor:
        loss: Tensor = self._model.loss(x, classification, posterior, batch_size)
        return loss

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._model.last = None
        with evaluating(self._model):
            z, y = self._fit_bounds(strategy)
        self.seen += len(strategy.experience.dataset)
        if z.shape[1] == 2:
            step = -(-len(y) // PLOTTED)
            self.posteriors = [*self.posteriors[1 - PLOTS :], (z[::step].clone(), y[::step].clone())]

    def _fit_bounds(self, strategy: Any) -> tuple[Tensor, Tensor]:
        """As in the authors' code, on a draw of z for each new and replayed sample. It returns those draws."""
        model, parts = self._model, batches(strategy.adapted_dataset, None, strategy.device)
        z, y = joined((reparameterise(*model.encode(x)), y) for x, y, _ in parts)
        correct = model.label_of(z, sorted({*model.labels, *y.unique().tolist()})) == y
        model.bounds |= weibull.fit_classes(z, y, correct, model.config.tail_size, "openvae")
        return z, y

    def before_eval(self, strategy: Any, **kwargs: Any) -> None:
        self._model = strategy.model

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        if self._model is not None:
            yield from figures.samples(self._model)
            yield from figures.posteriors(self.posteriors)
