"""The replay and the loss of one training phase, in which the model learns new samples and keeps what it knew."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cl_bench.data import eval_batch_size
from cl_bench.networks import evaluating

from ..openvae.plugin import ABSENT, MAX_REPLAY_VALUES
from .model import OpenVAEPlus


class Replay(NamedTuple):
    z: Tensor
    x: Tensor  # in half precision: there are as many as all the data so far
    y: Tensor


@torch.no_grad()
def _replay_of(model: OpenVAEPlus, each: int) -> Replay:
    regions, shape = model.regions, model.input_shape
    with evaluating(model):
        z, y = model.draw(max(1, min(each * len(regions), MAX_REPLAY_VALUES // math.prod(shape))))
        x = torch.cat([model.decoder.sample(part).half() for part in z.split(eval_batch_size(shape))])
    if model.config.sampler != "prior":  # whose draws are of any class
        for region, part in zip(regions, x.chunk(len(regions)), strict=True):
            if region.centre is not None:  # a decoder loses much of a class's mean, in the weak directions
                part += (region.centre.to(x.device) - part.float().mean(0)).half()
    return Replay(z, x, y)


class Rehearsal:
    """`new` are the labels of the real samples, and `each` is how many to draw for each of the model's regions."""

    def __init__(self, model: OpenVAEPlus, new: Sequence[int], each: int) -> None:
        self._model, self._ratio = model, 0.0
        self.replay: Replay | None = None
        self._origins: Tensor | None = None  # the z behind this step's replay
        self._drawn = torch.zeros(0)  # that replay, before any augmentation
        old = model.labels
        share = torch.zeros(model.classifier.out_features, device=model.classifier.weight.device)
        share[list(new)] = 1 / len(new)
        if old:
            self._ratio = min(len(old) / len(new), model.config.max_replay)
            share[old] += self._ratio / len(old)
            self.replay = _replay_of(model, each)
        self.log_prior = share.log().clamp(min=ABSENT)
        """Added to the logits in training, this hides untaught labels and makes up for replay that was capped."""

    def draw(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor] | None:
        """The replay that is to follow this batch of real samples, and its labels."""
        if self.replay is None:
            return None
        model, n = self._model, max(1, round(self._ratio * len(y)))
        index = torch.randint(len(self.replay.y), (n,), device=x.device)
        self._origins, self._drawn = self.replay.z[index], self.replay.x[index].float()
        if not model.residual:
            return self._drawn, self.replay.y[index]
        donors = torch.randint(len(x), (n,), device=x.device)
        return self._drawn + model.residual * model.residuals(x, y)[donors], self.replay.y[index]

    def loss(self, x: Tensor, classification: Tensor, posterior: Sequence[Tensor], batch_size: int) -> Tensor:
        """The whole loss, once the model has read `x`: the real samples, and then the replay."""
        config, (mean, log_variance, z) = self._model.config, posterior
        if self._origins is not None and config.alignment:
            # Both halves learn the old pairs (z, x) as they were, so replay is never a copy of a copy.
            real = len(z) - len(self._origins)
            drift = functional.mse_loss(mean[real:], self._origins)
            classification = classification + float(config.alignment / config.class_weight) * drift
            z, x = torch.cat([z[:real], self._origins]), torch.cat([x[:real], self._drawn])
        return self._model.loss(x, classification, (mean, log_variance, z), batch_size)
