"""The results that come with cl-bench, and how a user's runs stand among them."""

import json
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..catalogue import text
from . import leaderboard
from .leaderboard import Board, setting
from .record import FILE, Record, read_record

FOLDER = Path(__file__).resolve().parent.parent / "reference"
MARK = "†"


def shipped() -> list[Record]:
    return [read_record(file) for file in sorted(FOLDER.rglob(FILE))]


def unofficial(record: Record) -> list[str]:
    """The data sets of a record that were copies which the official files do not give again."""
    hashes = json.loads((FOLDER / "unofficial.json").read_text(encoding="utf-8"))
    return [data.name for data in record.scenario.datasets if data.hash in hashes.get(data.name, ())]


def other_data(record: Record, other: Record) -> list[str]:
    """The data sets that `record` read and `other` did not, or not with the same content."""
    theirs = {data.hash for data in other.scenario.datasets}
    return list(dict.fromkeys(data.name for data in record.scenario.datasets if data.hash not in theirs))


def listed(names: Iterable[str]) -> str:
    *most, last = dict.fromkeys(names)
    return f"{', '.join(most)} and {last}" if most else last


def _options(record: Record, other: Record) -> dict[str, object]:
    ours = setting(record)
    return {key: value for key, value in setting(other).items() if "." in key and ours.get(key) != value}


def why_apart(record: Record, reference: Sequence[Record]) -> str:
    """Why no reference run shares the table of `record`, and what would make one."""
    name = record.scenario.name
    candidates = [other for other in reference if other.scenario.name == name]
    if record.parent is not None:
        return "No reference: a run of `learn` has a stream of its own."
    if not candidates:
        return f"No reference: there is none for {name}, only for {listed(r.scenario.name for r in reference)}."
    nearest = min(candidates, key=lambda other: (other.preset != record.preset, len(_options(record, other))))
    whole = read_record(record.path)  # a table's records are read in brief, without their data sets
    options, data = _options(record, nearest), other_data(nearest, whole)
    if nearest.scenario.version != record.scenario.version:
        return f"No reference: it has version {nearest.scenario.version} of {name}, and this {record.scenario.version}."
    if options:
        flags = " ".join(f"--set {shlex.quote(f'{key}={text(value)}')}" for key, value in options.items())
        return f"Not comparable with the reference, whose options differ. Run with {flags}"
    copies = [one for one in data if one in unofficial(nearest)]
    remedy = f" Its {listed(copies)} cannot be rebuilt from the official files, so no option helps." if copies else ""
    return f"Not comparable with the reference, whose data differs{f' ({listed(data)})' if data else ''}.{remedy}"


def rank(records: Sequence[Record], scorer: str | None = None) -> list[Board]:
    """The tables of `records`, with the reference rows that belong in them. Without records, all of the reference."""
    reference = shipped()
    wanted = [(record.scenario.name, setting(record)) for record in {r.config_hash: r for r in records}.values()]
    alike = [other for other in reference if not records or (other.scenario.name, setting(other)) in wanted]
    boards = leaderboard.rank(records, scorer, alike)
    for board in boards:
        rows = [row for row in board.rows if row.reference]
        copies = unofficial(rows[0].example) if rows else []
        for row in rows if copies else ():
            row.name += f" {MARK}"
        if copies:
            board.notes.append(f"{MARK} On copies of {listed(copies)} that cannot be rebuilt from the official files.")
        if not rows:
            board.notes.append(why_apart(board.example, reference))
    return boards
