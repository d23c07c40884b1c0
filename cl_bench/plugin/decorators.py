"""The decorators that name a method or a scorer, and that the registry collects."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from .. import data
from .config import Config, RecipeConfig
from .learner import Context, Learner
from .method import Method
from .specs import DECLARED, Metric, Policy, Scorer, Strategy

if TYPE_CHECKING:
    from torch import Tensor

M = TypeVar("M", bound=type[Method])
F = TypeVar("F", bound=Callable[..., Any])

_ARGUMENTS = ("logits", "features", "x", "model", "config")


def _declare(target: Any, kind: Any, name: str, fields: dict[str, Any]) -> None:
    if not isinstance(name, str):
        raise TypeError(f'the decorator needs a name, as in @cl_bench.{kind.kind}("my-{kind.kind}")')
    summary = " ".join(inspect.cleandoc(target.__doc__ or "").partition("\n\n")[0].split()).removesuffix(".")
    setattr(target, DECLARED, kind(**{"name": name, "summary": summary} | fields))


def _build_learner(method: type[Method], config: Config, context: Context) -> Learner:
    plugin = method(config, context)
    learner = plugin.learner()
    plugin._note_the_start(learner.model)
    return learner


def strategy(name: str, **fields: Any) -> Callable[[M], M]:
    """Make a subclass of `Method` a strategy. The first paragraph of its docstring is the summary.

    Args:
        name: What it is run by.
        **fields: Any further fields of `Strategy`, such as `version`, `needs` or `offers`.

    Examples:
        >>> @cl_bench.strategy("shrink")
        ... class Shrink(cl_bench.Method):
        ...     '''Keep the logits small.'''
        ...
        ...     def before_backward(self, strategy, **kwargs):
        ...         strategy.loss += 0.01 * strategy.mb_output.square().mean()
        >>> cl_bench.run(Shrink, "split-digits", preset="smoke", quiet=True).strategy.name
        'shrink'
    """

    def declare(method: M) -> M:
        if not (isinstance(method, type) and issubclass(method, Method)):
            raise TypeError("@cl_bench.strategy goes on a subclass of cl_bench.Method")
        usual: dict[str, Any] = {"config": method.Options, "build": functools.partial(_build_learner, method)}
        if method.make_model is Method.make_model and method.learner is Method.learner:
            usual["offers"] = ("classify", "embed")
        _declare(method, Strategy, name, usual | fields)
        return method

    return declare


class _FunctionScorer(Method):
    """Knows which labels have been taught, so that the other logits can be left out."""

    def __init__(self, function: Any, config: Config, context: Context) -> None:
        super().__init__(config, context)
        self._function = function
        self.taught: list[int] = []

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.taught = sorted({*self.taught, *data.labels_of(strategy.experience.dataset)})

    def score(self, model: Any, x: Tensor) -> Tensor:
        wanted = inspect.signature(self._function).parameters
        given = {"x": x, "model": model, "config": self.config}
        given |= {"logits": model(x)[:, self.taught]} if "logits" in wanted else {}
        given |= {"features": model.embed(x)} if "features" in wanted else {}
        scores: Tensor = self._function(**{name: value for name, value in given.items() if name in wanted})
        return scores


def scorer(name: str, **fields: Any) -> Callable[[F], F]:
    """Make a function, or a subclass of `Method` with `score(model, x)`, a scorer. Higher scores mean unknown.

    A function gets what its parameters name: `logits` (of the classes taught so far), `features`, `x`, `model` or
    `config`. It returns one finite number for each input.

    Args:
        name: What it is chosen by.
        **fields: Any further fields of `Scorer`, such as `config` or `needs`.

    Examples:
        >>> @cl_bench.scorer("weak")
        ... def weak(features):
        ...     return -features.norm(dim=1)
        >>> list(cl_bench.run("finetune", "open-world-digits", scorers=weak, preset="smoke", quiet=True).open_set)
        ['weak']
    """

    def declare(target: F) -> F:
        if isinstance(target, type) and issubclass(target, Method):
            usual: dict[str, Any] = {
                "build": target,
                "config": Config if target.Options is RecipeConfig else target.Options,
            }
        else:
            parameters = inspect.signature(target).parameters
            for parameter in parameters.values():
                if parameter.name not in _ARGUMENTS and parameter.default is parameter.empty:
                    raise TypeError(f"a scorer cannot be given {parameter.name}: choose from {', '.join(_ARGUMENTS)}")
            needs = ("classify", "embed") if "features" in parameters else ("classify",)
            usual = {"build": functools.partial(_FunctionScorer, target), "needs": needs}
        _declare(target, Scorer, name, usual | fields)
        return target

    return declare


def _build_policy(function: Any, config: Config, context: Context) -> Callable[[Any], Any]:
    return (
        functools.partial(function, config=config) if "config" in inspect.signature(function).parameters else function
    )


def policy(name: str, **fields: Any) -> Callable[[F], F]:
    """Make a function a policy. It gets a `Round`, and `config` if it names that.

    It returns a label for each of the round's samples: an answer, its own guess, or -1 for one that is not learned.

    Args:
        name: What it is chosen by.
        **fields: Any further fields of `Policy`, such as `config` or `needs`.

    Examples:
        >>> @cl_bench.policy("least-sure")
        ... def least_sure(round):
        ...     round.ask(round.logits.softmax(1).amax(1).argsort()[: round.budget])
        ...     return round.answers
        >>> cl_bench.run("ncm", "discover-digits", policy=least_sure, quiet=True).policy.name
        'least-sure'
    """

    def declare(function: F) -> F:
        _declare(function, Policy, name, {"build": functools.partial(_build_policy, function)} | fields)
        return function

    return declare


def metric(name: str, higher_is_better: bool = True, **fields: Any) -> Callable[[F], F]:
    """Make a function of a `Record` a metric. It returns a number, or None where that is not defined.

    Args:
        name: What it is chosen by.
        higher_is_better: How it ranks.
        **fields: Any further fields of `Metric`, such as `title` or `factor`.

    Examples:
        >>> @cl_bench.metric("weakest")
        ... def weakest(record):
        ...     return min(record.accuracy_matrix[-1])
        >>> _ = cl_bench.run("finetune", "split-digits", preset="smoke", out="weak", quiet=True)
        >>> cl_bench.frame("weak", plugins=weakest).weakest.tolist()
        [0.0]
    """

    def declare(function: F) -> F:
        _declare(function, Metric, name, {"compute": function, "higher_is_better": higher_is_better} | fields)
        return function

    return declare
