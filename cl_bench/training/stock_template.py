"""Running an Avalanche strategy that is already built, with its own loop, under a run's budget and exam."""

import types
from collections.abc import Iterator
from typing import Any

import torch
from avalanche.benchmarks.utils.data_loader import ReplayDataLoader

from ..data.batching import Batch, as_floats, batches
from ..io.lazy_images import for_training
from ..plugin.learner import Context, Learner
from ..protocols.tasks import Task
from .budget.tracker import BudgetTracker
from .template import Watched


class GatheredReplay:
    """The batches that Avalanche's `ReplayDataLoader` would draw, each in a few indexing operations."""

    def __init__(self, loader: Any, current: Batch) -> None:
        self._loader, self._current = loader, (for_training(current[0]), *current[1:])
        self._memory = [
            torch.cat(part) for part in zip(*batches(loader.datasets[1], None, torch.device("cpu")), strict=True)
        ]

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[list[torch.Tensor]]:
        (x, y, task), count = self._current, len(self._current[1])
        for rows in map(torch.tensor, self._loader._get_loader().batch_sampler):
            new, old = rows[rows < count], rows[rows >= count] - count
            pairs = zip((as_floats(x[new]), y[new], task[new]), self._memory, strict=True)
            yield [torch.cat([part, stored[old]]) for part, stored in pairs]


class WatchedStock(Watched):
    def _before_training_epoch(self, **kwargs: Any) -> None:
        super()._before_training_epoch(**kwargs)
        loader, tensors = self.dataloader, self._tensors()
        is_plain = type(loader) is ReplayDataLoader and len(loader.datasets) == 2
        if is_plain and tensors and loader.datasets[0] is self.adapted_dataset and len(loader.datasets[1][0]) == 3:
            self.dataloader = GatheredReplay(loader, tensors)

    def own_state(self) -> list[Any]:
        """What the strategy holds by itself, such as a memory of samples."""
        return [value for name, value in vars(self).items() if name not in self._added]


def adopted(
    learner: Learner, context: Context, task: Task, extras: list[Any], tracker: BudgetTracker, *, scheduled: bool
) -> Any:
    """The learner's strategy with all its attributes shared, in a class that has `WatchedStock` before its own."""
    kind, own = type(learner.strategy), set(vars(learner.strategy))
    strategy: Any = object.__new__(types.new_class(kind.__name__, (WatchedStock, kind)))
    strategy.__dict__ = vars(learner.strategy)
    strategy.watch(learner, context, task, tracker, scheduled=scheduled)
    strategy.plugins = [*strategy.all_plugins(learner, context, extras), strategy.clock]
    strategy.evaluator = strategy.validation.evaluator
    strategy._added = set(vars(strategy)) - own | {"plugins", "evaluator"}
    strategy.model.to(context.device)
    return strategy
