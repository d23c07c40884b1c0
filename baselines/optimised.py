"""A learner that trains by the scenario's recipe."""

from typing import Any

from torch import nn

import cl_bench


def learner(config: Any, model: nn.Module, *plugins: Any, criterion: Any = None) -> cl_bench.Learner:
    return cl_bench.Learner(model=model, plugins=plugins, criterion=criterion)
