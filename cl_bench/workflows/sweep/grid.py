"""The runs of a sweep, and where each stands before anything is trained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ...common.errors import IncompatibleError, UsageError
from ...engine.job import build_scenario, prepare
from ...planning.configfile import ConfigFile
from ...planning.plan import Request, resolve
from ...planning.registry import Registry

MAX_RUNS = 100_000

Status = Literal["to do", "done", "already done", "failed", "left out"]


@dataclass(frozen=True)
class Run:
    request: Request
    status: Status = "to do"
    folder: Path | None = None
    """Below `request.out`."""
    message: str = ""

    @property
    def pair(self) -> str:
        return f"{self.request.label or self.request.strategy} on {self.request.scenario}"

    def __str__(self) -> str:
        return f"{self.pair}, seed {self.request.seed}"


def pairs(base: Request, strategies: Sequence[str], scenarios: Sequence[str], config: ConfigFile) -> list[Request]:
    strategies = strategies or list(config.entries)
    if not strategies or not scenarios:
        raise UsageError("Name at least one --scenario, and one --strategy or a --config file with entries.")
    return [config.apply(replace(base, strategy=name, scenario=other)) for other in scenarios for name in strategies]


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
    scenario, built = None, None
    for i, plan in plans.items():
        if (plan.scenario.spec, plan.scenario.config) != scenario:
            scenario, built = (plan.scenario.spec, plan.scenario.config), build_scenario(plan)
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
