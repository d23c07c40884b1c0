"""`run`, for use from Python."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..common import console
from ..common.errors import UsageError
from ..data.benchmarks import is_benchmark, scenario_of
from ..io.in_memory import InMemory, is_data
from ..planning.configfile import ConfigFile
from ..planning.options import flatten
from ..planning.plan import Request, check_present, resolve
from ..plugin.registry import Registry, as_spec
from ..plugin.specs import Policy, Scenario, Scorer, Spec, Strategy, declared
from ..reporting.wandb.publish import check_project, publish
from ..storage.record import Record
from . import execution
from .job import prepare

PathLike = str | os.PathLike[str]
Data = Any
"""A path or a name; a data frame; a pair of samples and labels; an array; or a list of those."""
Decorated = Callable[..., Any]


def several(value: object) -> list[Any]:
    """One name or path may stand for a list of one, and a decorated class or function for its spec."""
    return list(map(as_spec, value if isinstance(value, list | tuple) else [value]))


def data_arguments(data: object) -> list[str]:
    """As `--data` takes them. A `Path` drops the ./ that tells it from a data set's name, so that is put back."""

    def argument(item: Any) -> str:
        if is_data(item):
            return InMemory.of(item)
        if not isinstance(item, str | os.PathLike):
            raise UsageError(
                f"The data holds a {type(item).__name__}. Give a path, a data frame, a pair (x, y) or a torch Dataset."
            )
        return item if isinstance(item, str) else f"{'' if Path(item).is_absolute() else './'}{item}"

    return list(map(argument, [data] if is_data(data) else several(data)))


def load_registry(plugins: Sequence[Any]) -> Registry:
    registry = Registry(plugins)
    for failure in registry.failures:
        warnings.warn(failure, stacklevel=1)
    return registry


def or_defaults(strategy: Any, scenario: Any, has_data: bool, registry: Registry) -> tuple[Any, Any]:
    usual = (entry.spec.name for entry in registry.entries(Scenario) if entry.spec.default_for_data and has_data)
    if (scenario := scenario or next(usual, None)) is None:
        raise UsageError("run needs --scenario, or --data with your own. `cl-bench list scenarios` shows them.")
    if (strategy := strategy or registry.get(Scenario, scenario).spec.strategy) is None:
        raise UsageError("run needs --strategy for this scenario. `cl-bench list strategies` shows them.")
    return strategy, scenario


def run(
    strategy: str | Strategy[Any] | Decorated | None = None,
    scenario: Any = None,
    *,
    seed: int = 0,
    preset: str = "standard",
    scorers: str | Scorer[Any] | Decorated | Sequence[str | Scorer[Any] | Decorated] | None = None,
    policy: str | Policy[Any] | Decorated | None = None,
    data: Data = (),
    options: Mapping[str, object] | None = None,
    config: PathLike | None = None,
    plugins: PathLike | Spec | Decorated | Sequence[PathLike | Spec | Decorated] = (),
    data_dir: PathLike | None = None,
    out: PathLike = "runs",
    device: str = "auto",
    threads: int | None = None,
    risk: int | None = None,
    probe_every: int | None = None,
    wandb: str | None = None,
    quiet: bool = False,
) -> Record:
    """Do what `cl-bench run` does, and return the record.

    An unfinished run is resumed, and a finished one is returned at once. Raises `UsageError` for what the caller can
    fix, and `RunError` if the run fails.

    Args:
        strategy: A name, a spec, a decorated class, or an Avalanche strategy's class or a `functools.partial` of one.
            A scenario for your own data has a default.
        scenario: A name, a spec or an Avalanche benchmark. With `data`, there is a default.
        seed: One seed gives one result.
        preset: `smoke`, `standard` or `paper`.
        scorers: Names, specs or decorated functions. By default they are the strategy's, or the scenario's.
        policy: A name, a spec or a decorated function, for a scenario of discovery.
        data: Your own data, for a scenario that takes it: a path, a data frame, a pair `(x, y)`, a torch `Dataset`,
            a pair of those for training and testing, or a list of any of these.
        options: The keys and values of `--set`.
        config: A TOML file of options.
        plugins: Files to load plugins from, or specs of any kind.
        data_dir: Where the named data sets are.
        out: Where runs go.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        threads: The number of CPU threads.
        quiet: Whether to hide the progress.
        risk: The experience, counted from 1, whose forgetting is analysed.
        probe_every: The steps between two looks at the old experiences' validation data.
        wandb: The project to publish to.

    Examples:
        >>> record = cl_bench.run("replay", "split-digits", options={"train.memory": 100}, preset="smoke", quiet=True)
        >>> record.cost.stored_samples
        100
    """
    registry = load_registry(several(plugins))
    if scenario is None and is_benchmark(data):
        scenario, data = data, ()
    unnamed, arguments = scenario is None, data_arguments(data)
    scenario = scenario_of(scenario) if is_benchmark(scenario) else scenario
    strategy, scenario = or_defaults(as_spec(strategy), scenario, bool(arguments), registry)
    request = Request(
        strategy=strategy,
        scenario=scenario,
        seed=seed,
        preset=preset,
        scorers=None if scorers is None else several(scorers),
        policy=declared(policy),
        data=arguments,
        options=flatten(options or {}),
        plugins=[Path(item) for item in several(plugins) if not isinstance(item, Spec)],
        data_dir=None if data_dir is None else Path(data_dir),
        out=Path(out),
        device=str(device),
        threads=threads,
        risk=risk,
        probe_every=probe_every,
    )
    file = ConfigFile.read(None if config is None else Path(config))
    file.check_scenarios([getattr(scenario, "name", ""), *(entry.spec.name for entry in registry.entries(Scenario))])
    request = file.apply(request)
    if unnamed:
        request = replace(request, options={**registry.get(Scenario, request.scenario).spec.unnamed, **request.options})
    check_project(wandb)
    plan = resolve(request, registry)
    check_present(arguments, registry)
    with console.quiet(quiet):
        record = execution.execute(prepare(plan), with_model=True)
        if wandb is not None:
            publish(wandb, runs=[record], registry=registry)
    return record
