"""What an entry must keep to. `submit` and `verify` go by the same rules."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from ...common.wording import listed, text
from ...encoders.frozen import is_file
from ...plugin.config import Train
from ...plugin.provenance import DISTRIBUTION
from ...plugin.registry import Registry
from ...plugin.specs import Strategy
from ...reporting.leaderboard.consistency import contradiction
from ...reporting.leaderboard.grouping_keys import row_key, table_key
from ...reporting.rerun_command import options_of, plugins_of
from ...storage.bundle import SEEDS
from ...storage.record import PROTOCOL, Record

FIRST_FORMAT = 3  # earlier runs kept no answers
_PATH = re.compile(r"(^|[\s=,\"']|^[\w-]+:)(~?/[^/\s]|\.\.?[/\\]|[A-Za-z]:[/\\](?!/)|\\\\)")
_PIN = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.!+-]+", re.ASCII)


def private_part(record: Record) -> str | None:
    """What others may not see of a run, or could not have."""
    if record.scenario.own_data or record.parent is not None or record.changes.latest:
        return "it was made on its author's own data"
    for key, value in (options_of(record) | {"its label": record.label}).items():
        if _PATH.search(text(value)) or is_file(text(value)):
            return f"{key} is a path on its author's machine"
    return None


def _borrowed_name(record: Record, registry: Registry) -> str | None:
    """The built-in that a row is named after, although it is no run of it."""

    def words(name: str) -> str:
        return "".join(f"{word} " for word in re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))

    own = record.strategy.name
    built_in = [entry.spec.name for entry in registry.entries(Strategy) if entry.plugin.distribution == DISTRIBUTION]
    if own in built_in and record.strategy.provider.distribution != DISTRIBUTION:
        return own
    meant = max((name for name in (own, *built_in) if words(record.name).startswith(words(name))), key=len, default=own)
    return None if meant == own else meant


def faults(record: Record, registry: Registry) -> Iterator[str]:
    """Why a run cannot be part of an entry, as far as its record tells."""
    if cause := private_part(record):
        yield cause
    elif record.format < FIRST_FORMAT or record.protocol != PROTOCOL:
        needed = f"at least {FIRST_FORMAT} and {PROTOCOL}"
        yield f"its format and protocol are {record.format} and {record.protocol}, not {needed}"
    elif record.examined_on != "test":
        yield "it was examined on validation data"
    elif name := _borrowed_name(record, registry):
        yield f"it is called {record.name}, and is no run of the built-in {name}"
    elif record.diverged:
        yield "it diverged"
    elif record.accuracy_matrix is None:
        yield "its scenario has no labels, so there are no answers to check"
    elif not record.scenario.provider.distribution:
        yield "its scenario comes from a plugin file, which would have to be run to get the data"
    elif cause := _budget_fault(record):
        yield cause
    else:
        yield from record.overspent
        yield from filter(None, [contradiction(record)])


def _budget_fault(record: Record) -> str | None:
    try:
        Train.model_validate(record.train, strict=True)
    except ValueError:
        return "its train. values are not valid"
    if not {"epochs", "memory", "backbone"} <= record.train.keys() or record.cost.passes is None:
        return "it does not say what its budget was, or what it spent"
    if record.cost.scorer_samples > (record.cost.stored_samples or 0):
        return "its scorers stored more samples than the whole run"
    return None


def rows(records: Iterable[Record]) -> list[list[Record]]:
    """The runs that differ only in their seed."""
    found: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        found.setdefault((table_key(record), row_key(record)), []).append(record)
    return [sorted(row, key=lambda record: record.seed) for row in found.values()]


def seed_fault(row: list[Record]) -> str | None:
    seeds = [record.seed for record in row]
    if seeds == list(SEEDS):
        return None
    return (
        f"{row[0].name} on {row[0].scenario.name} has the seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}, "
        f"and an entry has {listed(map(str, SEEDS))}"
    )


def requirements(records: Iterable[Record]) -> list[str]:
    """The other packages that the runs came from, each at its version."""
    pins = set()
    for record in records:
        for provider in (part.provider for part in (*plugins_of(record), *record.scenario.datasets)):
            if provider and provider.distribution:  # which, for a combination, may be several
                pairs = zip(provider.distribution.split(" and "), str(provider.version).split(" and "), strict=False)
                pins |= {f"{name}=={version}" for name, version in pairs if name != DISTRIBUTION}
    return sorted(pins)


def is_pin(requirement: str) -> bool:
    return bool(_PIN.fullmatch(requirement))
