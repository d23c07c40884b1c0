"""The optimizer, and how its learning rate moves within an experience."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import nn

WARM_UP = 0.1


def adam(
    parameters: Iterable[nn.Parameter],
    lr: float = 1e-3,
    *,
    betas: tuple[float, float] = (0.9, 0.999),
    weight_decay: float = 0.0,
) -> torch.optim.Optimizer:
    """Fused Adam with decoupled weight decay. There may be no parameters yet."""
    return torch.optim.AdamW([{"params": list(parameters)}], lr, betas=betas, weight_decay=weight_decay, fused=True)


def one_cycle(step: int, steps: int) -> float:
    """The share of the peak rate: up in a line for a tenth of the steps, then down in a line towards zero."""
    position = (step + 0.5) / steps
    return max(0.0, min(position / WARM_UP, (1 - position) / (1 - WARM_UP)))


class Schedule(SupervisedPlugin):
    """Gives each experience a fresh optimizer and, with `cycle`, a rate that rises to the optimizer's own and falls.

    It steers the strategy's optimizer, and any `others`.
    """

    def __init__(self, *, cycle: bool = True, others: Sequence[torch.optim.Optimizer] = ()) -> None:
        super().__init__()
        self.cycle = cycle
        self.others = others
        self._peaks: list[tuple[dict[str, Any], float]] = []
        self._steps = 1

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        optimizers = (strategy.optimizer, *self.others)
        self._peaks = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
        self._steps = len(strategy.dataloader) * strategy.train_epochs

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        if self.cycle:
            for group, peak in self._peaks:
                group["lr"] = peak * one_cycle(strategy.clock.train_exp_iterations, self._steps)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        for group, peak in self._peaks:
            group["lr"] = peak
        for optimizer in (strategy.optimizer, *self.others):
            optimizer.state.clear()
            optimizer.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Nothing is carried between experiences."""
