"""Saving what a plugin holds, with no `state_dict` written by hand."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from .. import data
from ..common.errors import RunError
from ..interface.config import Config
from ..interface.learner import Context
from ..lazy import torch

_KIND = "saved as"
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
    A module or an optimizer must exist before its state is loaded, unless it is a `Method`'s copy of its model.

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
    _bare_in_format_1: ClassVar[str | None] = None  # the attribute whose state was then the whole state
    _original: Any = None  # the model, of which a plugin may make copies
    _made_in_setup: Mapping[int, Any] | None = None  # the modules that a new instance has too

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
        if self._bare_in_format_1 is not None and self._bare_in_format_1 not in state:
            state = {self._bare_in_format_1: state}
        for name, value in state.items():
            setattr(self, name, self._decode(value, getattr(self, name, None), name))

    def _note_the_start(self, model: Any) -> None:
        """Call this once the plugin is built, so that what could not be restored is reported when it is first saved."""
        self._original = model
        self._made_in_setup = {id(part): part for part in _modules(list(vars(self).values()))}

    def _encode(self, value: Any, name: str) -> Any:
        if type(value).__module__ == "numpy":
            return {_KIND: "array", "state": torch.tensor(value)} if value.ndim else value.item()
        if isinstance(value, (*_PLAIN, torch.Tensor)):
            return value
        if isinstance(value, data.Buffer):
            return {
                _KIND: "buffer",
                "state": value.state_dict(),
                "capacity": value.capacity,
                "balanced": value.balanced,
            }
        if isinstance(value, torch.nn.Module):
            if self._made_in_setup is not None and id(value) not in self._made_in_setup:
                self._part_like(value.state_dict(), name)
            trains = [parameter.requires_grad for parameter in value.parameters()]
            return {_KIND: "module", "state": value.state_dict(), "training": value.training, "trains": trains}
        if hasattr(value, "state_dict"):
            return {_KIND: "object", "state": value.state_dict()}
        if isinstance(value, dict):
            return {self._encode(key, name): self._encode(part, name) for key, part in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self._encode(part, name) for part in value)
        if isinstance(value, set):
            return {_KIND: "set", "state": [self._encode(part, name) for part in value]}
        raise RunError(
            f"{type(self).__name__}.{name} holds a {type(value).__name__}, which cannot be saved. Keep tensors, "
            f"modules, buffers and plain values in it or, if it need not outlast an experience, call it _{name}."
        )

    def _decode(self, value: Any, current: Any, name: str) -> Any:
        """`current` is what stands in that place now. Whatever has a state of its own is restored in place."""
        kind = value.get(_KIND) if isinstance(value, dict) else None
        if kind in ("array", "set"):
            return value["state"].cpu().numpy() if kind == "array" else set(value["state"])
        if kind == "buffer":
            current = data.Buffer(value["capacity"], balanced=value["balanced"])
        elif kind is not None and current is None:
            current = copy.deepcopy(self._part_like(value["state"], name))
        if isinstance(value, dict) and hasattr(current, "load_state_dict"):
            current.load_state_dict(value["state"] if kind else value)
            if kind == "module":
                current.train(value["training"])
                for parameter, trains in zip(current.parameters(), value["trains"], strict=True):
                    parameter.requires_grad_(trains)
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

    def _part_like(self, state: Mapping[str, Any], name: str) -> Any:
        """A module that was made along the way, such as a teacher, gets its shape from the model or a part of it."""

        def shapes(values: Mapping[str, Any]) -> dict[str, Any]:
            return {key: getattr(value, "shape", None) for key, value in values.items()}

        for part in () if self._original is None else self._original.modules():
            if shapes(part.state_dict()) == shapes(state):
                return part
        raise RunError(
            f"{type(self).__name__}.{name} cannot be restored, as it is no copy of the model. Make it in setup, "
            "so that there is something to load its state into."
        )
