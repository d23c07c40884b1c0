"""What a method spends on an experience: passes, stored samples and FLOPs."""

import math
import weakref
from collections.abc import Callable, Sequence, Sized
from contextlib import AbstractContextManager
from typing import Any

from torch import Tensor

from ...data.observer import Observer
from ..augment import StepAugmenter
from .flops import FlopMeter
from .passes import PassMeter


class BudgetTracker(Observer):
    """Tracks passes, FLOPs and stored samples over a run. The two meters are new for each experience."""

    def __init__(self, per_class: int | None) -> None:
        self.per_class = per_class
        self.parts: Sequence[Any] = ()
        """The plugins or scorers, which may declare `stored_samples`."""
        self.flops = FlopMeter()
        self.passes: PassMeter | None = None
        self.augmenter: StepAugmenter | None = None
        """Set for the length of a step, if there is any augmentation."""
        self.own_augmentation = False
        """True once the method has been seen to change the images that the loop delivered."""
        self.peak_stored = 0
        self._has_stored = False
        self._buffers: weakref.WeakSet[Any] = weakref.WeakSet()

    def stored(self, buffer: Sized) -> None:
        self._buffers.add(buffer)
        self._has_stored = True

    def drawn(self, x: Tensor) -> Tensor:
        return x if self.augmenter is None else self.augmenter.all(x)

    def joined(self, source: Any, real: Any) -> None:
        if self.passes is not None and real is self.passes.x:
            self.passes.with_replay = source

    def read(self, source: Any, row: int) -> None:
        if self.passes is not None:
            self.passes.read(source, row)

    def sweep(self, source: Any) -> AbstractContextManager[Callable[[Tensor], None]]:
        return super().sweep(source) if self.passes is None else self.passes.sweep(source)

    @property
    def buffered(self) -> int:
        return sum(map(len, self._buffers))

    @property
    def declared(self) -> int:
        counts = (getattr(part, "stored_samples", 0) for part in self.parts)
        return sum(int((count() if callable(count) else count) or 0) for count in counts)

    def take_stock(self, found: int = 0) -> None:
        """Note the samples that are stored now. `found` are those that a search has found outside the buffers."""
        self.peak_stored = max(self.peak_stored, self.declared, self.buffered + found)

    def settle(self, memory: int, *, changed: bool, generates: bool) -> float:
        """End an experience, and return the passes over it. They are infinite if they could not be counted.

        `changed` says whether any weight has changed, and `generates` whether the model makes up samples of its own.
        """
        assert self.passes is not None
        rehearses = bool(self.buffered or self.declared)
        passes, balancing = self.passes.spent(memory, rehearses=rehearses)
        has_other_inputs = rehearses or self._has_stored or generates
        if (changed and not passes and not balancing) or (self.passes.unexplained and not has_other_inputs):
            passes = math.inf
        self.take_stock()
        self.peak_stored = max(self.peak_stored, balancing)
        return passes
