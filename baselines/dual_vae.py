"""The dual model of Mundt et al. (2022): a classifier and a VAE that share nothing. Along a stream it is DGR."""

import math
from typing import Any

import torch
from avalanche.models import MultiTaskModule
from torch import Tensor

import cl_bench
from cl_bench.networks import MonteCarlo

from .dgr import DGRPlugin, Scholar, around
from .generators import VAE
from .options import DualVAEConfig


class Dual(Scholar):
    generator: VAE

    def __init__(self, solver: Any, generator: VAE, labels: int, config: DualVAEConfig) -> None:
        super().__init__(solver, generator, labels)
        self._noise = config.noise
        self._passes = MonteCarlo(self, config.dropout, config.passes)

    def answer(self, x: Tensor, task: Tensor) -> Tensor:
        x = x + self._noise * torch.randn_like(x) if self.training else x
        return self._passes.logits(lambda x: self.solve(x, task), x)

    def embed(self, x: Tensor) -> Tensor:
        return self._passes.mean(self.solver.embed, x)

    def reconstruct(self, x: Tensor) -> Tensor:
        return self._passes.mean(lambda x: self.generator.decode(self.generator.encoder(x).chunk(2, 1)[0]), x)


class TaskDual(Dual, MultiTaskModule):
    def forward(self, x: Tensor, task_labels: Tensor) -> Tensor:  # type: ignore[override]
        return self.answer(x, task_labels)


def build(config: DualVAEConfig, context: cl_bench.Context) -> cl_bench.Learner:
    # The paper's beta weighs a mean over z against a mean over the pixels.
    kl_weight = config.beta * math.prod(context.input_shape) / config.latent_size
    vae = VAE(context.train.backbone, context.input_shape, config.latent_size, kl_weight, config.noise)
    model = (TaskDual if context.task_labels else Dual)(context.backbone(), vae, context.labels, config)
    return around(context, DGRPlugin(config, model.to(context.device)))
