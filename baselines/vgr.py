"""Variational generative replay (Farquhar and Gal 2018): a Bayesian classifier, and a generator for each task."""

from typing import Any, Self, cast

import torch
from torch import Tensor, nn

import cl_bench
from cl_bench.networks import dispatch, frozen_copy

from .bayesian import gaussians
from .dgr import DGRPlugin, Scholar, TaskScholar, around, make_generator
from .generators import Generator, Material, Optimizers
from .options import VGRConfig
from .vcl import BayesianNet, TaskBayesianNet


class Shelf(Generator):
    """Each experience's generator learns its real data alone, and its decoder is then put away for good."""

    def __init__(self, working: Generator) -> None:
        nn.Module.__init__(self)
        self.working = working
        self.kept = nn.ModuleList()
        self.slow = working.slow

    def make_optimizers(self, lr: float | None) -> Optimizers:
        return self.working.make_optimizers(lr)

    def update(self, material: Material, optimizers: Optimizers) -> Tensor:
        real = len(material.y)
        weights = material.weights.new_full((real,), 1 / real)
        return self.working.update(Material(material.x[:real], weights, material.y, weights[:0], None), optimizers)

    def end(self) -> None:
        finished = frozen_copy(self.working)
        for name in dict(finished.named_children()).keys() - {"decoder"}:
            delattr(finished, name)
        self.kept.append(finished)

    def draw(self, n: int) -> Tensor:
        """z, and after it the experience whose decoder is meant."""
        return torch.cat([self.working.draw(n), torch.randint(len(self.kept), (n, 1), device=self.device)], 1)

    def decode(self, codes: Tensor) -> Tensor:
        return dispatch(codes[:, :-1], codes[:, -1].long(), lambda i, z: cast(Generator, self.kept[i]).decode(z))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.kept.eval()
        return self

    def details(self) -> dict[str, int]:
        return {"generators": len(self.kept)}

    def get_extra_state(self) -> int:
        return len(self.kept)

    def set_extra_state(self, state: int) -> None:
        """Grow to the saved shape. torch calls this before it loads the children."""
        while len(self.kept) < state:
            self.end()


class VGRPlugin(DGRPlugin):
    """Unlike VCL's, the prior never changes: the past is in the likelihood, through replay."""

    def __init__(self, config: VGRConfig, model: Scholar) -> None:
        super().__init__(config, model)
        self._config = config

    def after_backward(self, strategy: Any, **kwargs: Any) -> None:
        samples = max(len(strategy.adapted_dataset), self._config.min_samples) * (self.done + 1)
        weight = self._config.kl_weight / samples
        kl = torch.stack([part.kl(weight) for part in gaussians(strategy.model)]).sum()
        strategy.loss = strategy.loss.detach() + weight * kl


def build(config: VGRConfig, context: cl_bench.Context) -> cl_bench.Learner:
    tasks = context.task_labels
    network = context.backbone()
    solver = (TaskBayesianNet if tasks else BayesianNet)(network, config)
    model = (TaskScholar if tasks else Scholar)(solver, Shelf(make_generator(config, context)), context.labels)
    return around(context, VGRPlugin(config, model.to(context.device)))
