"""The state that a learner carries between experiences: saving it, restoring it and measuring it."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

T = TypeVar("T")
BEFORE_EVAL = ("before_eval", "before_eval_exp", "before_eval_iteration", "before_eval_forward")
AFTER_EVAL = ("after_eval_forward", "after_eval_iteration", "after_eval_exp", "after_eval")
_ONLY_MEASURING = (
    "avalanche.core",
    "avalanche.training.plugins.evaluation",
    "avalanche.training.plugins.lr_scheduling",
)
_CLOCK = ("train_iterations", "train_exp_counter", "train_exp_epochs", "train_exp_iterations", "total_iterations")


def has_state(plugin: object) -> bool:
    return hasattr(plugin, "state_dict") and hasattr(plugin, "load_state_dict")


def eval_callbacks(plugin: object, names: Sequence[str] = BEFORE_EVAL + AFTER_EVAL) -> list[Callable[[Any], None]]:
    """Those that may shape an answer, and so neither do nothing nor measure against labels."""
    found = (getattr(plugin, name, None) for name in names)
    return [callback for callback in found if callback and callback.__module__ not in _ONLY_MEASURING]


def answering_attributes(plugin: object) -> dict[str, Any]:
    """The tensors and numbers of a plugin that shapes answers and has no `state_dict`, such as CoPE's prototypes."""
    if has_state(plugin) or not eval_callbacks(plugin):
        return {}
    return {name: value for name, value in vars(plugin).items() if _is_plain(value)}


def _is_plain(value: Any) -> bool:
    if type(value) in (dict, list, tuple):
        return all(map(_is_plain, value.items() if isinstance(value, dict) else value))
    return type(value) in (Tensor, bool, int, float, str)


def checksum(model: nn.Module) -> float:
    """A number that changes with any weight."""
    return sum(float(weight.detach().sum()) for weight in model.parameters())


def clock_state(clock: Any) -> dict[str, int]:
    return {name: getattr(clock, name) for name in _CLOCK}


def optimizer_state(optimizer: torch.optim.Optimizer, model: nn.Module) -> dict[str, Any]:
    """By the names of the parameters: a model that grew holds them in another order than one rebuilt at once."""
    names = _names(optimizer, model)
    saved = optimizer.state_dict()
    return {
        "state": {names[index]: values for index, values in saved["state"].items() if values},
        "groups": [{key: value for key, value in group.items() if key != "params"} for group in saved["param_groups"]],
        "members": [[names[index] for index in group["params"]] for group in saved["param_groups"]],
    }


def load_optimizer_state(optimizer: torch.optim.Optimizer, model: nn.Module, saved: Mapping[str, Any]) -> None:
    if len(saved["groups"]) > 1 and "members" in saved:
        _regroup(optimizer, model, saved["members"])
    names = _names(optimizer, model)
    groups = optimizer.state_dict()["param_groups"]
    optimizer.load_state_dict(
        {
            "state": {index: saved["state"][name] for index, name in enumerate(names) if name in saved["state"]},
            "param_groups": [group | old for group, old in zip(groups, saved["groups"], strict=True)],
        }
    )


def _regroup(optimizer: torch.optim.Optimizer, model: nn.Module, members: list[list[str]]) -> None:
    """Put each weight of the model in the group that it had, which a plugin may have added."""
    weights = dict(model.named_parameters())
    placed = {weights[name] for names in members for name in names if name in weights}
    groups = optimizer.param_groups
    groups += [groups[0] | {"params": []} for _ in members[len(groups) :]]
    for group, names in zip(groups, members, strict=True):
        others = [weight for weight in group["params"] if weight not in placed]
        group["params"] = [*(weights[name] for name in names if name in weights), *others]


def _names(optimizer: torch.optim.Optimizer, model: nn.Module) -> list[str]:
    known = {id(parameter): name for name, parameter in model.named_parameters()}
    held = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    outside = [id(parameter) for parameter in held if id(parameter) not in known]
    known |= {key: f"outside the model {index}" for index, key in enumerate(outside)}
    return [known[id(parameter)] for parameter in held]


def leaves(state: object) -> Iterator[object]:
    if isinstance(state, Mapping | list | tuple | set):
        for part in state.values() if isinstance(state, Mapping) else state:
            yield from leaves(part)
    else:
        yield state


def single_numbers(state: Mapping[str, Any]) -> dict[str, Any]:
    """The floats and the tensors without an axis, at their places."""
    return {
        key: single_numbers(value) if isinstance(value, Mapping) else copy.deepcopy(value)
        for key, value in state.items()
        if isinstance(value, Mapping | float) or (isinstance(value, Tensor) and not value.ndim)
    }


def overlaid(state: Mapping[str, Any], numbers: Mapping[str, Any]) -> dict[str, Any]:
    """`state` with the `single_numbers` of another."""
    return {
        key: overlaid(value, numbers.get(key, {})) if isinstance(value, Mapping) else numbers.get(key, value)
        for key, value in state.items()
    }


def moved(state: T, device: torch.device) -> T:
    """A state that was loaded on the CPU, with its tensors on `device`."""
    if device.type == "cpu":
        return state
    return copy.deepcopy(state, {id(leaf): leaf.to(device) for leaf in leaves(state) if isinstance(leaf, Tensor)})


def count_bytes(state: object) -> int:
    """The bytes of the tensors in `state`. A tensor that is shared counts once."""
    tensors = [leaf for leaf in leaves(state) if isinstance(leaf, Tensor)]
    return sum({(tensor.data_ptr(), tensor.nbytes): tensor.nbytes for tensor in tensors}.values())
