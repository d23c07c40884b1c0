"""Which rows a leaderboard shows, and under which names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...common.errors import UsageError
from ...common.wording import suggest
from ...storage.record import Record
from .ranking import Board, Row


def parse_rows(values: Sequence[str]) -> list[str]:
    """Commas part the names, except those within a name's brackets."""
    names = (name.strip() for value in values for name in re.split(r",(?![^(]*\))", value))
    return list(dict.fromkeys(filter(None, names)))


def parse_renames(values: Sequence[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for value in values:
        match = re.fullmatch(r"((?:[^=(]|\([^)]*\))+)=(.*\S.*)", value, re.DOTALL)
        if match is None:
            raise UsageError(f"--rename takes OLD=NEW, as in replay=ER, not {value!r}.")
        old, new = match[1].strip(), match[2].strip()
        if renames.setdefault(old, new) != new:
            raise UsageError(f"--rename names {old} twice, with {renames[old]} and with {new}. Give it once.")
    return renames


def parse_limits(values: Mapping[str, str | None]) -> dict[str, float]:
    limits = {}
    for key, value in ((key, value) for key, value in values.items() if value is not None):
        match = re.fullmatch(r"([0-9]*\.?[0-9]+(?:e\+?[0-9]{1,2})?) ?([kmgtp]?)(?:b|flops?)?", value.strip().lower())
        if match is None:
            raise UsageError(f"A limit is a number, as in 5000000, 5e6, 5MB or 2TFLOPs, not {value!r}.")
        limits[key] = float(match[1]) * 1000 ** " kmgtp".index(match[2] or " ")
    return limits


def latest(records: Sequence[Record]) -> list[Record]:
    """Of each strategy, the runs of its highest version and, within that, of the code that ran last."""

    def release(record: Record) -> tuple[int, str]:
        return record.strategy.version, record.strategy.provider.code

    newest = sorted(records, key=lambda record: (record.strategy.version, record.path.stat().st_mtime_ns))
    wanted = {record.strategy.name: release(record) for record in newest}
    return [record for record in records if release(record) == wanted[record.strategy.name]]


def _aliases(row: Row) -> tuple[str, ...]:
    return row.name, row.label, row.example.name, row.example.strategy.name


def choose(boards: Sequence[Board], names: Sequence[str], renames: Mapping[str, str]) -> list[Board]:
    """The rows with these names or of these strategies, in that order. Each keeps its rank in the whole table."""
    known = {alias for board in boards for row in board.rows for alias in _aliases(row)}
    for name in (name for name in (*names, *renames) if name not in known):
        raise UsageError(f"No row is called {name!r}.{suggest(name, known)}")

    def renamed(row: Row) -> Row:
        old = next((alias for alias in _aliases(row) if alias in renames), None)
        if old is None:
            return row
        label = renames[old] if old == row.name else row.label.replace(old, renames[old], 1)
        return replace(row, name=row.name.replace(old, renames[old], 1), label=label)

    chosen = []
    for board in boards:
        rows = {id(row): row for name in names for row in board.rows if name in _aliases(row)}
        chosen.append(replace(board, rows=[renamed(row) for row in (rows.values() if names else board.rows)]))
    return [board for board in chosen if board.rows]
