"""A generator that is taught by the real data and by its own earlier self."""

from collections.abc import Iterator
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

import cl_bench
from cl_bench.networks import frozen_copy

from .generators import Generator, Material
from .options import Replayed

SHOWN = 60


class SelfReplay(SupervisedPlugin):
    """At the t-th experience the real data has the weight 1 / t and the replay the rest, so each counts alike."""

    stored_samples = 0

    def __init__(self, config: Replayed, generator: Generator) -> None:
        super().__init__()
        self.generator = generator
        self.optimizers = generator.make_optimizers(config.generator_lr)
        self.done = 0
        self._max_replay = config.max_replay
        self._previous: Generator | None = None
        self._pool: tuple[Tensor, Tensor] | None = None  # codes and their samples, from a slow generator

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        self._previous = frozen_copy(self.generator) if self.done else None
        if self._previous is not None and self._previous.slow:  # about as many as were seen, once
            codes = self._previous.draw(self.done * len(strategy.experience.dataset))
            self._pool = (codes, self._previous.decode(codes))
        self.generator.begin(sorted(map(int, strategy.experience.dataset.targets.uniques)))

    def _replay(self, previous: Generator, n: int) -> tuple[Tensor, Tensor]:
        if self._pool is None:
            codes = previous.draw(n)
            return codes, previous.decode(codes)
        index = torch.randint(len(self._pool[0]), (n,), device=previous.device)
        return self._pool[0][index], self._pool[1][index]

    @torch.no_grad()
    def with_replay(self, x: Tensor, y: Tensor) -> Material:
        real = len(x)
        codes = x.new_zeros(0)
        if self._previous is not None:
            codes, replay = self._replay(self._previous, max(1, round(min(self.done, self._max_replay) * real)))
            x = torch.cat([x, replay])
        weights = x.new_full((len(x),), self.done / max(1, len(codes)))
        weights[:real] = 1 / real
        return Material(x, weights / (self.done + 1), y, codes, self._previous)

    def step(self, x: Tensor, y: Tensor, task: Tensor) -> Tensor:
        """The whole of a step, where there are no labels and so no solver."""
        return self.generator.update(self.with_replay(x, y), self.optimizers)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.generator.end()
        self._previous = self._pool = None
        self.done += 1

    def details(self) -> dict[str, Any]:
        return dict(getattr(self.generator, "details", dict)())

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        x = self.generator.generate(SHOWN)
        if x.ndim == 4:
            yield cl_bench.Artifact(name="replay", title="Replay", values=x.cpu().numpy())

    def state_dict(self) -> dict[str, int]:
        return {"done": self.done}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.done = state["done"]
