"""How many times a method trains on the samples of the current experience."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.hooks import RemovableHandle

from ...data.batching import as_floats
from ...io.lazy_images import chunks


class PassMeter:
    """Counts what the training loop delivers, and what a plugin reads for itself and then updates the model on.

    `taught` are the labels of the earlier experiences, and `model` gives the model as it is at the time.
    """

    def __init__(self, x: Tensor, taught: Collection[int], model: Callable[[], nn.Module]) -> None:
        self.x = x
        self._taught = taught
        self._model = model
        self._samples = 0
        self._read = 0  # since the model last ran
        self._last_read = torch.zeros(0)
        self._passed = 0  # through the model, after being read
        self._pending = 0  # in the gradient, which the next update learns from
        self._gradient: tuple[Tensor, Tensor | None] | None = None
        self._gradient_hooks: list[RemovableHandle] = []
        self._hook: RemovableHandle | None = None

    @property
    def passes(self) -> float:
        return self._samples / len(self.x)

    @cached_property
    def _rows(self) -> set[int]:
        return {hash(row.tobytes()) for part in chunks(self.x) for row in as_floats(part).numpy()}

    def delivered(self, x: Tensor, y: Tensor, *, own: bool) -> None:
        """Unless the batch is known to be the experience's `own`, its samples of earlier ones are replay.

        A sample with a new label can only come from this experience, however it was changed on the way.
        """
        self.forget()
        if own:
            self._samples += len(x)
            return
        labels = (y if y.ndim == 1 else y.argmax(1)).tolist()
        pairs = zip(x.detach().float().cpu().numpy(), labels, strict=True)
        self._samples += sum(label not in self._taught or hash(row.tobytes()) in self._rows for row, label in pairs)

    def read(self, x: Tensor) -> None:
        if torch.is_grad_enabled():
            self._read, self._last_read = self._read + len(x), x[-1:]
            self._hook = self._hook or self._model().register_forward_pre_hook(_Watcher(self._ran))

    def forget(self) -> None:
        """Whatever has been read so far does not count."""
        self._stop_watching()
        self._passed = self._pending = 0
        while self._gradient_hooks:
            self._gradient_hooks.pop().remove()

    def _stop_watching(self) -> None:
        self._read = 0
        if self._hook is not None:
            self._hook.remove()
            self._hook = None

    def _ran(self, x: Tensor) -> None:
        # One more may have been read than is used: `batches` looks at the first sample for its shape.
        fits = self._read <= len(x) + 1 and x.shape[1:] == self._last_read.shape[1:]
        if fits and torch.is_grad_enabled() and (x == self._last_read.to(x)).flatten(1).all(1).any():
            self._passed = min(self._read, len(x))
            weights = () if self._gradient_hooks else (p for p in self._model().parameters() if p.requires_grad)
            self._gradient_hooks += [
                weight.register_post_accumulate_grad_hook(self._got_gradient) for weight in weights
            ]
        self._stop_watching()

    def _got_gradient(self, weight: Tensor) -> None:
        if self._passed:
            self._pending = self._passed + self._pending * self._gradient_is_kept()
            self._passed, self._gradient = 0, (weight, weight.grad)

    def _gradient_is_kept(self) -> bool:
        """A gradient that was only looked at, as for a Fisher matrix, is cleared before the next update."""
        return self._gradient is not None and self._gradient[0].grad is self._gradient[1]

    def _updated(self, *_: Any) -> None:
        self._samples += self._pending * self._gradient_is_kept()
        self._pending = 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        with register_optimizer_step_post_hook(self._updated):
            try:
                yield
            finally:
                self.forget()


class _Watcher:
    """A forward hook that a copy of the model, such as a teacher, does not inherit."""

    def __init__(self, ran: Callable[[Tensor], None] | None) -> None:
        self._ran = ran

    def __deepcopy__(self, memo: object) -> "_Watcher":
        return _Watcher(None)

    def __call__(self, model: nn.Module, inputs: tuple[Any, ...]) -> None:
        x = inputs[0] if inputs else None
        # Within `vmap`, as for a Fisher matrix, a tensor has no values to look at.
        if self._ran and isinstance(x, Tensor) and not torch._C._functorch.is_functorch_wrapped_tensor(x):
            self._ran(x)
