"""Strategies that are joined by a plus, as in `replay+ewc`: one stack of plugins on one network, with one budget."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .. import data
from ..common.errors import IncompatibleError, RunError, UsageError
from .combined_options import CombinedOptions, combine_options, recipe_fields
from .config import Config
from .learner import AnswersByComponent, Context, Learner
from .specs import Strategy

PLUS = "+"
_WITHIN_A_STEP = [f"{when}_{what}" for when in ("before", "after") for what in ("forward", "backward", "update")]


@dataclass(frozen=True, kw_only=True)
class Combination(Strategy[Any]):
    def __post_init__(self) -> None:
        """Its members have been checked."""


@dataclass(frozen=True)
class _Trial:
    """What a member turns out to bring, once it is built by itself."""

    name: str
    learner: Learner
    network: object
    """None for the scenario's backbone as it is; the arguments of another backbone; or else the member's name."""

    @property
    def stores_samples(self) -> bool:
        parts = [part for plugin in self.learner.plugins for part in vars(plugin).values()]
        return any(isinstance(part, data.Buffer) for part in parts)

    def declares(self, trait: str) -> bool:
        return any(getattr(plugin, trait, False) for plugin in self.learner.plugins)

    @property
    def acts_within_a_step(self) -> bool:
        callbacks = (getattr(plugin, name, None) for plugin in self.learner.plugins for name in _WITHIN_A_STEP)
        return any(callback is not None and callback.__module__ != "avalanche.core" for callback in callbacks)


def _built(spec: Strategy[Any], config: Config, context: Context) -> Learner:
    learner = spec.build(config, context)
    if not isinstance(learner, Learner):
        raise RunError(f"build of {spec.name} must return a cl_bench.Learner, not {type(learner).__name__}.")
    return learner


def _try(spec: Strategy[Any], config: Config, context: Context) -> _Trial:
    backbones: list[tuple[object, object]] = []

    def make_classifier(*design: Any, multi_head: bool, width: float, **rest: Any) -> Any:
        model = context.backbone(width=width, multi_head=multi_head)
        backbones.append((model, None if (width, multi_head) == (1, context.task_labels) else (width, multi_head)))
        return model

    learner = _built(spec, config, replace(context, make_classifier=make_classifier))
    return _Trial(spec.name, learner, next((kind for model, kind in backbones if model is learner.model), spec.name))


def _check(trials: Sequence[_Trial]) -> None:
    def refuse(reason: str) -> None:
        raise IncompatibleError(f"{PLUS.join(trial.name for trial in trials)} cannot work: {reason}.")

    for trial in (trial for trial in trials if trial.learner.strategy is not None):
        refuse(f"{trial.name} has a training loop of its own")
    if len({trial.network for trial in trials} - {None}) > 1:
        names = " and ".join(trial.name for trial in trials if trial.network is not None)
        refuse(f"{names} each bring a network of their own, and there can be only one")
    for part in ("step", "optimizer", "criterion"):
        owners = [trial.name for trial in trials if getattr(trial.learner, part) is not None]
        if len(owners) > 1:
            refuse(f"{' and '.join(owners)} each bring their own {part}, and there can be only one")
    if len(last := [trial.name for trial in trials if trial.declares("owns_the_batch")]) > 1:
        refuse(f"{' and '.join(last)} each decide what a batch holds, and only one can")
    for mixture in (trial for trial in trials if isinstance(trial.learner.model, AnswersByComponent)):
        for other in (trial for trial in trials if trial.declares("needs_one_network")):
            refuse(f"{mixture.name} has a part for each experience, and {other.name} needs one network for all")
    for stepper in (trial for trial in trials if trial.learner.step is not None):
        for other in (trial for trial in trials if trial is not stepper):
            if other.acts_within_a_step or other.learner.criterion or other.learner.optimizer:
                refuse(f"{stepper.name} has a step of its own, and {other.name} acts within the usual step")


def _with_share_of_memory(context: Context, shares: int) -> Context:
    whole = context.train.model_dump(include={"memory", "memory_per_class"}, exclude_none=True)
    return replace(context, train=context.train.model_copy(update={k: max(1, v // shares) for k, v in whole.items()}))


def _on(model: Any, context: Context) -> Context:
    """The first backbone that is asked for is `model`."""
    waiting = [model]

    def make_classifier(*design: Any, multi_head: bool, width: float, **rest: Any) -> Any:
        return waiting.pop() if waiting else context.backbone(width=width, multi_head=multi_head)

    return replace(context, make_classifier=make_classifier)


def _build(specs: Sequence[Strategy[Any]], config: CombinedOptions, context: Context) -> Learner:
    import torch

    configs = config.of_members()
    with torch.random.fork_rng([]):  # so that the network starts as it would alone
        trials = [_try(spec, own, context) for spec, own in zip(specs, configs, strict=True)]
    _check(trials)
    host = next((i for i, trial in enumerate(trials) if trial.network is not None), 0)
    shares = sum(trial.stores_samples for trial in trials)
    contexts = [_with_share_of_memory(context, shares) if trial.stores_samples else context for trial in trials]
    first = _built(specs[host], configs[host], contexts[host])
    learners = [
        first if i == host else _built(spec, configs[i], _on(first.model, contexts[i])) for i, spec in enumerate(specs)
    ]
    parts: dict[str, Any] = {
        part: next((value for one in learners if (value := getattr(one, part)) is not None), None)
        for part in ("criterion", "optimizer", "step")
    }
    return Learner(model=first.model, plugins=[plugin for one in learners for plugin in one.plugins], **parts)


def combine(specs: Sequence[Strategy[Any]]) -> Combination:
    names = [spec.name for spec in specs]
    if len(set(names)) < len(names):
        raise UsageError(f"{PLUS.join(names)} names a strategy twice. Name each once.")
    options = combine_options(specs)
    presets: dict[Any, dict[str, object]] = {}
    for spec in specs:
        for preset, values in spec.presets.items():
            for key, value in values.items():
                field = key.removeprefix("strategy.")
                place = key if field in recipe_fields(spec.config) else f"strategy.{spec.name}.{field}"
                presets.setdefault(preset, {}).setdefault(place, value)
    # One that can do without labels offers more there than it does in a combination that needs them.
    offers = [spec.offers for spec in [spec for spec in specs if "labels" in spec.needs] or specs]
    return Combination(
        name=PLUS.join(names),
        summary=" and ".join(names) + " together",
        config=options,
        version=1 + sum(spec.version - 1 for spec in specs),
        build=functools.partial(_build, specs),
        needs=tuple(sorted({need for spec in specs for need in spec.needs})),
        offers=None if None in offers else tuple(sorted({ability for own in offers for ability in own or ()})),
        presets=presets,
        scorers=next((spec.scorers for spec in specs if spec.scorers), ()),
    )
