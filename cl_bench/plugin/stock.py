"""An Avalanche strategy class as a `Strategy`, whose options are the arguments of its constructor."""

import copy
import functools
import importlib
import inspect
import operator
import pkgutil
import re
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field, create_model

from ..common.errors import IncompatibleError, UsageError
from ..common.process import import_avalanche
from ..common.wording import listed, suggest
from .config import Config, Recipe, RecipeConfig
from .learner import Context, Learner
from .specs import Strategy

PREFIX = "avalanche:"
_OF_THE_SCENARIO = {
    "model": "train.backbone",
    "optimizer": "train.optimizer and train.lr",
    "train_mb_size": "train.batch_size",
    "train_epochs": "train.epochs",
}
_OF_THE_RUN = ("device", "eval_mb_size", "evaluator", "eval_every", "peval_mode")
_MEMORIES = ("mem_size", "memory_size", "max_buffer_size")
_WITH_TASK_IDS = ("LaMAML",)  # which it passes to the model
_PLAIN = (bool, int, float, str)
_NETWORKS = "it builds a network of its own, or needs one, in place of the scenario's"
CANNOT_RUN = {
    **dict.fromkeys(("AR1", "ExpertGateStrategy", "LearningToPrompt", "PNNStrategy", "PackNet", "SCR"), _NETWORKS),
    "AETraining": "it trains an autoencoder, and classifies nothing",
    "VAETraining": "it trains an autoencoder, and classifies nothing",
    "ObjectDetectionTemplate": "it detects objects, and classifies nothing",
    "ER_AML": "it loops for ever once a class has fewer stored samples than a batch",
    "GenerativeReplay": "its generator draws only MNIST's shape, and at another scale",
    "JointTraining": "it takes all the experiences in one call",
    "StreamingLDA": "it answers outside its model, where no scorer can follow",
}
"""Why each of these, as Avalanche ships it, cannot be given a scenario's network and stream."""


@dataclass(frozen=True, kw_only=True)
class Stock(Strategy[Any]):
    shipped: bool
    """True if Avalanche has it as it is, so that its name is enough to run it again."""

    def __post_init__(self) -> None:
        """Its name has Avalanche's capitals."""


@functools.cache
def shipped_classes() -> dict[str, type]:
    """Of two with one name, the later module has the newer."""
    import_avalanche()
    package = importlib.import_module("avalanche.training.supervised")
    modules = (
        importlib.import_module(f"{package.__name__}.{one.name}") for one in pkgutil.iter_modules(package.__path__)
    )
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if is_stock(value) and value.__module__ == module.__name__
    }


def is_stock(value: object) -> bool:
    """True for a class of Avalanche strategies, and for a partial of one."""
    kind = value.func if type(value) is functools.partial else value
    base = getattr(sys.modules.get("avalanche.training.templates.base"), "BaseTemplate", None)
    return base is not None and issubclass(type(kind), type) and base in typing.cast(type, kind).__mro__


def named(name: str) -> Stock:
    classes, wanted = shipped_classes(), name.removeprefix(PREFIX)
    for kind in (kind for known, kind in classes.items() if known.lower() == wanted.lower()):
        return spec_of(kind)
    able = sorted(set(classes) - set(CANNOT_RUN))
    raise UsageError(f"Avalanche has no strategy {wanted!r}.{suggest(wanted, able)}\nChoose from {', '.join(able)}.")


def _parameters(kind: type) -> Iterator[inspect.Parameter]:
    """Those of its constructor and, for as long as that passes keywords on, of its bases'."""
    for base in (base for base in kind.__mro__ if "__init__" in vars(base)):
        _, *own = inspect.signature(vars(base)["__init__"]).parameters.values()
        yield from (one for one in own if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL))
        if base.__module__.startswith("avalanche.training.templates") or all(
            one.kind != one.VAR_KEYWORD for one in own
        ):
            return


def _kinds(annotation: Any) -> Iterator[Any]:
    for part in typing.get_args(annotation) if typing.get_origin(annotation) is not None else ():
        yield from _kinds(part) if typing.get_origin(annotation) in (typing.Union, type(int | str)) else ()
    if annotation in _PLAIN:
        yield annotation


def _option(parameter: inspect.Parameter, given: Mapping[str, Any]) -> tuple[Any, Any] | None:
    """Its type and its field, unless it takes an object."""
    default = given.get(parameter.name, parameter.default)
    kinds = {*_kinds(parameter.annotation), *([type(default)] if type(default) in _PLAIN else [])}
    if parameter.annotation is parameter.empty and (default is None or default is parameter.empty):
        kinds = {int, float}
    if not kinds or not (type(default) in _PLAIN or default is None or default is parameter.empty):
        return None
    kind: Any = functools.reduce(operator.or_, [one for one in _PLAIN if one in kinds])
    meaning = f"The argument {parameter.name} of its constructor."
    if parameter.name in _MEMORIES and parameter.name not in given:
        return int | None, Field(default=None, ge=1, description=f"{meaning} Default: train.memory.")
    if default is parameter.empty:
        return kind, Field(description=meaning)
    return kind | None if default is None else kind, Field(default=default, description=meaning)


