"""The optimizer and schedule that every gradient baseline gets, the same as the papers' methods do."""

from typing import Any

from torch import nn

import cl_bench
from cl_bench.networks import Schedule, adam

from .options import Optimised


def learner(config: Optimised, model: nn.Module, *plugins: Any, criterion: Any = None) -> cl_bench.Learner:
    return cl_bench.Learner(
        model=model,
        plugins=[*plugins, Schedule(cycle=config.one_cycle)],
        criterion=criterion,
        optimizer=adam(model.parameters(), config.lr, weight_decay=config.weight_decay),
    )
