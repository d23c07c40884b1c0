"""How many times a method trains on the samples of the current experience."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_post_hook

from ...data.batching import as_floats
from ...io.lazy_images import chunks

Read = tuple[Any, Sequence[int] | Tensor]
"""The inputs of a data set, and the rows that were handed out."""


def _hashes(x: Tensor) -> list[int]:
    return [hash(row.tobytes()) for row in x.detach().float().cpu().numpy()]


class PassMeter:
    """Counts what the training loop delivers, and what a plugin is handed for itself while weights change.

    `taught` are the labels of the earlier experiences. A sweep over the data that ends without an update, as for a
    Fisher matrix, does not count.
    """

    def __init__(self, x: Tensor, taught: Collection[int], *, replays_singly: bool = False) -> None:
        """With `replays_singly`, the method's memory is a subset of the data, as in Avalanche's own strategies."""
        self.x, self._replays_singly = x, replays_singly
        self.with_replay: Any = None
        """`x` followed by generated samples, if the method has made that."""
        self._taught = taught
        self._in_the_loop = 0
        self._rehearsed: list[int] = []  # the row of each sample that a step in the loop read singly, as from a memory
        self._in_phases: list[int] = []  # the row of each sample that was trained on outside the loop
        self._sweeps: dict[object, list[Read]] = {}  # what each that still runs has handed out since the last update
        self._loose: list[Read] = []  # what was handed out singly, or by a sweep that was broken off
        self._batch: tuple[Tensor, bool] | None = None  # a network's latest inputs, and whether it took gradients
        self._looping = False
        self.unexplained = 0
        """The updates outside the loop that trained on inputs of unknown origin."""
        self._thread = threading.get_ident()
        self._hooks = ExitStack()

    def spent(self, memory: int, *, rehearses: bool) -> tuple[float, int]:
        """The passes, and the samples that count as stored: those that it replays or balances on, if they fit.

        A phase on all the samples balances nothing, unless the method `rehearses` older ones.
        """
        counted, stored = self._in_the_loop, 0
        for rows in (self._in_phases, self._rehearsed):
            distinct = len(set(rows))
            is_memory = distinct <= memory and (rehearses or distinct < len(self.x))
            counted, stored = (counted, max(stored, distinct)) if is_memory else (counted + len(rows), stored)
        return counted / len(self.x), stored

    @cached_property
    def _row_of(self) -> dict[int, int]:
        keys = (key for part in chunks(self.x) for key in _hashes(as_floats(part)))
        return {key: row for row, key in enumerate(keys)}

    def _recognised(self, x: Tensor) -> list[int]:
        return [self._row_of[key] for key in _hashes(x) if key in self._row_of]

    def _rows(self, reads: Sequence[Read]) -> list[int]:
        """Those of the current experience, whichever data set has handed them out."""
        rows: list[int] = []
        for source, index in reads:
            picked = torch.as_tensor(index).cpu()
            is_known = source is self.x or source is self.with_replay
            rows += picked[picked < len(self.x)].tolist() if is_known else self._recognised(as_floats(source[picked]))
        return rows

    def delivered(self, x: Tensor, y: Tensor, source: Any) -> bool:
        """Count a batch, and return whether it came from a `source` whose rows are known.

        In any other batch, samples of earlier experiences are replay. A sample with a new label can only come from this
        experience, however it was changed on the way.
        """
        latest = [read for reads in self._sweeps.values() for read in reads if read[0] is source][-1:]
        self._loose.clear()
        for reads in self._sweeps.values():
            reads.clear()
        if source is self.x or (latest and source is self.with_replay):
            self._in_the_loop += len(x) if source is self.x else len(self._rows(latest))
            return True
        old = [label in self._taught for label in (y if y.ndim == 1 else y.argmax(1)).tolist()]
        self._in_the_loop += old.count(False) + len(self._recognised(x[old]))
        return False

    def were_changed(self, x: Tensor, y: Tensor) -> bool:
        """True if a batch has a sample with a new label that is none of the experience's."""
        new = x[[label not in self._taught for label in (y if y.ndim == 1 else y.argmax(1)).tolist()]]
        return len(self._recognised(new)) < len(new)

    def read(self, source: Any, row: int) -> None:
        self._loose.append((source, [row]))

    @contextmanager
    def sweep(self, source: Any) -> Iterator[Callable[[Tensor], None]]:
        reads = self._sweeps[key := object()] = []
        try:
            yield lambda index: reads.append((source, index))
            self._loose, self._batch = [], None
        except GeneratorExit:
            self._loose += reads
        finally:
            del self._sweeps[key]

    def _ran(self, _: nn.Module, inputs: tuple[Any, ...]) -> None:
        x = inputs[0] if inputs else None
        if isinstance(x, Tensor) and x.shape[1:] == self.x.shape[1:] and threading.get_ident() == self._thread:
            # Within `vmap`, as for a Fisher matrix, a tensor has no values to look at.
            self._batch = None if torch._C._functorch.is_functorch_wrapped_tensor(x) else (x, torch.is_grad_enabled())

    def _updated(self, *_: Any) -> None:
        if threading.get_ident() != self._thread:
            return
        rows = self._rows([read for reads in self._sweeps.values() for read in reads])
        if self._looping:
            singly = self._rows(self._loose)
            self._in_the_loop += len(rows) + (0 if self._replays_singly else len(singly))
            self._rehearsed += singly if self._replays_singly else []
        elif rows or self._batch is None:
            self._in_phases += rows
        else:  # of what was read some time before, only one batch can be in this update
            x, trains = self._batch
            rows = (self._recognised(x) if trains else []) or self._rows(self._loose)[-len(x) :]
            self._in_phases += rows
            self.unexplained += trains and not rows
        self._loose, self._batch = [], None
        for reads in self._sweeps.values():
            reads.clear()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with register_optimizer_step_post_hook(self._updated), self._hooks:
            self._hooks.enter_context(register_module_forward_pre_hook(self._ran))
            yield

    @contextmanager
    def looping(self) -> Iterator[None]:
        """The block is an epoch of the training loop, whose steps no hook on every layer should slow."""
        self._hooks.close()
        self._looping = True
        try:
            yield
        finally:
            self._looping, self._loose, self._batch = False, [], None
            self._hooks.enter_context(register_module_forward_pre_hook(self._ran))
