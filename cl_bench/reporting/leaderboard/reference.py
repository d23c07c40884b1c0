"""The results that come with cl-bench, and how a user's runs stand among them."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from ...common.dataset_info import DatasetInfo
from ...common.wording import listed, text
from ...storage.record import FILE, Origin, Record
from ...storage.record_reader import read_record
from . import ranking
from .grouping_keys import setting, table_key
from .ranking import NO_LIMITS, Board, Limits

FOLDER = Path(__file__).resolve().parents[2] / "reference"
MARK = "†"


def shipped() -> list[Record]:
    trials = json.loads((FOLDER / "trials.json").read_text(encoding="utf-8"))
    records = [read_record(file) for file in sorted(FOLDER.rglob(FILE))]
    for record in records:
        record._origin = Origin(trials.get(record.folder.parent.relative_to(FOLDER).as_posix(), 0))
    return records


def unofficial(record: Record) -> list[str]:
    """The data sets of a record that were copies which the official files do not give again."""
    hashes = json.loads((FOLDER / "unofficial.json").read_text(encoding="utf-8"))
    return [data.name for data in record.scenario.datasets if data.hash in hashes.get(data.name, ())]


def _taught(record: Record) -> list[DatasetInfo]:
    return [data for data in record.scenario.datasets if data.taught]


def other_data(record: Record, other: Record) -> list[str]:
    """The data sets that `record` was taught and `other` was not, or not with the same content."""
    theirs = {data.hash for data in other.scenario.datasets}
    return list(dict.fromkeys(data.name for data in _taught(record) if data.hash not in theirs))


def _options(record: Record, other: Record) -> dict[str, object]:
    """The options of `other` that may keep `record` out of its table."""
    ours, unknowns = setting(record), [source.name for source in other.scenario.unknowns if not source.near]
    kinds = ("train.",) if record.scenario.fingerprint == other.scenario.fingerprint else ("train.", "scenario.")
    return {
        key: value
        for key, value in setting(other).items()
        if key.startswith(kinds) and ours.get(key, value) != value and not (unknowns and value == unknowns)
    }


def _outline(record: Record) -> object:
    """Equal for a scenario and its twin, at any size."""
    return [data.name for data in _taught(record)], [e.labels for e in record.scenario.experiences]


def why_apart(record: Record, reference: Sequence[Record]) -> str:
    """Why no reference run shares the table of `record`, and what would make one."""
    name = record.scenario.name
    if record.parent is not None:
        return "No reference: a run that goes on from another has a stream of its own."
    record = read_record(record.path)  # a table's records are read in brief, without their data sets
    candidates = [other for other in reference if other.scenario.name == name or _outline(other) == _outline(record)]
    if not candidates:
        return f"No reference: there is none for {name}, only for {listed(r.scenario.name for r in reference)}."

    def distance(other: Record) -> tuple[object, ...]:
        unlike = [getattr(other, key) != getattr(record, key) for key in ("protocol", "preset")]
        return *unlike, other.scenario.name != name, len(_options(record, other))

    nearest = min(candidates, key=distance)
    command = f"cl-bench sweep --scenario {nearest.scenario.name} --baselines"
    instead = f"To make its baselines on your own data, run `{command}`."
    if nearest.protocol != record.protocol:
        return f"No reference: it has protocol {nearest.protocol}, and this run {record.protocol}. {instead}"
    if nearest.scenario.version != record.scenario.version:
        theirs, ours = nearest.scenario.version, record.scenario.version
        return f"No reference: it has version {theirs} of {name}, and this run {ours}. {instead}"
    if options := _options(record, nearest):
        flags = " ".join(f"--set {shlex.quote(f'{key}={text(value)}')}" for key, value in options.items())
        return (
            f"Not comparable with the reference, whose options differ. `{command}` with your own flags makes its "
            f"baselines for this table. Or join its table. Run with {flags}"
        )
    data = other_data(nearest, record)
    copies = [one for one in data if one in unofficial(nearest)]
    remedy = f" Its {listed(copies)} cannot be rebuilt from the official files, so no option helps." if copies else ""
    names = f" ({listed(data)})" if data else ""
    return f"Not comparable with the reference, whose data differs{names}.{remedy} {instead}"


def rank(
    records: Sequence[Record],
    scorer: str | None = None,
    limits: Limits = NO_LIMITS,
    order: ranking.Order = ranking.USUAL_ORDER,
    *,
    whole: bool = False,
) -> list[Board]:
    """The tables of `records`, with the reference rows that belong in them. `whole` adds all the other tables."""
    reference = shipped()
    wanted = set(map(table_key, records))
    boards = ranking.rank(
        records, scorer, [one for one in reference if whole or not records or table_key(one) in wanted], limits, order
    )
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
