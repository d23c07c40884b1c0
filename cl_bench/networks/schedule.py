"""The optimizer, and how its learning rate moves within an experience."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from torch import nn

from ..plugin.config import ScheduleKind
from ..plugin.state import Stateful

WARM_UP = 0.1


def adam(
    parameters: Iterable[nn.Parameter],
    lr: float = 1e-3,
    *,
    betas: tuple[float, float] = (0.9, 0.999),
    weight_decay: float = 0.0,
) -> torch.optim.Optimizer:
    """Fused Adam with decoupled weight decay. There may be no parameters yet.

    Args:
        parameters: What it updates.
        lr: The learning rate.
        betas: The decay of its two moments.
        weight_decay: The decoupled weight decay.

    Examples:
        >>> networks.adam(torch.nn.Linear(2, 2).parameters(), 0.01).param_groups[0]["lr"]
        0.01
    """
    return torch.optim.AdamW([{"params": list(parameters)}], lr, betas=betas, weight_decay=weight_decay, fused=True)


def one_cycle(step: int, steps: int) -> float:
    """The share of the peak rate: up in a line for a tenth of the steps, then down in a line towards zero."""
    position = (step + 0.5) / steps
    return max(0.0, min(position / WARM_UP, (1 - position) / (1 - WARM_UP)))


def cosine(step: int, steps: int) -> float:
    return (1 + math.cos(math.pi * min(step / steps, 1))) / 2


def stepwise(step: int, steps: int) -> float:
    """A tenth after half of the steps, and a hundredth after three quarters (He et al. 2016)."""
    return 1.0 if step < steps / 2 else 0.1 if step < 3 * steps / 4 else 0.01


SHARES: dict[str, Callable[[int, int], float]] = {"one-cycle": one_cycle, "cosine": cosine, "step": stepwise}


class Schedule(Stateful, SupervisedPlugin):
    """Gives each experience a fresh optimizer, and a learning rate that peaks at the optimizer's own.

    A learner with no optimizer of its own gets one of these without asking.

    Args:
        kind: `one-cycle` rises for a tenth of the steps and falls to zero; `cosine` falls along half a wave; `step`
            drops to a tenth half way, and to a hundredth at three quarters; `constant` stays.
        others: Optimizers to steer besides the strategy's.

    Examples:
        >>> def build(config, context):
        ...     model = context.backbone()
        ...     optimizer = torch.optim.RMSprop(model.parameters(), 1e-3)
        ...     return cl_bench.Learner(model=model, optimizer=optimizer, plugins=[networks.Schedule("cosine")])
        >>> spec = cl_bench.Strategy(name="rmsprop", summary="", build=build)
        >>> cl_bench.run(spec, "split-digits", preset="smoke", quiet=True).overrides["schedule"]
        'cosine'
    """

    saved = ()

    def __init__(self, kind: ScheduleKind = "one-cycle", *, others: Sequence[torch.optim.Optimizer] = ()) -> None:
        super().__init__()
        self.kind = kind
        self.others = others
        self.restart: int | None = None
        """For a method of two phases: the step of the experience at which the second starts afresh."""
        self._peaks: list[tuple[dict[str, Any], float]] = []
        self._steps = 1

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._peaks = []
        self._steps = len(strategy.dataloader) * strategy.train_epochs

    def before_training_epoch(self, strategy: Any, **kwargs: Any) -> None:
        """A later plugin may have added a group since the experience began."""
        known = {id(group) for group, _ in self._peaks}
        groups = (group for optimizer in (strategy.optimizer, *self.others) for group in optimizer.param_groups)
        self._peaks += {id(group): (group, group["lr"]) for group in groups if id(group) not in known}.values()

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        if self.kind in SHARES:
            step, start, end = strategy.clock.train_exp_iterations, 0, self._steps
            if self.restart is not None:
                start, end = (start, self.restart) if step < self.restart else (self.restart, end)
            share = SHARES[self.kind](step - start, max(1, end - start))
            for group, peak in self._peaks:
                group["lr"] = peak * share

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        for group, peak in self._peaks:
            group["lr"] = peak
        for optimizer in (strategy.optimizer, *self.others):
            optimizer.state.clear()
            optimizer.zero_grad()
