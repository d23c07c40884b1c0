"""The replay and the loss of one spell of training, in which an OpenVAE learns new samples and keeps what it knew."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cl_bench.data import eval_batch_size
from cl_bench.networks import evaluating, kl_from_prior

from .config import OpenIntroVAEConfig
from .introspection import introspection, untracked
from .model import OpenVAE

MAX_REPLAY_VALUES = 2**28  # of all the replay together, which then takes 512 MiB
MARGIN = 1.25  # times the KL of the real data


class Replay(NamedTuple):
    z: Tensor
    x: Tensor  # in half precision: there are as many as all the data so far
    y: Tensor


@torch.no_grad()
def _replay_of(model: OpenVAE, each: int) -> Replay:
    regions = model.regions
    with evaluating(model):
        z, y = model.draw(max(1, min(each, MAX_REPLAY_VALUES // (math.prod(model.shape) * len(regions)))))
        x = torch.cat([model.decoder.sample(part).half() for part in z.split(eval_batch_size(model.shape))])
    if model.config.sampler != "prior":  # whose draws are of any class
        for region, part in zip(regions, x.chunk(len(regions)), strict=True):
            if region.centre is not None:  # a decoder loses much of a class's mean, in the weak directions
                part += (region.centre.to(x.device) - part.float().mean(0)).half()
    return Replay(z, x, y)


class Rehearsal:
    """`new` are the labels of the real samples, and `each` is how many to draw for each of the model's regions."""

    def __init__(self, model: OpenVAE, new: Sequence[int], each: int) -> None:
        self._model, self._ratio = model, 0.0
        self.replay: Replay | None = None
        self._origins: Tensor | None = None  # the z behind this step's replay
        self._drawn = torch.zeros(0)  # that replay, before any augmentation
        old = sorted({region.label for region in model.regions})
        share = torch.zeros(model.classifier.out_features, device=model.classifier.weight.device)
        share[list(new)] = 1 / len(new)
        if old:
            self._ratio = min(len(old) / len(new), model.config.max_replay)
            share[old] += self._ratio / len(old)
            self.replay = _replay_of(model, each)
        self.log_prior = share.log().clamp(min=-1e4)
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

    def loss(self, x: Tensor, batch_size: int) -> Tensor:
        """What joins the classification loss, once the model has read `x`: the real samples, and then the replay."""
        model, config = self._model, self._model.config
        assert model.last is not None
        (mean, log_variance, z), model.last = model.last, None
        kl = kl_from_prior(mean, log_variance).mean()
        loss = config.kl_weight * kl
        if isinstance(config, OpenIntroVAEConfig):
            with untracked(model):
                some = torch.randperm(len(z), device=z.device)[:batch_size]
                fake = model.decoder.expected(z.detach()[some], x[some])
                margin = MARGIN * kl.detach() if config.margin is None else config.margin
                weights = (config.kl_weight * config.encoder_weight, config.kl_weight * config.decoder_weight)
                loss = loss + introspection(lambda x: model.encode(model.perturb(x)), fake, margin, *weights)
        if self._origins is not None and config.alignment:
            # Both halves learn the old pairs (z, x) as they were, so replay is never a copy of a copy.
            real = len(z) - len(self._origins)
            loss = loss + config.alignment * functional.mse_loss(mean[real:], self._origins)
            z, x = torch.cat([z[:real], self._origins]), torch.cat([x[:real], self._drawn])
        # The classification loss has the weight 1, so the rest is scaled instead.
        return (loss + model.decoder.loss(z, x).sum() / x.numel()) / config.class_weight
