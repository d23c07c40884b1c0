"""The base of the methods that fill their memory batch by batch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cl_bench
from cl_bench import data

if TYPE_CHECKING:
    from torch import Tensor


class OnlineMemory(cl_bench.Method):
    def setup(self) -> None:
        self.memory = data.Buffer(self.context.train.memory)

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        self._x = strategy.mb_x[: strategy.train_mb_size]  # before any augmentation, and without another's replay

    def remember(self, strategy: Any, **extras: Tensor) -> None:
        real = slice(len(self._x))
        extras = {name: rows[real] for name, rows in extras.items()}
        self.memory.add(self._x, strategy.mb_y[real], strategy.mb_task_id[real], **extras)
        del self._x

    def answer(self, model: Any, x: Tensor, task: Tensor) -> Any:
        return model(x, task) if self.context.task_labels else model(x)
