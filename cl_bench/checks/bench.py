"""What the kit tries a plugin on: a small made-up stream, and a model that can do all that a scorer may ask."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data import ArrayData, Sources, Stream, Unknowns, class_incremental, concatenate, from_arrays
from ..plugin.config import Config
from ..plugin.learner import Context, Learner
from ..plugin.specs import Scenario, Strategy

CLASSES = 6
SIDE = 12


def patterns(seed: int = 0, each: int = 50) -> ArrayData:
    """A blocky pattern for each class, under noise that makes every sample unique."""
    rng = np.random.RandomState(seed)
    y = np.arange(CLASSES * each) % CLASSES
    shapes = rng.rand(CLASSES, 4, 4).repeat(SIDE // 4, 1).repeat(SIDE // 4, 2)
    return from_arrays(0.7 * shapes[y] + 0.3 * rng.rand(len(y), SIDE, SIDE), y)


def scenario(*, labels: bool = True, task_labels: bool = False) -> Scenario[Config]:
    def build(config: Config, sources: Sources) -> Stream:
        data, strangers = patterns(), patterns(seed=1, each=20)
        unknowns = [Unknowns("other patterns", strangers.test.x, strangers.train.x)]
        return Stream(
            class_incremental(data, 3), data.classes, task_labels=task_labels, open_world=True, unknowns=unknowns
        )

    budget = {"train.epochs": 3, "train.batch_size": 16, "train.memory": 30}
    return Scenario(name="conformance", summary="", build=build, labels=labels, presets={"smoke": budget})


def discovery(policy: str, labels: int) -> Scenario[Config]:
    def build(config: Config, sources: Sources) -> Stream:
        data = patterns()
        first, *later = class_incremental(data, 3)
        old, first.train = first.train[::3], first.train[np.arange(len(first.train)) % 3 > 0]
        for i, experience in enumerate(later):
            experience.train = concatenate([experience.train, old[i::2]])
        return Stream([first, *later], data.classes, label_budgets=[labels] * len(later))

    return replace(scenario(), build=build, policy=policy)


class _Host(nn.Module):
    def __init__(self, shape: tuple[int, ...], labels: int) -> None:
        super().__init__()
        values = int(np.prod(shape))
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(values, 32), nn.Tanh())
        self.decoder = nn.Sequential(nn.Linear(32, values), nn.Unflatten(1, shape), nn.Sigmoid())
        self.head = nn.Linear(32, labels)

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.encoder(x))

    def forward(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.head(self.encoder(x)))

    def reconstruct(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.decoder(self.encoder(x)))

    def novelty(self, x: Tensor) -> Tensor:
        return (self.reconstruct(x) - x).square().flatten(1).mean(1)

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        z = torch.randn(n, 32).tanh()
        return self.decoder(z), self.head(z).argmax(1)


def _build_host(config: Config, context: Context) -> Learner:
    model = _Host(context.input_shape, context.num_labels or 1)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)

    def step(x: Tensor, y: Tensor, task: Tensor) -> Tensor:
        loss = model.novelty(x).mean() + functional.cross_entropy(model(x), y, reduction="none").mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return Learner(model=model, optimizer=optimizer, step=step)


HOST: Strategy[Any] = Strategy(name="host", summary="", build=_build_host, needs=())
