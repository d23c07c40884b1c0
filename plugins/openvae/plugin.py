"""When OpenVAE replays, what it adds to the loss, and when it fits its bounds."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

import cl_bench
from cl_bench.data import batches, eval_batch_size, join_replay, labels_of, require_unit_range
from cl_bench.networks import evaluating, reparameterise

from ..evt import weibull
from . import figures
from .model import OpenVAE
from .rehearsal import Rehearsal, Replay
from .sampling import Region, fit_region

MIN_REPLAY = 500  # for each class, however small it was
PLOTTED = 2000
PLOTS = 6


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
    ends_the_batch = True
    saved = ("seen", "posteriors")

    def __init__(self) -> None:
        super().__init__()
        self.seen = 0
        self._rehearsal: Any = None
        self._model: OpenVAE | None = None
        self.posteriors: list[tuple[Tensor, Tensor]] = []  # z and labels after the latest experiences, if z is a plane

    @torch.no_grad()
    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model = self._model = strategy.model
        if not isinstance(model, OpenVAE):
            raise TypeError(f"OpenVAEPlugin trains an OpenVAE, not a {type(model).__name__}")
        require_unit_range(strategy.experience.dataset, "OpenVAE")
        if model.space is not None:
            model.space.learn(strategy.experience.dataset, remember=True)
        each = max(MIN_REPLAY, self.seen // max(1, len(model.regions)))
        self._rehearsal = Rehearsal(model, labels_of(strategy.experience.dataset), each)

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        if strategy.model.space is None:
            self._join_replay(strategy)
        else:
            strategy.model.space.note(strategy.mb_x)

    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        if strategy.model.space is not None:  # only now are the images augmented
            strategy.mbatch[0] = strategy.model.space.of_step(strategy.mb_x)
            self._join_replay(strategy)

    def _join_replay(self, strategy: Any) -> None:
        if (replay := self._rehearsal.draw(strategy.mb_x, strategy.mb_y)) is not None:
            join_replay(strategy, *replay)

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.mb_output = strategy.mb_output + self._rehearsal.log_prior
        self._loss = self._rehearsal.loss(strategy.mb_x, strategy.train_mb_size)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.loss += self._loss

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model, dataset = strategy.model, strategy.experience.dataset
        replay, self._rehearsal = self._rehearsal.replay, None
        new = labels_of(dataset)
        taught = sorted({*new, *(region.label for region in model.regions)})

        def fit(label: int, members: Tensor, mean: Tensor, log_variance: Tensor) -> Region:
            correct = model.label_of(mean, taught) == label
            chosen = weibull.correct_or_all(members, correct, f"openvae: class {label}")
            return fit_region(label, mean[chosen], log_variance[chosen], model.config.tail_size)

        with evaluating(model):
            if replay is not None and not model.config.alignment:  # the old classes have moved
                for i, x in enumerate(replay.x.chunk(len(model.regions))):
                    posterior = _join([model.encode(part.float()) for part in x.split(eval_batch_size(model.shape))])
                    label, centre = model.regions[i].label, model.regions[i].centre
                    model.regions[i] = fit(label, x.new_ones(len(x), dtype=torch.bool), *posterior)._replace(
                        centre=centre
                    )
            parts, sums = [], torch.zeros(model.classifier.out_features, model.shape[0], device=strategy.device)
            for x, y, _ in batches(dataset, None, strategy.device):
                parts.append((y, *model.encode(features := model.inner(x))))
                sums = sums.index_add(0, y, features) if model.whitened else sums
            y, *posterior = _join(parts)
            for label in new:
                centre = sums[label] / (y == label).sum() if model.whitened else None
                model.regions.append(fit(label, y == label, *posterior)._replace(centre=centre))
            if model.config.latent_size == 2:
                self.posteriors = [*self.posteriors[1 - PLOTS :], _points(model, y, posterior, replay)]
        self.seen += len(dataset)
        if model.space is not None:
            model.space.release()

    def before_eval(self, strategy: Any, **kwargs: Any) -> None:
        self._model = strategy.model

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        if self._model is not None:
            yield from figures.samples(self._model)
            yield from figures.posteriors(self.posteriors)


def _points(model: OpenVAE, y: Tensor, posterior: list[Tensor], replay: Replay | None) -> tuple[Tensor, Tensor]:
    """Draws from the posterior, with their labels: of the real data for new classes, and of the replay for old ones."""
    parts = [(reparameterise(*posterior), y)]
    if replay is not None:
        encoded = _join([model.encode(part.float()) for part in replay.x.split(eval_batch_size(model.shape))])
        parts.append((reparameterise(*encoded), replay.y))
    z, y = _join(parts)
    step = -(-len(y) // PLOTTED)
    return z[::step].clone(), y[::step].clone()


def _join(rows: Sequence[tuple[Tensor, ...]]) -> list[Tensor]:
    return [torch.cat(column) for column in zip(*rows, strict=True)]
