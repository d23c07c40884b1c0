"""Saving what a plugin holds, with no `state_dict` written by hand."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from .. import data
from ..common.errors import RunError
from ..lazy import torch
from . import structure
from .config import Config
from .learner import Context

KIND = "saved as"
_PLAIN = (str, int, float, type(None))


def _modules(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _modules(part)
    elif isinstance(value, torch.nn.Module):
        yield value


class Stateful:
    """Gives an Avalanche plugin its `state_dict` and `load_state_dict`.

    It saves tensors, arrays, numbers, strings, modules, optimizers and buffers, alone or in lists, tuples, sets and
    dicts. An attribute whose name starts with an underscore is not saved, so it must not outlast an experience.
    An optimizer must exist before its state is loaded, and so must a module, unless the plugin is a `Method`.

    Examples:
        >>> class Mean(cl_bench.Stateful):
        ...     def __init__(self):
        ...         self.total, self._scratch = torch.zeros(2), None
        >>> first, second = Mean(), Mean()
        >>> first.total += 1
        >>> second.load_state_dict(first.state_dict())
        >>> second.total
        tensor([1., 1.])
    """

    saved: ClassVar[Sequence[str] | None] = None
    """The attributes to save. By default they are all those whose names do not start with an underscore."""
    _original: Any = None  # the model, of which a plugin may make copies
    _made_in_setup: Mapping[Any, structure.Snapshot] | None = None  # the modules that a new instance has too

    def state_dict(self) -> dict[str, Any]:
        """The attributes, as tensors and plain values."""
        public = [
            name for name, value in vars(self).items() if name[0] != "_" and not isinstance(value, Config | Context)
        ]
        return {
            name: self._encode(getattr(self, name), name) for name in (public if self.saved is None else self.saved)
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore what `state_dict` returned."""
        for name, value in state.items():
            setattr(self, name, self._decode(value, getattr(self, name, None), name))

    def _note_the_start(self, model: Any) -> None:
        """Call this once the plugin is built, so that the modules which it makes later can be told apart."""
        self._original = model
        self._made_in_setup = {part: structure.Snapshot(part) for part in _modules(list(vars(self).values()))}

    def _encode(self, value: Any, name: str) -> Any:
        if type(value).__module__ == "numpy":
            return {KIND: "array", "state": torch.tensor(value)} if value.ndim else value.item()
        if isinstance(value, (*_PLAIN, torch.Tensor)):
            return value
        if isinstance(value, data.Buffer):
            return {
                KIND: "buffer",
                "state": value.state_dict(),
                "capacity": value.capacity,
                "balanced": value.balanced,
            }
        if isinstance(value, torch.nn.Module):
            trains = [parameter.requires_grad for parameter in value.parameters()]
            saved = {KIND: "module", "state": value.state_dict(), "training": value.training, "trains": trains}
            layers = self._structure_of(value)
            return saved if layers is None else saved | {"structure": layers}
        if hasattr(value, "state_dict"):
            return {KIND: "object", "state": value.state_dict()}
        if isinstance(value, dict):
            return {self._encode(key, name): self._encode(part, name) for key, part in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self._encode(part, name) for part in value)
        if isinstance(value, set):
            return {KIND: "set", "state": [self._encode(part, name) for part in value]}
        raise RunError(
            f"{type(self).__name__}.{name} holds a {type(value).__name__}, which cannot be saved. Keep tensors, "
            f"modules, buffers and plain values in it or, if it need not outlast an experience, call it _{name}."
        )

    def _decode(self, value: Any, current: Any, name: str) -> Any:
        """`current` is what stands in that place now. Whatever has a state of its own is restored in place."""
        kind = value.get(KIND) if isinstance(value, dict) else None
        if kind in ("array", "set"):
            return value["state"].cpu().numpy() if kind == "array" else set(value["state"])
        if kind == "buffer":
            current = data.Buffer(value["capacity"], balanced=value["balanced"])
        elif kind is not None and current is None and "structure" not in value:
            current = copy.deepcopy(self._part_like(value["state"]))
            if current is None:
                raise RunError(
                    f"{type(self).__name__}.{name} cannot be restored, as a new instance does not have it. Make it in "
                    "setup, so that there is something to load its state into."
                )
        if kind == "module":
            module = structure.loaded(current, value["state"], value.get("structure"), self._original)
            for parameter, trains in zip(module.parameters(), value["trains"], strict=True):
                parameter.requires_grad_(trains)
            device = getattr(getattr(self, "context", None), "device", None)
            return (module.to(device) if "structure" in value else module).train(value["training"])
        if isinstance(value, dict) and hasattr(current, "load_state_dict"):
            current.load_state_dict(value["state"] if kind else value)
            return current
        if isinstance(value, dict):
            old = current if isinstance(current, dict) else {}
            parts = {key: self._decode(part, old.get(key), name) for key, part in value.items()}
            old.clear()  # and keep it, as it may be a defaultdict
            old.update(parts)
            return old
        if isinstance(value, list | tuple):
            places = dict(enumerate(current)) if isinstance(current, list | tuple) else {}
            return type(value)(self._decode(part, places.get(i), name) for i, part in enumerate(value))
        if isinstance(current, torch.nn.Parameter) and current.shape == value.shape:
            current.detach().copy_(value)  # an optimizer may hold it
            return current
        return value

    def _structure_of(self, module: Any) -> structure.Structure | None:
        """None if a new instance has the module as it is, or can copy it from the model."""
        if self._made_in_setup is None:
            return None
        if module in self._made_in_setup:
            return self._made_in_setup[module].growth(module)
        return structure.describe(module) if self._part_like(module.state_dict()) is None else None

    def _part_like(self, state: Mapping[str, Any]) -> Any:
        """The model or the part of it that has these shapes, as a teacher does."""
        parts, shapes = () if self._original is None else self._original.modules(), structure.shapes_of(state)
        return next((part for part in parts if structure.shapes_of(part.state_dict()) == shapes), None)
