"""A method in one class: its options, its state and its callbacks."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from .config import Config, RecipeConfig
from .learner import Context, Learner
from .state import Stateful

if TYPE_CHECKING:
    from avalanche.core import SupervisedPlugin as _Plugin
    from torch import nn
else:
    _Plugin = object

_ONLY_ANSWERING = ContextVar("only answering", default=False)


@contextmanager
def only_answering() -> Iterator[None]:
    """A `Method` that is made in the block will never train, so Avalanche need not be imported for it."""
    token = _ONLY_ANSWERING.set(True)
    try:
        yield
    finally:
        _ONLY_ANSWERING.reset(token)


class Method(Stateful, _Plugin):
    """An Avalanche plugin whose class can be defined, and so listed, without importing Avalanche.

    Give it any of Avalanche's callbacks. Its attributes are saved, as those of any `Stateful` are.

    Args:
        config: An instance of its `Options`.
        context: What it is told in advance.
        **inherited: Arguments for the class that it `extends`.

    Examples:
        >>> class Counter(cl_bench.Method):
        ...     def setup(self):
        ...         self.steps = 0
        ...
        ...     def after_update(self, strategy, **kwargs):
        ...         self.steps += 1
        >>> context = cl_bench.Context(input_shape=(8,), num_labels=3, train=cl_bench.Train(), device="cpu")
        >>> plugin = Counter(Counter.Options(), context)
        >>> from avalanche.core import SupervisedPlugin
        >>> isinstance(plugin, SupervisedPlugin), plugin.state_dict()
        (True, {'steps': 0})
    """

    Options: ClassVar[type[Config]] = RecipeConfig
    """Its options, as a nested class."""
    extends: ClassVar[str] = "avalanche.core:SupervisedPlugin"
    """The Avalanche class that each instance is also an instance of."""
    config: Any
    """The values of its options."""
    context: Context
    """What it is told in advance."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        bare = _ONLY_ANSWERING.get() and cls.extends == Method.extends
        instance: Self = super().__new__(cls if bare else _as_plugin(cast(Any, cls)))
        return instance

    def __init__(self, config: Config, context: Context, **inherited: Any) -> None:
        super().__init__(**inherited)
        self.config, self.context = config, context
        self.setup()

    def setup(self) -> None:
        """Make the attributes that hold its state."""

    def make_model(self) -> nn.Module:
        """The model. By default it is the scenario's backbone."""
        return self.context.backbone()

    def learner(self) -> Learner:
        """The model with this plugin. Override it to add a criterion, an optimizer, a step or further plugins."""
        return Learner(model=self.make_model(), plugins=[self])


@functools.cache
def _as_plugin(method: Any) -> Any:
    base = resolve_name(method.extends)
    if issubclass(method, base):
        return method
    return type(method.__name__, (method, base), {"__module__": method.__module__, "__doc__": method.__doc__})
