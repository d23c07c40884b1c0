"""Each exam asks about the same samples again, which a part of a model that has not changed can answer from memory."""

import functools
import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

ROWS = 50  # at once, which keeps the activations in a CPU's cache
MOST_VALUES = 2**26  # that are kept, which take 256 MiB


@functools.lru_cache(4)
def _factors(count: int) -> Tensor:
    return torch.randint(2**62, (count,), generator=torch.Generator().manual_seed(0)) * 2 + 1


def _keys(x: Tensor) -> list[int]:
    """A 64-bit hash of each row."""
    bits = x.float().flatten(1).contiguous().view(torch.int32)
    return torch.cat([part.long() @ _factors(bits.shape[1]) for part in bits.split(ROWS)]).tolist()


class Remembered:
    """Keeps the answers of a module for each input, until any of its weights or buffers changes.

    It does so only on a CPU, in eval mode and without gradients. It is no part of a model's state, and a copy is empty.

    Examples:
        >>> layer, remembered, x = torch.nn.Linear(3, 2).eval(), networks.Remembered(), torch.rand(5, 3)
        >>> with torch.no_grad():
        ...     first, again = remembered(layer, layer, x), remembered(layer, None, x[:2])
        >>> torch.equal(first[:2], again)
        True
    """

    def __init__(self) -> None:
        self._rows: dict[int, Tensor] = {}
        self._state: list[float] = []

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def __call__(self, module: nn.Module, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """`function(x)`, whose rows depend on nothing but those of `x` and on `module`."""
        if module.training or torch.is_grad_enabled() or torch.compiler.is_exporting() or not x.is_cpu or not len(x):
            return function(x)
        if is_in_torch_dispatch_mode():  # the run counts this work, which must not depend on what was asked before
            return function(x)
        state = [float(part.sum()) for part in itertools.chain(module.parameters(), module.buffers())]
        if state != self._state:
            self._rows, self._state = {}, state
        keys, new = _keys(x), dict[int, Tensor]()
        missing = [row for row, key in enumerate(keys) if key not in self._rows]
        for rows in (missing[start : start + ROWS] for start in range(0, len(missing), ROWS)):
            # Every batch is filled up, as a smaller one may be rounded in another way.
            answers = function(x[rows + rows[:1] * (ROWS - len(rows))])
            new |= {keys[row]: answer for row, answer in zip(rows, answers, strict=False)}
        result = torch.stack([new[key] if key in new else self._rows[key] for key in keys])
        if (len(self._rows) + len(new)) * result[0].numel() <= MOST_VALUES:
            self._rows |= new
        return result
