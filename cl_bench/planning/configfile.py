"""`--config FILE.toml`: options for every run, for one scenario, and for labelled entries."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..common.errors import UsageError
from ..common.wording import suggest
from .options import flatten, read_toml
from .plan import Request

ENTRIES, SCENARIOS, SLURM = "entries", "scenarios", "slurm"

ByScenario = dict[str, dict[str, object]]


@dataclass(frozen=True)
class FileEntry:
    strategy: str
    scorers: list[str] | None
    options: dict[str, object]
    policy: str | None = None
    by_scenario: ByScenario = field(default_factory=dict)


@dataclass(frozen=True)
class ConfigFile:
    shared: dict[str, object] = field(default_factory=dict)
    entries: dict[str, FileEntry] = field(default_factory=dict)
    by_scenario: ByScenario = field(default_factory=dict)
    slurm: dict[str, Any] | None = None

    @classmethod
    def read(cls, path: Path | None) -> "ConfigFile":
        if path is None:
            return cls()
        content = read_toml(path)
        entries = {label: _entry(label, table, path) for label, table in _tables(content, ENTRIES, path).items()}
        by_scenario, slurm = _by_scenario(content, path), content.pop(SLURM, None)
        if not isinstance(slurm, dict | None):
            raise UsageError(f"In {path}, {SLURM} must be a table: [{SLURM}].")
        return cls(flatten(content), entries, by_scenario, slurm)

    def check_scenarios(self, known: Collection[str]) -> None:
        for name in (*self.by_scenario, *(name for entry in self.entries.values() for name in entry.by_scenario)):
            if name not in known:
                raise UsageError(
                    f"The config file has options for {name!r}, which is no scenario.{suggest(name, known)}"
                )

    def scenarios_of(self, label: str) -> list[str]:
        """Those that the file has a table for, in this entry or for all entries."""
        own = self.entries[label].by_scenario if label in self.entries else {}
        return list(self.by_scenario | own)

    def apply(self, request: Request) -> Request:
        """Put the file's options under those of `request`. A strategy named by an entry's label becomes that entry."""
        entry = self.entries.get(request.strategy) if isinstance(request.strategy, str) else None
        scenario = getattr(request.scenario, "name", request.scenario)
        shared = {**self.shared, **self.by_scenario.get(str(scenario), {})}
        if entry is None:
            return replace(request, options={**shared, **request.options})
        return replace(
            request,
            strategy=entry.strategy,
            label=str(request.strategy),
            scorers=entry.scorers if request.scorers is None else request.scorers,
            policy=request.policy or entry.policy,
            options={**shared, **entry.options, **entry.by_scenario.get(str(scenario), {}), **request.options},
        )


def _tables(content: dict[str, Any], key: str, path: Path) -> dict[str, Any]:
    """Take the tables under `key` out of `content`."""
    tables = content.pop(key, {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise UsageError(f"In {path}, each of the {key} must be a table with a label, such as [{key}.my-label].")
    return tables


def _by_scenario(content: dict[str, Any], path: Path) -> ByScenario:
    return {name: flatten(table) for name, table in _tables(content, SCENARIOS, path).items()}


def _entry(label: str, table: Mapping[str, Any], path: Path) -> FileEntry:
    options = dict(table)
    name, scorers = options.pop("name", label), options.pop("scorers", None)
    if not isinstance(name, str) or isinstance(options.get("strategy"), str):
        raise UsageError(f'In the entry {label} of {path}, give the strategy as name = "...".')
    if scorers is not None and not (isinstance(scorers, list) and all(isinstance(item, str) for item in scorers)):
        raise UsageError(f'In the entry {label} of {path}, scorers must be a list of names, such as ["evt"].')
    policy = options.pop("policy", {})
    options["policy"] = {"name": policy} if isinstance(policy, str) else dict(policy)
    policy = options["policy"].pop("name", None)
    by_scenario = _by_scenario(options, path)
    return FileEntry(name, scorers, flatten(options), policy, by_scenario)
