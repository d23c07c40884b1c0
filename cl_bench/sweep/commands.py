"""What `sweep` and `tune` print and publish. Each returns its exit code."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..common.console import say, show_json, show_table
from ..common.errors import UsageError
from ..planning.configfile import ConfigFile
from ..planning.plan import Request
from ..plugin.registry import Registry
from ..plugin.specs import Scenario
from ..reporting.formatting import number
from ..reporting.leaderboard import formats, measures
from ..reporting.leaderboard.ranking import Order, rank
from ..reporting.wandb.publish import check_project, publish
from ..storage.collection import TUNING, note_origins, tuning_runs
from ..storage.run_folder import About
from . import baselines, driver, grid, status, tuning

DEFAULT_CONFIG = Path("sweep.toml")


@dataclass(frozen=True, kw_only=True)
class Settings:
    base: Request
    """All that the runs share. Its strategy and scenario are filled in from the lists."""
    strategies: Sequence[str]
    scenarios: Sequence[str]
    config: Path | None
    seeds: int
    jobs: int
    scheduler: str | None
    wandb: str | None
    as_json: bool
    baselines: bool = False
    """Also run the rows of each scenario's reference table."""
    policies: Sequence[str] = ()
    slurm: Mapping[str, Any] = field(default_factory=dict)
    """From the flags, over the config file's."""

    def pairs(self, config: Path | None) -> list[Request]:
        file = ConfigFile.read(config)
        check_project(self.wandb)
        file.check_scenarios([*self.scenarios, *(entry.spec.name for entry in Registry().entries(Scenario))])
        if not self.baselines:
            return grid.pairs(self.base, self.strategies, self.scenarios, file, self.policies)
        if not self.scenarios:
            raise UsageError("--baselines runs the rows of a scenario's reference table. Name one with --scenario.")
        requests, registry = [], Registry(self.base.plugins)
        for scenario in self.scenarios:
            table = baselines.entries(scenario, registry)
            names = list(dict.fromkeys([*table, *(self.strategies or file.entries)]))
            requests += grid.pairs(
                self.base, names, [scenario], replace(file, entries=table | file.entries), self.policies
            )
        return requests

    def registry(self) -> Registry:
        with redirect_stdout(sys.stderr):  # whatever a plugin prints
            return Registry(self.base.plugins)

    def perform(self, requests: Sequence[Request], *, dry: bool = False) -> driver.Outcome:
        filed = ConfigFile.read(self.config if self.config and self.config.exists() else None).slurm
        slurm = {**(filed or {}), **self.slurm} if self.slurm or filed is not None else None
        with redirect_stdout(sys.stderr):  # whatever a plugin prints
            return driver.sweep(requests, self.seeds, driver.Machines(self.jobs, self.scheduler, slurm), dry=dry)


def _show_plan(outcome: driver.Outcome, *, as_json: bool) -> None:
    if as_json:
        show_json({"runs": outcome.to_json(), "leaderboards": []})
        return
    rows = [
        About.of(run.request).model_dump()
        | {"state": run.status, "folder": str(run.path) if run.folder else "", "remark": run.message}
        for run in outcome.runs
    ]
    status.show(rows)


def sweep(settings: Settings, assignments: Sequence[str] = (), *, dry: bool = False) -> int:
    requests = settings.pairs(settings.config)
    if assignments:
        points = grid.parse_grid(assignments)
        for key in (key for key in points[0] if key in settings.base.options):
            raise UsageError(f"{key} is in both --set and --grid. Leave it out of one.")
        requests = grid.over(points, requests, settings.registry())
    known = measures.load(settings.registry())  # before the runs, as a plugin may be edited meanwhile
    outcome = settings.perform(requests, dry=dry)
    if dry:
        _show_plan(outcome, as_json=settings.as_json)
        return 0
    records = outcome.records()
    everything = records + outcome.diverged()
    note_origins(everything, tuning_runs([settings.base.out.expanduser() / TUNING]))
    boards = rank(everything, order=Order(known))
    if settings.as_json:
        show_json({"runs": outcome.to_json(), "leaderboards": formats.as_data(boards)})
    else:
        formats.show(boards)
    outcome.summarise()
    if settings.wandb is not None and records:
        publish(settings.wandb, runs=records, boards=boards)
    return int(outcome.failed)


def tune(settings: Settings, assignments: Sequence[str], metric: str) -> int:
    registry = settings.registry()
    known = measures.load(registry, [] if metric == tuning.ACCURACY else [metric])
    path = settings.config or DEFAULT_CONFIG
    ConfigFile.read(path if path.exists() else None)  # a file that the winner could not be added to is refused now
    if len(settings.policies) > 1:
        raise UsageError("tune takes one --policy at a time.")
    pairs = settings.pairs(settings.config if path.exists() else None)
    candidates = tuning.candidates(pairs, grid.parse_grid(assignments))
    outcome = settings.perform([request for candidate in candidates for request in candidate.requests])
    outcome.summarise()
    measure = tuning.metric_for(metric, outcome, known)
    scored = list(zip(candidates, tuning.scores(candidates, outcome, measure), strict=True))
    winners = {}
    for entry in dict.fromkeys(candidate.entry for candidate in candidates):
        own = [(candidate, *score) for candidate, score in scored if candidate.entry == entry and score is not None]
        if own:
            best, value, record = (max if measure.higher_is_better else min)(own, key=lambda item: item[1])
            note = f"best of {len(own)} on the validation data of {', '.join(settings.scenarios)}: {value:.4f}"
            section = tuning.section(best, record)
            winners[tuning.write_section(path, f"{entry}-tuned", section, note)] = section
    rows = [(candidate, None if score is None else score[0]) for candidate, score in scored]
    if settings.as_json:
        tried = [{"strategy": c.entry, "options": c.point, "validation": value} for c, value in rows]
        show_json({"candidates": tried, "winners": winners, "config": str(path)})
    else:
        cells = [(candidate.entry, candidate.settings, number(value, 4)) for candidate, value in rows]
        show_table(("strategy", "options", metric), cells, title="On validation data", left=2)
    for label in winners:
        say(f"The winner is [entries.{label}] in {path}. Use it with: --config {path} --strategy {label}")
    if settings.wandb is not None:
        publish(settings.wandb, runs=outcome.records(), registry=registry)
    return int(outcome.failed)
