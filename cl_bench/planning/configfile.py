"""`--config FILE.toml`: options for every run, and labelled entries that each have their own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..common.errors import UsageError
from .options import flatten, read_toml
from .plan import Request

ENTRIES = "entries"


@dataclass(frozen=True)
class FileEntry:
    strategy: str
    scorers: list[str] | None
    options: dict[str, object]
    policy: str | None = None


@dataclass(frozen=True)
class ConfigFile:
    shared: dict[str, object] = field(default_factory=dict)
    entries: dict[str, FileEntry] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path | None) -> "ConfigFile":
        if path is None:
            return cls()
        content = read_toml(path)
        tables = content.pop(ENTRIES, {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise UsageError(f"In {path}, each entry must be a table with a label, such as [{ENTRIES}.my-label].")
        return cls(flatten(content), {label: _entry(label, table, path) for label, table in tables.items()})

    def apply(self, request: Request) -> Request:
        """Put the file's options under those of `request`. A strategy named by an entry's label becomes that entry."""
        entry = self.entries.get(request.strategy) if isinstance(request.strategy, str) else None
        if entry is None:
            return replace(request, options={**self.shared, **request.options})
        return replace(
            request,
            strategy=entry.strategy,
            label=str(request.strategy),
            scorers=entry.scorers if request.scorers is None else request.scorers,
            policy=request.policy or entry.policy,
            options={**self.shared, **entry.options, **request.options},
        )


def _entry(label: str, table: Mapping[str, Any], path: Path) -> FileEntry:
    options = dict(table)
    name, scorers = options.pop("name", label), options.pop("scorers", None)
    if not isinstance(name, str) or isinstance(options.get("strategy"), str):
        raise UsageError(f'In the entry {label} of {path}, give the strategy as name = "...".')
    if scorers is not None and not (isinstance(scorers, list) and all(isinstance(item, str) for item in scorers)):
        raise UsageError(f'In the entry {label} of {path}, scorers must be a list of names, such as ["evt"].')
    policy = options.pop("policy") if isinstance(options.get("policy"), str) else None
    return FileEntry(name, scorers, flatten(options), policy)
