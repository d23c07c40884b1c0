"""Putting replay into the batch of a step, so that one forward pass, and so batch norm, sees old and new together."""

from typing import Any

import torch
from torch import Tensor

from ..common.errors import IncompatibleError


def join_replay(strategy: Any, x: Tensor, y: Tensor | None = None, task: Tensor | None = None) -> None:
    """Add samples at the end of the current batch, in `before_training_iteration` or `before_forward`.

    Args:
        strategy: The Avalanche strategy that the callback got.
        x: The inputs to add.
        y: Their labels. Without them, call `split_replay` in `after_forward`, and add a loss of your own.
        task: Their task ids. By default they are those of the batch.

    Examples:
        >>> from types import SimpleNamespace
        >>> strategy = SimpleNamespace(mbatch=[torch.rand(2, 3), torch.tensor([0, 1]), torch.tensor([0, 0])])
        >>> data.join_replay(strategy, torch.rand(1, 3), torch.tensor([7]))
        >>> strategy.mbatch[1]
        tensor([0, 1, 7])
    """
    real_x, real_y, *rest = strategy.mbatch
    more = [column[:1].expand(len(x), *column.shape[1:]) for column in rest]
    if task is not None:
        more[-1] = task
    at = len(real_y)  # any samples without labels stay at the end
    if y is None and len(real_x) > at:
        raise IncompatibleError("Two plugins add samples without labels to one batch, and only one can. Drop one.")
    x, *rest = (torch.cat([old[:at], new, old[at:]]) for old, new in zip([real_x, *rest], [x, *more], strict=True))
    strategy.mbatch = [x, real_y if y is None else torch.cat([real_y, y]), *rest]


def split_replay(strategy: Any) -> Tensor:
    """After the forward pass, take the samples that joined without labels out of the batch again.

    Args:
        strategy: The Avalanche strategy that the callback got.

    Returns:
        The model's outputs for those samples.

    Examples:
        >>> from types import SimpleNamespace
        >>> strategy = SimpleNamespace(mbatch=[torch.rand(2, 3), torch.tensor([0, 1]), torch.tensor([0, 0])])
        >>> data.join_replay(strategy, torch.rand(4, 3))
        >>> strategy.mb_y, strategy.mb_output = strategy.mbatch[1], torch.rand(6, 10)
        >>> len(data.split_replay(strategy)), len(strategy.mb_output)
        (4, 2)
    """
    real = len(strategy.mb_y)
    strategy.mbatch = [column[:real] for column in strategy.mbatch]
    outputs: Tensor = strategy.mb_output
    strategy.mb_output = outputs[:real]
    return outputs[real:]
