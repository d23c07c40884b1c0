"""Variational continual learning (Nguyen et al. 2018): each experience's posterior is the next one's prior."""

import math
from typing import Any, Self, cast

import torch
from avalanche.core import SupervisedPlugin
from avalanche.models import MultiTaskModule, avalanche_forward
from torch import Tensor, nn
from torch.nn import functional

import cl_bench
from cl_bench.data import Buffer, batches, tensor_dataset
from cl_bench.networks import adam

from . import coresets
from .bayesian import gaussians, layers, make_bayesian
from .optimised import learner
from .options import MeanField, VCLConfig

# The KL's weight and the stiffness. A new head needs little from the shared layers, so they can be held harder.
SINGLE_HEAD, MULTI_HEAD = (0.2, 20.0), (1.0, 300.0)
CORESET_LR = 1e-3


class BayesianNet(nn.Module):
    """Outside training, the log of the mean probability over fixed draws of the weights."""

    def __init__(self, network: Any, config: MeanField) -> None:
        super().__init__()
        self.network = network
        self.config = config
        self._draws: list[list[list[Tensor]]] = []  # draw, layer, weight and bias
        self.convert()

    def convert(self) -> None:
        """Make any plain layer Bayesian, such as the head of a new task."""
        make_bayesian(self.network, self.config.initial_std, self.config.prior_std)

    def train(self, mode: bool = True) -> Self:
        self._draws = []  # the weights may change, or may have
        return super().train(mode)

    def answer(self, x: Tensor, task: Tensor | None) -> Tensor:
        if self.training:
            return cast(Tensor, avalanche_forward(self.network, x, task))
        bayesian = list(layers(self.network))
        if not self._draws:
            noise = torch.Generator().manual_seed(0)
            self._draws = [[layer.draw(noise) for layer in bayesian] for _ in range(self.config.test_samples)]
        answers = []
        for draw in self._draws:
            for layer, weights in zip(bayesian, draw, strict=True):
                layer.drawn = weights
            answers.append(avalanche_forward(self.network, x, task).log_softmax(1))
        for layer in bayesian:
            layer.drawn = None
        return torch.stack(answers).logsumexp(0) - math.log(len(answers))

    def forward(self, x: Tensor) -> Tensor:
        return self.answer(x, None)

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.network.embed(x))


class TaskBayesianNet(BayesianNet, MultiTaskModule):
    def forward(self, x: Tensor, task_labels: Tensor) -> Tensor:  # type: ignore[override]
        return self.answer(x, task_labels)

    def adaptation(self, experience: Any) -> None:
        super().adaptation(experience)
        self.network.adaptation(experience)
        self.convert()


class VCLPlugin(SupervisedPlugin):
    """Trains a `BayesianNet`.

    A coreset is set aside before training. The model that sits the exam is the posterior trained further on it, and
    that training is undone before the next experience, so that no sample counts twice.
    """

    def __init__(self, config: VCLConfig) -> None:
        super().__init__()
        self.config = config
        self.coreset = Buffer(capacity=2**62)  # it grows with every experience
        self._before_coreset: dict[str, Tensor] = {}

    @property
    def stored_samples(self) -> int:
        return len(self.coreset)

    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        if self._before_coreset:
            strategy.model.load_state_dict(self._before_coreset)
        if self.config.coreset == "none":
            return
        dataset = strategy.adapted_dataset
        x, y, task = next(batches(dataset, len(dataset), torch.device("cpu")))
        kept = torch.zeros(len(y), dtype=torch.bool)
        kept[coresets.choose(x, min(self.config.coreset_size, len(y) // 2), self.config.coreset)] = True
        self.coreset.add(x[kept], y[kept], task[kept])
        strategy.adapted_dataset = tensor_dataset(x[~kept], y[~kept], task[~kept])

    def _add_kl(self, model: nn.Module, samples: float) -> Tensor:
        weight, stiffness = MULTI_HEAD if isinstance(model, MultiTaskModule) else SINGLE_HEAD
        weight = (weight if self.config.kl_weight is None else self.config.kl_weight) / samples
        stiffness = self.config.stiffness or stiffness
        return weight * torch.stack([part.kl(weight, stiffness) for part in gaussians(model)]).sum()

    def after_backward(self, strategy: Any, **kwargs: Any) -> None:
        samples = max(len(strategy.adapted_dataset), self.config.min_samples)
        strategy.loss = strategy.loss.detach() + self._add_kl(strategy.model, samples)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model = strategy.model
        for part in gaussians(model):
            part.become_prior()
        if len(self.coreset) < 2:
            return
        self._before_coreset = {name: value.clone() for name, value in model.state_dict().items()}
        optimizer = adam(model.parameters(), CORESET_LR)
        for _ in range(self.config.coreset_steps):
            x, y, task = self.coreset.sample(strategy.train_mb_size, strategy.device)
            optimizer.zero_grad()
            functional.cross_entropy(model.answer(x, task), y).backward()
            self._add_kl(model, self.config.coreset_weight * len(self.coreset))
            optimizer.step()

    def state_dict(self) -> dict[str, Any]:
        return {"coreset": self.coreset.state_dict(), "before_coreset": self._before_coreset}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.coreset.load_state_dict(state["coreset"])
        self._before_coreset = dict(state["before_coreset"])


def build(config: VCLConfig, context: cl_bench.Context) -> cl_bench.Learner:
    multi_head = context.task_labels if config.multi_head is None else config.multi_head
    if multi_head and not context.task_labels:
        raise cl_bench.UsageError("strategy.multi_head=true needs task ids. Add --set scenario.task_labels=true.")
    network = context.backbone(multi_head=multi_head)
    return learner(config, (TaskBayesianNet if multi_head else BayesianNet)(network, config), VCLPlugin(config))
