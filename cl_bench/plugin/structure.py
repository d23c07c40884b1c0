"""The layers of a module as plain values, so that one which grew in training can be built again without pickle."""

from __future__ import annotations

import copy
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from ..lazy import torch

Structure = list[dict[str, Any]]
"""One entry for each distinct layer, with the root first. A layer names its children by their places in the list."""


class Snapshot:
    """The layers that a module has now, to tell later whether it has grown."""

    def __init__(self, module: Any) -> None:
        self._layers = list(module.modules())
        self._shapes = shapes_of(module.state_dict())

    def growth(self, module: Any) -> Structure | None:
        """The structure of `module`, or None if it is as it was."""
        if list(module.modules()) == self._layers and shapes_of(module.state_dict()) == self._shapes:
            return None
        return describe(module, set(self._layers))


def shapes_of(state: Mapping[str, Any]) -> dict[str, Any]:
    return {key: getattr(value, "shape", None) for key, value in state.items()}


def _leaves(value: Any) -> Iterator[Any]:
    if type(value) in (list, tuple, set, dict):
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value


def _is_plain(value: Any, *, tensors: bool) -> bool:
    kinds = (type(None), bool, int, float, str, torch.Size, torch.dtype, torch.device)
    return all(
        type(leaf) in kinds or (tensors and type(leaf) is torch.Tensor and not leaf.requires_grad)
        for leaf in _leaves(value)
    )


def describe(module: Any, original: Collection[Any] = ()) -> Structure:
    """The `original` layers are built anew on loading, so the tensors that they cache are left out."""
    layers, usual = list(module.modules()), set(vars(torch.nn.Module()))
    place = {id(layer): i for i, layer in enumerate(layers)}
    number = {id(weight): i for i, weight in enumerate(module.parameters())}

    def entry(layer: Any) -> dict[str, Any]:
        own = {name: value for name, value in vars(layer).items() if name not in usual}
        plain = {n: v for n, v in own.items() if _is_plain(v, tensors=n[0] != "_" or layer not in original)}
        named = {name: getattr(value, "__name__", "") for name, value in own.items() if name not in plain}
        functions = {name: function for name, function in named.items() if _torch_function(function) is own[name]}
        unsaved = layer._non_persistent_buffers_set
        return {
            "class": [type(layer).__module__, type(layer).__qualname__],
            "attributes": plain,
            "functions": functions,
            "others": sorted(own.keys() - plain.keys() - functions.keys()),
            "children": {name: place.get(id(child)) for name, child in layer._modules.items()},
            "parameters": {
                name: None if weight is None else [number[id(weight)], weight.shape, weight.dtype]
                for name, weight in layer._parameters.items()
            },
            "buffers": {
                name: None if values is None else [values.shape, values.dtype]
                for name, values in layer._buffers.items()
                if name not in unsaved
            },
            "constants": {name: values for name, values in layer._buffers.items() if name in unsaved},
        }

    return list(map(entry, layers))


def _torch_function(name: object) -> Any:
    """An activation, as a layer may hold one in an attribute."""
    functional = torch.nn.functional
    known = {"sigmoid": torch.sigmoid, "tanh": torch.tanh}
    known |= {key: getattr(functional, key) for key in ("relu", "gelu", "silu", "elu", "leaky_relu", "softplus")}
    return known.get(str(name))


def _subclasses(kind: Any) -> Iterator[Any]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _blank_layer(entry: Mapping[str, Any], examples: Sequence[Any]) -> Any:
    """A layer of the entry's class. What cannot be saved of it, such as its config, comes from one of `examples`."""
    module, name = map(str, entry["class"])

    def matches(kind: type) -> bool:
        # A `--plugin` file's module is named after its path, which may have changed.
        return kind.__qualname__ == name and (kind.__module__ == module or module.startswith("cl_bench_file_"))

    layer = next((copy.copy(example) for example in examples if matches(type(example))), None)
    if layer is None:
        if module.partition(".")[0] in sys.modules and ".__" not in module:  # a checkpoint imports no new package
            import_module(module)
        kinds = list(filter(matches, _subclasses(torch.nn.Module)))
        if not kinds or entry["others"]:
            cause = f"its attribute {entry['others'][0]} cannot be saved" if kinds else "its class is not defined"
            raise ValueError(f"a {name} was added in training, and {cause}. Let the model hold one from the start")
        layer = object.__new__(kinds[-1])
    torch.nn.Module.__init__(layer)
    return layer


def rebuilt(structure: Structure, module: Any, *examples: Any) -> Any:
    """A module with that structure, whose values are still to be loaded. The layers of `module` that fit are kept."""
    models = [layer for root in (module, *examples) if root is not None for layer in root.modules()]
    layers: dict[int, Any] = {}
    weights: dict[int, Any] = {}
    used: set[int] = set()

    def parameter(current: Any, number: int, shape: Any, dtype: Any) -> Any:
        if number not in weights:
            fits = current is not None and id(current) not in used and current.shape == shape
            weights[number] = current if fits else torch.nn.Parameter(torch.zeros(shape, dtype=dtype), False)
            used.add(id(weights[number]))
        return weights[number]

    def build(place: int, current: Any) -> Any:
        if place in layers:
            return layers[place]
        entry = structure[place]
        fits = type(current).__qualname__ == entry["class"][1] and id(current) not in used
        layer = layers[place] = current if fits else _blank_layer(entry, models)
        used.add(id(layer))
        vars(layer).update(entry["attributes"], **{n: _torch_function(f) for n, f in entry["functions"].items()})
        parts = {
            "_modules": {
                n: None if i is None else build(i, layer._modules.get(n)) for n, i in entry["children"].items()
            },
            "_parameters": {n: p and parameter(layer._parameters.get(n), *p) for n, p in entry["parameters"].items()},
            "_buffers": {n: b and torch.zeros(b[0], dtype=b[1]) for n, b in entry["buffers"].items()}
            | entry["constants"],
        }
        for name in (name for part in parts.values() for name in part):
            vars(layer).pop(name, None)  # such as a head that was None until the first experience
        vars(layer).update(parts, _non_persistent_buffers_set=set(entry["constants"]))
        return layer

    return build(0, module)


def loaded(module: Any, state: Mapping[str, Any], structure: Structure | None, *examples: Any) -> Any:
    """`module` with `state` in it. Unless it grows by itself as it loads, it first gets the `structure`."""
    if module is not None:
        try:
            module.load_state_dict(state)
        except RuntimeError:
            if structure is None:
                raise
        else:
            return module
    assert structure is not None
    module = rebuilt(structure, module, *examples)
    module.load_state_dict(state)
    return module
