"""Avalanche's own benchmark and strategy, without the harness."""

import warnings

import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.training import Naive

from .samples import digits


def stock_benchmark(experiences):
    """Avalanche's own class-incremental benchmark on plain torch data sets."""
    data, sets = digits(), []
    for split in (data.train, data.test):
        sets.append(torch.utils.data.TensorDataset(torch.from_numpy(split.x) / 255, torch.from_numpy(split.y)))
        sets[-1].targets = split.y.tolist()
    return nc_benchmark(*sets, n_experiences=experiences, task_labels=False, shuffle=False)


def stock_strategy(model, plugins, epochs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        optimizer = torch.optim.Adam(model.parameters(), 1e-3)
        return Naive(
            model=model, optimizer=optimizer, train_mb_size=64, eval_mb_size=256, train_epochs=epochs, plugins=plugins
        )
