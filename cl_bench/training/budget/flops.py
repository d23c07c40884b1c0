"""The floating-point operations of training, by torch's formulas: matrix products, convolutions and attention."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

COUNT_EVERY = 199  # steps; a prime, so that it falls in with no rhythm of a method


def _convolution_backward(gradient: Tensor, x: Tensor, weight: Tensor, *options: Any, out_val: Any) -> int:
    """Each of the two gradients costs as much as the forward pass. torch's formula overlooks groups."""
    transposed, wanted = options[4], options[7]
    positions = (x if transposed else gradient).shape[2:].numel()
    return 2 * len(x) * positions * weight.numel() * sum(wanted[:2])


_ATEN = torch.ops.aten
_FORMULAS: dict[Any, Any] = {
    **flop_registry,
    _ATEN.convolution_backward: _convolution_backward,
    _ATEN._scaled_dot_product_flash_attention_for_cpu: flop_registry[_ATEN._scaled_dot_product_flash_attention],
    _ATEN._scaled_dot_product_flash_attention_for_cpu_backward: flop_registry[
        _ATEN._scaled_dot_product_flash_attention_backward
    ],
    _ATEN.addmm_: flop_registry[_ATEN.addmm],
    _ATEN.baddbmm_: flop_registry[_ATEN.baddbmm],
}


class _Counter(TorchDispatchMode):
    """torch's `FlopCounterMode` also decomposes operators and tracks modules. That is slower, and may round apart."""

    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if formula := _FORMULAS.get(func._overloadpacket):
            self.total += formula(*args, **(kwargs or {}), out_val=result)
        return result


class FlopMeter:
    """Counts all the work between steps, and a sample of the steps, which stands for the rest by their sizes."""

    def __init__(self) -> None:
        self._counter: Any = _Counter()  # type: ignore[no-untyped-call]
        self._counting = False
        self._steps = 0
        self._size = 0
        self._before = 0
        self._per_sample: list[float] = []
        self._uncounted = 0

    def count(self, on: bool) -> None:
        if on and not self._counting:
            self._counter.__enter__()
        elif self._counting and not on:
            self._counter.__exit__(None, None, None)
        self._counting = on

    @contextmanager
    def counting(self, on: bool) -> Iterator[None]:
        before = self._counting
        self.count(on)
        try:
            yield
        finally:
            self.count(before)

    def begin_step(self, size: int) -> None:
        # The first step may do work that no other does, so it stands only for itself.
        self.count(self._steps == 0 or self._steps % COUNT_EVERY == 1)
        self._size, self._before = size, self._counter.total
        self._uncounted += 0 if self._counting else size

    def end_step(self) -> None:
        if self._counting and self._steps:
            self._per_sample.append((self._counter.total - self._before) / max(1, self._size))
        self._steps += 1
        self.count(False)

    @property
    def total(self) -> int:
        return int(self._counter.total) + round(self._uncounted * sum(self._per_sample) / max(1, len(self._per_sample)))
