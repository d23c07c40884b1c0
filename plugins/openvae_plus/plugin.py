"""What `openvae-plus` does otherwise than OpenVAE: replay joins each batch, and each class keeps its own fit."""

from typing import Any

import torch
from torch import Tensor

from cl_bench.data import batches, eval_batch_size, join_replay, labels_of
from cl_bench.networks import reparameterise

from ..evt import weibull
from ..openvae.plugin import OpenVAEPlugin, joined
from .model import OpenVAEPlus
from .regions import Region, fit_region
from .rehearsal import Rehearsal

MIN_REPLAY = 500  # for each class, however small it was


class OpenVAEPlusPlugin(OpenVAEPlugin):
    """Trains an `OpenVAEPlus`, which must be the strategy's model.

    Examples:
        >>> from cl_bench_plugins.openvae_plus import OpenVAEPlus
        >>> from avalanche.training import Naive
        >>> digits = data.Sources().load("digits", train=300)
        >>> stream = data.Stream(data.class_incremental(digits, 2), digits.classes).benchmark().train_stream
        >>> model, plugin = OpenVAEPlus((1, 8, 8), 10), OpenVAEPlusPlugin()
        >>> optimizer = torch.optim.Adam(model.parameters())
        >>> strategy = Naive(model=model, optimizer=optimizer, train_mb_size=64, plugins=[plugin], evaluator=None)
        >>> _ = strategy.train(stream)
        >>> len(model.regions)
        10
    """

    trains = OpenVAEPlus
    _rehearsal: Any = None

    def _prepare_replay(self, strategy: Any) -> None:
        each = max(MIN_REPLAY, self.seen // max(1, len(self._model.regions)))
        self._rehearsal = Rehearsal(self._model, labels_of(strategy.experience.dataset), each)
        self._offsets = self._rehearsal.log_prior

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        if (replay := self._rehearsal.draw(strategy.mb_x, strategy.mb_y)) is not None:
            join_replay(strategy, *replay)

    def _loss(self, x: Tensor, classification: Tensor, posterior: Any, batch_size: int) -> Tensor:
        loss: Tensor = self._rehearsal.loss(x, classification, posterior, batch_size)
        return loss

    def _fit_bounds(self, strategy: Any) -> tuple[Tensor, Tensor]:
        model, dataset = self._model, strategy.experience.dataset
        replay, self._rehearsal = self._rehearsal.replay, None
        new = labels_of(dataset)
        taught = sorted({*new, *model.labels})

        def fit(label: int, members: Tensor, mean: Tensor, log_variance: Tensor) -> Region:
            correct = model.label_of(mean, taught) == label
            chosen = weibull.correct_or_all(members, correct, f"openvae-plus: class {label}")
            return fit_region(label, mean[chosen], log_variance[chosen], model.config.tail_size)

        def encoded(x: Tensor) -> list[Tensor]:
            return joined(model.encode(part.float()) for part in x.split(eval_batch_size(model.input_shape)))

        if replay is not None and not model.config.alignment:  # the old classes have moved
            for i, x in enumerate(replay.x.chunk(len(model.regions))):
                moved = fit(model.regions[i].label, x.new_ones(len(x), dtype=torch.bool), *encoded(x))
                model.regions[i] = moved._replace(centre=model.regions[i].centre)
        parts, sums = [], torch.zeros(model.classifier.out_features, model.input_shape[0], device=strategy.device)
        for x, y, _ in batches(dataset, None, strategy.device):
            parts.append((y, *model.encode(x)))
            sums = sums.index_add(0, y, x) if model.whitened else sums
        y, *posterior = joined(parts)
        for label in new:
            centre = sums[label] / (y == label).sum() if model.whitened else None
            model.regions.append(fit(label, y == label, *posterior)._replace(centre=centre))
        if replay is not None and model.config.latent_size == 2:  # which is plotted
            y, *posterior = joined([(y, *posterior), (replay.y, *encoded(replay.x))])
        return reparameterise(*posterior), y
