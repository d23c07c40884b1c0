"""When OpenVAE replays, what it adds to the loss, and when it fits its bounds."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor
from torch.nn import functional

import cl_bench
from cl_bench.data import batches, eval_batch_size, join_replay, labels_of
from cl_bench.networks import evaluating, kl_from_prior, reparameterise

from ..evt import weibull
from . import figures
from .config import OpenIntroVAEConfig
from .introspection import introspection, untracked
from .model import OpenVAE
from .sampling import Region, fit_region

MIN_REPLAY = 500  # for each class, however small it was
MAX_REPLAY_VALUES = 2**28  # of all the replay together, which then takes 512 MiB
MARGIN = 1.25  # times the KL of the real data
PLOTTED = 2000
PLOTS = 6


class _Replay(NamedTuple):
    z: Tensor
    x: Tensor  # in half precision: there are as many as all the data so far
    y: Tensor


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
    saved = ("seen", "posteriors")

    def __init__(self) -> None:
        super().__init__()
        self.seen = 0
        self._replay: _Replay | None = None
        self._ratio = 0.0
        self._log_prior = torch.zeros(())
        self._origins: Tensor | None = None  # the z behind this step's replay
        self._drawn = torch.zeros(0)  # that replay, before any augmentation
        self._model: OpenVAE | None = None
        self.posteriors: list[tuple[Tensor, Tensor]] = []  # z and labels after the latest experiences, if z is a plane

    @torch.no_grad()
    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model = self._model = strategy.model
        if not isinstance(model, OpenVAE):
            raise TypeError(f"OpenVAEPlugin trains an OpenVAE, not a {type(model).__name__}")
        if model.space is not None:
            model.space.learn(strategy.experience.dataset)
        new = labels_of(strategy.experience.dataset)
        old = sorted({region.label for region in model.regions})
        share = torch.zeros(model.classifier.out_features, device=strategy.device)
        share[new] = 1 / len(new)
        if old:
            self._ratio = min(len(old) / len(new), model.config.max_replay)
            share[old] += self._ratio / len(old)
            wanted = max(MIN_REPLAY, self.seen // len(model.regions))
            with evaluating(model):
                z, y = model.draw(
                    max(1, min(wanted, MAX_REPLAY_VALUES // (math.prod(model.shape) * len(model.regions))))
                )
                drawn = [model.decoder.sample(part).half() for part in z.split(eval_batch_size(model.shape))]
                self._replay = _Replay(z, torch.cat(drawn), y)
        # Added to the logits in training, this hides untaught labels and makes up for replay that was capped.
        self._log_prior = share.log().clamp(min=-1e4)

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        if strategy.model.space is None:
            self._join_replay(strategy)

    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        if strategy.model.space is not None:  # only now are the images augmented
            strategy.mbatch[0] = strategy.model.space(strategy.mb_x)
            self._join_replay(strategy)

    def _join_replay(self, strategy: Any) -> None:
        if self._replay is None:
            return
        n = max(1, round(self._ratio * len(strategy.mb_y)))
        index = torch.randint(len(self._replay.y), (n,), device=strategy.device)
        self._origins, self._drawn = self._replay.z[index], self._replay.x[index].float()
        model, x = strategy.model, self._drawn
        if model.residual:  # or else the classifier learns that whatever has detail is new
            donors = torch.randint(len(strategy.mb_x), (n,), device=strategy.device)
            x = x + model.residual * model.residuals(strategy.mb_x, strategy.mb_y)[donors]
        join_replay(strategy, x, self._replay.y[index])

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.mb_output = strategy.mb_output + self._log_prior

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        model, config = strategy.model, strategy.model.config
        (mean, log_variance, z), model.last = model.last, None
        kl = kl_from_prior(mean, log_variance).mean()
        loss, x = config.kl_weight * kl, strategy.mb_x
        if isinstance(config, OpenIntroVAEConfig):
            with untracked(model):
                some = torch.randperm(len(z), device=z.device)[: strategy.train_mb_size]
                fake = model.decoder.expected(z.detach()[some])
                margin = MARGIN * kl.detach() if config.margin is None else config.margin
                weights = (config.kl_weight * config.encoder_weight, config.kl_weight * config.decoder_weight)
                loss = loss + introspection(lambda x: model.encode(model.perturb(x)), fake, margin, *weights)
        if self._origins is not None and config.alignment:
            # Both halves learn the old pairs (z, x) as they were, so replay is never a copy of a copy.
            real = len(z) - len(self._origins)
            loss = loss + config.alignment * functional.mse_loss(mean[real:], self._origins)
            z, x = torch.cat([z[:real], self._origins]), torch.cat([x[:real], self._drawn])
        # The strategy has added the classification loss with the weight 1, so the rest is scaled instead.
        strategy.loss += (loss + model.decoder.loss(z, x).sum() / x.numel()) / config.class_weight

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model, dataset = strategy.model, strategy.experience.dataset
        replay, self._replay, self._origins, self._drawn = self._replay, None, None, torch.zeros(0)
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
                    model.regions[i] = fit(model.regions[i].label, x.new_ones(len(x), dtype=torch.bool), *posterior)
            y, *posterior = _join([(y, *model.encode(x)) for x, y, _ in batches(dataset, None, strategy.device)])
            model.regions += [fit(label, y == label, *posterior) for label in new]
            if model.config.latent_size == 2:
                self.posteriors = [*self.posteriors[1 - PLOTS :], _points(model, y, posterior, replay)]
        self.seen += len(dataset)

    def before_eval(self, strategy: Any, **kwargs: Any) -> None:
        self._model = strategy.model

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        if self._model is not None:
            yield from figures.samples(self._model)
            yield from figures.posteriors(self.posteriors)


def _points(model: OpenVAE, y: Tensor, posterior: list[Tensor], replay: _Replay | None) -> tuple[Tensor, Tensor]:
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
