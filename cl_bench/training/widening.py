"""Giving a saved learner more labels than it was built for.

A learner that is built for the new number shows which axes of which tensors are those of the labels. The new places
get that learner's first values. What a plugin or an optimizer holds for a weight, under its name, gets zeros.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from ..plugin.state import KIND
from ..plugin.structure import Structure, shapes_of
from .strategy_runner import StrategyRunner


def _filled(saved: Tensor, blank: Tensor) -> Tensor:
    result = blank.detach().to(saved).clone()
    result[tuple(slice(size) for size in saved.shape)] = saved
    return result


class _Widening:
    def __init__(
        self, saved: Mapping[str, Any], fresh: Mapping[str, Any], weights: set[str], labels: tuple[int, int]
    ) -> None:
        self._saved, self._weights, self._labels = saved, weights, labels
        self.model = {name: self.tensor(value, fresh.get(name)) for name, value in saved.items()}

    def tensor(self, value: Any, fresh: Any) -> Any:
        if not (isinstance(value, Tensor) and isinstance(fresh, Tensor) and value.ndim == fresh.ndim):
            return value
        pairs = list(zip(value.shape, fresh.shape, strict=True))
        shape = [new if (old, new) == self._labels else old for old, new in pairs]
        if self._labels not in pairs:
            return value
        return _filled(value, fresh if list(fresh.shape) == shape else value.new_zeros(shape))

    def _part_of_model(self, state: Mapping[str, Any]) -> str | None:
        """Where in the model a module with this state is, if it is a copy of the model or of a part of it."""
        first = next(iter(state), "")
        prefixes = (name.removesuffix(first) for name in self._saved if f".{name}".endswith(f".{first}"))
        return next(
            (one for one in prefixes if shapes_of(state) == shapes_of({k: self._saved.get(one + k) for k in state})),
            None,
        )

    def state(self, value: Any, fresh: Any = None, name: str | None = None) -> Any:
        """`name` is that of the model's tensor which `value` is kept for."""
        if isinstance(value, Tensor):
            old, new = (self._saved[name], self.model[name]) if name else (value, value)
            if old.shape == new.shape or value.shape not in (old.shape, (old.numel(),)):
                return self.tensor(value, fresh)
            wide = _filled(value.reshape(old.shape), torch.zeros_like(new))
            return wide if value.shape == old.shape else wide.flatten()
        if isinstance(value, list | tuple):
            places = dict(enumerate(fresh)) if isinstance(fresh, list | tuple) else {}
            return type(value)(self.state(part, places.get(i), name) for i, part in enumerate(value))
        if not isinstance(value, dict):
            return value
        inner = fresh if isinstance(fresh, dict) else {}
        if value.get(KIND) == "buffer":
            return value | {"state": {key: self._logits(key, rows) for key, rows in value["state"].items()}}
        if value.get(KIND) == "module":
            return value | {"state": self._module(value["state"], inner.get("state", {}))}
        if value.keys() == self._saved.keys() != self._weights:  # the state of the whole model, with its buffers
            return self._module(value, {})
        return {
            key: self.state(part, inner.get(key), key if key in self._weights else name) for key, part in value.items()
        }

    def _module(self, state: Mapping[str, Any], fresh: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of the model, such as a teacher, gets the model's new values."""
        if (prefix := self._part_of_model(state)) is not None:
            fresh = {key: self.model[prefix + key] for key in state}
        return {key: self.tensor(value, fresh.get(key)) for key, value in state.items()}

    def _logits(self, key: str, rows: Tensor) -> Tensor:
        """Those that a buffer stores with its samples get their lowest value for the new labels."""
        old, new = self._labels
        if key == "x" or rows.shape[1:] != (old,):
            return rows
        return torch.cat([rows, rows.amin(1, keepdim=True).expand(-1, new - old)], 1)

    def structure(self, layers: Structure, place: int = 0, prefix: str = "") -> None:
        """Note the new shapes in a model that has grown. A last layer that it has added is widened too."""
        (old, new), entry = self._labels, layers[place]
        own = {name: prefix + name for name in (*entry["parameters"], *entry["buffers"]) if prefix + name in self.model}
        if entry["attributes"].get("out_features") == old and not own.keys() - {"weight", "bias"}:
            for key in (key for key in own.values() if len(self.model[key]) == old):
                self.model[key] = _filled(self.model[key], self.model[key].new_zeros(new, *self.model[key].shape[1:]))
        if any(self.model[key].shape != self._saved[key].shape for key in own.values()) or not own:
            entry["attributes"] = {
                name: new if type(value) is int and value == old and (own or "label" in name) else value
                for name, value in entry["attributes"].items()
            }
        for name, key in own.items():
            (entry["parameters"].get(name) or entry["buffers"][name])[-2] = self.model[key].shape
        for name, child in entry["children"].items():
            if child is not None:
                self.structure(layers, child, f"{prefix}{name}.")


def widened(saved: Mapping[str, Any], runner: StrategyRunner, old: int) -> dict[str, Any]:
    """`saved` is the state of a learner of `old` labels, and `runner` has just been built for more."""
    with suppress(RuntimeError):  # that some shapes differ; a model that grows as it loads has then grown
        runner.model.load_state_dict(saved["model"])
    fresh, weights = runner.state_dict(), {name for name, _ in runner.model.named_parameters()}
    widening = _Widening(saved["model"], fresh["model"], weights, (old, runner.context.labels))
    if saved.get("structure"):
        widening.structure(saved["structure"])
    rest = {part: widening.state(saved[part], fresh[part]) for part in ("optimizer", "plugins", "scorers")}
    return {**saved, **rest, "model": widening.model}
