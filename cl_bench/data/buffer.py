"""The store of real samples that rehearsal methods share."""

from typing import Any

import torch
from torch import Tensor

from .batching import Batch, as_floats, batches, shape_of
from .observer import observer


class Buffer:
    """A uniform sample of all that was added, as tensors. A run counts its length as stored samples.

    Each sample gets a random key, and the `capacity` largest keys stay: reservoir sampling, a batch at a time. Inputs
    that are 8-bit pixels take one byte a value. Under `train.memory_per_class`, it holds no more of any class.

    Args:
        capacity: The most samples that it holds. A run allows `context.train.memory`.
        balanced: Whether every pair of task and label gets an equal share.

    Examples:
        >>> memory = data.Buffer(4)
        >>> memory.add(torch.rand(9, 3), torch.arange(9), torch.zeros(9).long(), logits=torch.rand(9, 2))
        >>> x, y, task, logits = memory.sample(2, "cpu")
        >>> len(memory), logits.shape
        (4, torch.Size([2, 2]))
    """

    def __init__(self, capacity: int, *, balanced: bool = False) -> None:
        self.capacity = capacity
        self.balanced = balanced
        self._kept: dict[str, Tensor] = {}

    def __len__(self) -> int:
        return len(self._kept["y"]) if self._kept else 0

    def add(self, x: Tensor, y: Tensor, task: Tensor, priority: Tensor | None = None, **extras: Tensor) -> None:
        """Offer a batch. `extras` are further tensors with a row for each sample, such as logits.

        With `priority`, the samples that have the highest stay, in place of random ones.
        """
        key = torch.rand(len(y)).to(y.device) if priority is None else priority
        new = {"x": x, "y": y, "task": task, "key": key, **extras}
        if len(self) == self.capacity and not self.balanced:
            entering = new["key"] > self._kept["key"].min()
            if not entering.any():
                return
            new = {name: rows[entering] for name, rows in new.items()}
        if not len(new["y"]):
            return
        new = {name: rows.detach() for name, rows in new.items()} | {"x": _packed(new["x"].detach())}
        if self._kept:
            old = {name: rows.to(y.device) for name, rows in self._kept.items()}
            if old["x"].dtype != new["x"].dtype:
                old["x"], new["x"] = as_floats(old["x"]), as_floats(new["x"])
            new = {name: torch.cat([old[name], rows]) for name, rows in new.items()}
        staying = self._priority(new)
        if (most := observer().per_class) is not None:
            staying = staying[_places(new["y"][staying, None]) < most]
        staying = staying[: self.capacity]
        self._kept = {name: rows.index_select(0, staying) for name, rows in new.items()}
        observer().stored(self)

    def add_dataset(self, dataset: Any, device: torch.device) -> None:
        """Offer every sample of an Avalanche data set."""
        for batch in batches(
            dataset, min(max(self.capacity, 2048), max(1, 2**24 // shape_of(dataset).numel())), device
        ):
            self.add(*batch)

    def _priority(self, rows: dict[str, Tensor]) -> Tensor:
        order = rows["key"].argsort(descending=True, stable=True)
        if not self.balanced:
            return order
        return order[_places(torch.stack([rows["task"], rows["y"]], 1)[order]).argsort(stable=True)]

    def sample(self, n: int, device: torch.device) -> tuple[Tensor, ...]:
        """Up to `n` distinct samples, as `(x, y, task, *extras)`. Within a training step, `train.augment` applies."""
        self._kept = {name: rows.to(device) for name, rows in self._kept.items()}
        index = torch.randperm(len(self), device=device)[:n]
        x, *rest = (rows.index_select(0, index) for name, rows in self._kept.items() if name != "key")
        return observer().drawn(as_floats(x)), *rest

    def dataset(self) -> Any:
        """The contents as an Avalanche data set."""
        from .tensors import tensor_dataset

        tensors: Batch = (self._kept["x"].cpu(), self._kept["y"].cpu(), self._kept["task"].cpu())
        return tensor_dataset(*tensors)

    def state_dict(self) -> dict[str, Tensor]:
        """The contents, as tensors."""
        return dict(self._kept)

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Take the contents that `state_dict` returned."""
        self._kept = dict(state)
        observer().stored(self)


def _places(rows: Tensor) -> Tensor:
    """For each row, how many equal ones come before it."""
    _, group, counts = rows.unique(dim=0, return_inverse=True, return_counts=True)
    by_group = group.argsort(stable=True)
    places = torch.empty_like(by_group)
    places[by_group] = torch.arange(len(rows), device=rows.device) - (counts.cumsum(0) - counts)[group[by_group]]
    return places


def _packed(x: Tensor) -> Tensor:
    """Bytes, if `x` is bytes over 255. On CUDA, that quotient may be off in its last bit."""
    pixels = (x * 255).round().clamp(0, 255).to(torch.uint8)
    return pixels if x.dtype == torch.float32 and torch.allclose(as_floats(pixels), x, rtol=2**-22, atol=0) else x


def with_stored(strategy: Any) -> Any | None:
    """What a scorer can fit all classes on afresh: the samples that the plugins store, and as many current ones.

    A network that goes on training leaves a scorer's old statistics behind. It is None if no `Buffer` holds inputs.

    Args:
        strategy: The Avalanche strategy that a callback got.

    Examples:
        >>> from types import SimpleNamespace
        >>> current = data.tensor_dataset(torch.rand(9, 3), torch.arange(9), torch.zeros(9).long())
        >>> plugin = SimpleNamespace(memory=data.Buffer(4))
        >>> plugin.memory.add_dataset(current, "cpu")
        >>> len(data.with_stored(SimpleNamespace(plugins=[plugin], experience=SimpleNamespace(dataset=current))))
        8
    """
    from .tensors import tensor_dataset

    dataset, cpu = strategy.experience.dataset, torch.device("cpu")
    buffers = [
        one for plugin in strategy.plugins for one in vars(plugin).values() if isinstance(one, Buffer) and len(one)
    ]
    kept = [state for buffer in buffers if (state := buffer.state_dict())["x"].shape[1:] == shape_of(dataset)]
    if not kept:
        return None
    parts = [(as_floats(state["x"].cpu()), state["y"].cpu(), state["task"].cpu()) for state in kept]
    parts.append(next(batches(dataset, sum(len(y) for _, y, _ in parts), cpu, shuffle=True)))
    x, y, task = (torch.cat(column) for column in zip(*parts, strict=True))
    return tensor_dataset(x, y, task)
