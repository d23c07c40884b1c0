"""Avalanche's eval callbacks, for the plugins that shape an answer in them. No trainer is built for that."""

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from ..data.batching import BLANK
from ..training.state import AFTER_EVAL, BEFORE_EVAL, eval_callbacks


def _callbacks(plugins: Sequence[Any], names: Sequence[str]) -> list[Callable[[Any], None]]:
    return [callback for name in names for plugin in plugins for callback in eval_callbacks(plugin, [name])]


class _Strategy(SimpleNamespace):
    """What an eval callback may read of Avalanche's strategy."""

    @property
    def mb_x(self) -> Any:
        return self.mbatch[0]

    @property
    def mb_y(self) -> Any:
        return self.mbatch[1]

    @property
    def mb_task_id(self) -> Any:
        return self.mbatch[-1]


class EvalPass:
    """Passes a batch through a model as the exam does."""

    def __init__(self, model: nn.Module, plugins: Sequence[Any], clock: Mapping[str, int]) -> None:
        self._model = model
        self._before, self._after = _callbacks(plugins, BEFORE_EVAL), _callbacks(plugins, AFTER_EVAL)
        self._facts = {"plugins": list(plugins), "clock": SimpleNamespace(**clock), "is_training": False}

    def __call__(self, x: Tensor) -> tuple[nn.Module, Tensor, Any]:
        """The model, the inputs and the output, as the callbacks leave them."""
        task = torch.zeros(len(x), dtype=torch.long, device=x.device)
        experience = SimpleNamespace(current_experience=0, classes_in_this_experience=[], task_labels=[0], task_label=0)
        strategy = _Strategy(
            model=self._model, device=x.device, mbatch=[x, task + BLANK, task], experience=experience, **self._facts
        )
        for callback in self._before:
            callback(strategy)
        model = strategy.model
        multi_task = hasattr(model, "forward_single_task")  # as Avalanche's MultiTaskModule has
        strategy.mb_output = model(strategy.mb_x, task) if multi_task else model(strategy.mb_x)
        for callback in self._after:
            callback(strategy)
        return model, strategy.mb_x, strategy.mb_output
