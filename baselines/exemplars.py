"""What iCaRL and its successors share: exemplars chosen by herding, and distillation of the old classes' logits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench
from cl_bench import data, networks
from cl_bench.lazy import functional, torch

if TYPE_CHECKING:
    from collections.abc import Iterator

    from torch import Tensor


def herd(features: Tensor, size: int) -> list[int]:
    """Rows one by one, each keeping the mean of those so far closest to the mean of all (Welling 2009)."""
    target, chosen = features.mean(0), []
    total, lengths = torch.zeros_like(target), features.square().sum(1)
    for count in range(1, min(size, len(features)) + 1):
        chosen.append(int((lengths + 2 * features @ (total - count * target)).argmin()))
        total += features[chosen[-1]]
        lengths[chosen[-1]] = torch.inf
    return chosen


def align(head: Any, old: list[int], new: list[int], *, stretch: bool = True) -> None:
    """Give the new classes' weights the mean length of the old ones' (Zhao et al. 2020)."""
    if old and new:
        weight = head.weight.detach()
        factor = weight[old].norm(dim=1).mean() / weight[new].norm(dim=1).mean()
        weight[new] *= factor if stretch else factor.clamp(max=1)


class Exemplars(cl_bench.Method):
    """The memory's task column holds an exemplar's experience, so that a label which comes again keeps both looks."""

    def setup(self) -> None:
        self.context.require_one_of_each_class()
        self.memory = data.Buffer(self.context.train.memory, balanced=True)
        self.old: list[int] = []
        self.groups = 0

    @property
    def new(self) -> list[int]:
        return sorted(set(self._taught) - set(self.old))

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        self._taught = sorted({*self.old, *data.labels_of(strategy.experience.dataset)})
        self._mask = torch.full((self.context.labels,), -1e4, device=strategy.device)
        self._mask[self._taught] = 0

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        if len(self.memory):  # in the proportion that they have in the union of memory and data
            size = max(1, round(len(strategy.mb_y) * len(self.memory) / len(strategy.experience.dataset)))
            data.join_replay(strategy, *self.memory.sample(size, strategy.device)[:2])

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.mb_output = strategy.mb_output + self._mask

    def features(self, model: Any, x: Tensor) -> Any:
        """Those that the exemplars are chosen by."""
        return model.embed(x)

    def unit_features(self, model: Any, dataset: Any) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        for x, y, task in data.batches(dataset, None, self.context.device):
            with torch.no_grad(), networks.evaluating(model):
                features = functional.normalize(self.features(model, x))
            yield features, y, task

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        dataset, train = strategy.experience.dataset, self.context.train
        features, y, _ = (
            torch.cat(column) for column in zip(*self.unit_features(strategy.model, dataset), strict=True)
        )
        self.groups += len(y.unique())
        priority = torch.full((len(y),), -torch.inf, device=y.device)
        for label in y.unique():
            members = (y == label).nonzero()[:, 0]
            chosen = members[herd(features[members], train.memory_per_class or -(-train.memory // self.groups))]
            priority[chosen] = -torch.arange(len(chosen), device=y.device).float()
        start = 0
        for x, labels, _ in data.batches(dataset, None, strategy.device):
            ranks, start = priority[start : start + len(x)], start + len(x)
            kept, experience = ranks.isfinite(), torch.full_like(labels, strategy.clock.train_exp_counter)
            self.memory.add(x[kept], labels[kept], experience[kept], priority=ranks[kept])
        self.old = self._taught


class Distilled(Exemplars):
    """The model as it was before the experience teaches the old classes."""

    class Options(cl_bench.RecipeConfig):
        distillation: float = Field(default=1.0, ge=0, le=1e3, description="The factor on the distillation loss.")
        temperature: float = Field(default=2.0, gt=0, le=1e3, description="The temperature of the distillation.")

    def shares(self) -> tuple[float, float]:
        """The weights of the classification and the distillation: those of the new and the old classes."""
        new, taught = len(self.new), len(self._taught)
        return (new / taught, len(self.old) / taught) if new else (0.5, 0.5)

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._teacher: Any = networks.frozen_copy(strategy.model) if self.old else None

    def targets(self, x: Tensor) -> Any:
        return self._teacher(x)[:, self.old]

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if self._teacher is not None:
            temperature, (new, old) = self.config.temperature, self.shares()
            loss = networks.distillation(strategy.mb_output[:, self.old], self.targets(strategy.mb_x), temperature)
            strategy.loss = new * strategy.loss + self.config.distillation * old * (loss / temperature**2)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        super().after_training_exp(strategy, **kwargs)
        self._teacher = None
