"""The runs of a sweep, and where each stands before anything is trained."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..common.errors import IncompatibleError, UsageError
from ..planning.configfile import ConfigFile
from ..planning.options import has_key, parse_assignments
from ..planning.plan import Request, resolve
from ..planning.values import split
from ..plugin.registry import Registry
from ..plugin.specs import Strategy
from ..storage.run_folder import About
from ..training.job import build_scenario, prepare

MAX_RUNS = 100_000

Status = Literal["to do", "done", "already done", "failed", "left out", "sent back"]


@dataclass(frozen=True)
class Run:
    request: Request
    status: Status = "to do"
    folder: Path | None = None
    """Below `request.out`."""
    message: str = ""

    @property
    def pair(self) -> str:
        about = About.of(self.request)
        return f"{about.label} on {about.scenario}" + (f" with {self.point}" if self.point else "")

    @property
    def point(self) -> str:
        return " ".join(f"{key}={self.request.options[key]}" for key in self.request.varied)

    @property
    def path(self) -> Path:
        return self.request.out.expanduser() / (self.folder or "")

    def __str__(self) -> str:
        return f"{self.pair}, seed {self.request.seed}"


def pairs(
    base: Request, strategies: Sequence[str], scenarios: Sequence[str], config: ConfigFile, policies: Sequence[str] = ()
) -> list[Request]:
    strategies = strategies or list(config.entries)
    if not strategies:
        raise UsageError("Name at least one --strategy, or a --config file with entries.")
    wanted = {name: scenarios or config.scenarios_of(name) for name in strategies}
    for name in (name for name in strategies if not wanted[name]):
        raise UsageError(
            f"{name} has no scenario. Name one with --scenario, or as [scenarios.NAME] in a --config file."
        )
    asking: Sequence[str | None] = [*policies] or [None]
    every = itertools.product(dict.fromkeys(itertools.chain(*wanted.values())), strategies, asking)
    chosen = [(where, name, policy) for where, name, policy in every if where in wanted[name]]
    return [config.apply(replace(base, scenario=where, strategy=name, policy=policy)) for where, name, policy in chosen]


def parse_grid(assignments: Sequence[str]) -> list[dict[str, str]]:
    """Every combination. Commas part the values, except within brackets."""
    axes = {key: list(dict.fromkeys(split(values))) for key, values in parse_assignments(assignments, "--grid").items()}
    for key in (key for key, values in axes.items() if not values):
        raise UsageError(f"--grid {key} has no values. Give some, as in {key}=0.001,0.0003.")
    check_size(math.prod(map(len, axes.values())))
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def over(points: Sequence[dict[str, str]], requests: Sequence[Request], registry: Registry) -> list[Request]:
    """Each request at each point. A strategy that lacks an option which another has runs once, without it."""
    check_size(len(points) * len(requests))
    names = {str(request.strategy) for request in requests}
    configs = {name: registry.get(Strategy, name).spec.config for name in names if registry.has(Strategy, name)}

    def lacks(request: Request, key: str) -> bool:
        config = configs.get(str(request.strategy))
        return key.startswith("strategy.") and config is not None and not has_key(config, key.removeprefix("strategy."))

    nobody_has = {key for key in points[0] if all(lacks(request, key) for request in requests)}
    result = []
    for request in requests:
        keys = tuple(key for key in points[0] if key in nobody_has or not lacks(request, key))
        for values in dict.fromkeys(tuple(point[key] for key in keys) for point in points):
            result.append(
                replace(request, options={**request.options, **dict(zip(keys, values, strict=True))}, varied=keys)
            )
    return result


def survey(requests: Sequence[Request], registry: Registry) -> list[Run]:
    """Find each pair's folder, or why it cannot work. Any other mistake is raised before any data is read."""
    plans, runs = {}, {}
    for i, request in enumerate(requests):
        try:
            plans[i] = resolve(request, registry)
        except IncompatibleError as error:
            runs[i] = Run(request, "left out", message=str(error))
        except UsageError as error:
            raise UsageError(f"{Run(request).pair}: {error}") from error
    streams = {i: repr((plan.scenario.spec.name, plan.scenario.config, plan.inputs)) for i, plan in plans.items()}
    stream, built = None, None
    for i, plan in sorted(plans.items(), key=lambda item: streams[item[0]]):  # one stream in memory at a time
        if streams[i] != stream:
            stream, built = streams[i], build_scenario(plan)
        try:
            runs[i] = Run(plan.request, folder=prepare(plan, built).place)
        except IncompatibleError as error:
            runs[i] = Run(plan.request, "left out", message=str(error))
    return [runs[i] for i in range(len(requests))]


def check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise UsageError(f"That makes {runs:,} runs, and the limit is {MAX_RUNS:,}. Split it up.")


def with_seeds(surveyed: Sequence[Run], seeds: int) -> list[Run]:
    """Seed by seed, so that a sweep that is stopped early still fills every row."""
    runs = [run for run in surveyed if run.folder is None]
    for seed in range(seeds):
        for run in surveyed:
            if run.folder is not None:
                folder = run.folder.with_name(f"seed{seed}-{run.folder.name.partition('-')[2]}")
                runs.append(replace(run, request=replace(run.request, seed=seed), folder=folder))
    return runs