def spec_of(maker: Any) -> Stock:
    """`maker` is a class, or a partial of one."""
    kind: Any
    kind, given = (maker.func, dict(maker.keywords)) if isinstance(maker, functools.partial) else (maker, {})
    is_theirs = shipped_classes().get(kind.__name__) is kind
    if is_theirs and kind.__name__ in CANNOT_RUN:
        raise IncompatibleError(f"Avalanche's {kind.__name__} cannot be run: {CANNOT_RUN[kind.__name__]}.")
    if getattr(maker, "args", ()):
        raise UsageError(f"Give the arguments of {kind.__name__} by their names.")
    for key in (key for key in given if key in _OF_THE_SCENARIO):
        raise UsageError(
            f"Every strategy gets its {key} from the scenario. Leave it out of the partial, and set "
            f"{_OF_THE_SCENARIO[key]} in the options."
        )
    parameters = {one.name: one for one in reversed(list(_parameters(kind)))}
    for key in (key for key in given if key not in parameters):
        raise UsageError(f"{kind.__name__} takes no argument {key}.{suggest(key, parameters)}")
    settable = (one for name, one in parameters.items() if name not in (*_OF_THE_SCENARIO, *_OF_THE_RUN, *_SUPPLIED))
    fields: dict[str, Any] = {one.name: field for one in settable if (field := _option(one, given))}
    objects = {key: value for key, value in given.items() if key not in (*fields, *_OF_THE_RUN)}
    base = RecipeConfig if fields.keys().isdisjoint(Recipe.model_fields) else Config
    plain_name = re.sub(r"[^a-z0-9_-]", "", kind.__name__.lower()).lstrip("_-")[:64] or "strategy"
    return Stock(
        name=PREFIX + kind.__name__ if is_theirs else plain_name,
        summary=" ".join((inspect.getdoc(kind) or "").partition("\n\n")[0].split()).removesuffix("."),
        config=create_model(f"{kind.__name__}Options", __base__=base, **dict(reversed(fields.items()))),
        build=functools.partial(_build, kind, objects, tuple(fields)),
        needs=("labels", "task_id") if is_theirs and kind.__name__ in _WITH_TASK_IDS else ("labels",),
        shipped=is_theirs and not objects,
    )


_SUPPLIED: Mapping[str, Callable[[Any, Context], Any]] = {
    "model": lambda model, context: model,
    "feature_extractor": lambda model, context: model.body,
    "classifier": lambda model, context: model.head,
    "optimizer": lambda model, context: context.optimizer(model.parameters()),
    "criterion": lambda model, context: pkgutil.resolve_name("torch.nn:CrossEntropyLoss")(
        label_smoothing=context.train.label_smoothing
    ),
    "train_mb_size": lambda model, context: context.train.batch_size,
    "train_epochs": lambda model, context: context.train.epochs,
    "eval_mb_size": lambda model, context: pkgutil.resolve_name("cl_bench.data:eval_batch_size")(context.input_shape),
    "device": lambda model, context: context.device,
    "evaluator": lambda model, context: pkgutil.resolve_name("avalanche.training.plugins:EvaluationPlugin")(loggers=[]),
    "n_classes": lambda model, context: context.labels,
    "input_size": lambda model, context: list(context.input_shape),
    "p_size": lambda model, context: context.labels,
    "last_layer_name": lambda model, context: "head",
    "cwr_layer_name": lambda model, context: "head",
    "buffer_transform": lambda model, context: None,
}
"""The arguments that follow from the scenario's network and its context."""


def _build(
    kind: type, objects: Mapping[str, Any], options: tuple[str, ...], config: Config, context: Context
) -> Learner:
    from avalanche.training.plugins import EvaluationPlugin
    from avalanche.training.templates.base_sgd import PeriodicEval
    from torch import nn

    model, parameters = context.backbone(), {one.name: one for one in reversed(list(_parameters(kind)))}
    has_own_loss = "criterion" in parameters and not (
        (default := parameters["criterion"].default) is inspect.Parameter.empty or type(default) is nn.CrossEntropyLoss
    )
    supplied = (name for name in _SUPPLIED if name in parameters and not (name == "criterion" and has_own_loss))
    arguments = {name: _SUPPLIED[name](model, context) for name in supplied} | copy.deepcopy(dict(objects))
    arguments |= {name: getattr(config, name) for name in options}
    arguments |= {name: arguments[name] or context.train.memory for name in _MEMORIES if name in options}
    if has_own_loss:  # Avalanche makes a default once, and it may keep state
        arguments.setdefault("criterion", copy.deepcopy(parameters["criterion"].default))
    if missing := [name for name, one in parameters.items() if one.default is one.empty and name not in arguments]:
        raise IncompatibleError(
            f"{kind.__name__} needs {listed(missing)}. From Python, give it in a functools.partial."
        )
    strategy = kind(**arguments)
    own = [one for one in strategy.plugins if not isinstance(one, EvaluationPlugin | PeriodicEval)]
    return Learner(model=strategy.model, plugins=[one for one in own if one is not strategy.clock], strategy=strategy)
