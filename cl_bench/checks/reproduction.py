"""`reproduce`: run a record's settings again, and compare."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..common.console import console, plain, say, show_json, show_table
from ..common.errors import UsageError
from ..common.wording import listed, suggest
from ..evaluation.metrics import stream_metrics
from ..planning.plan import Request, resolve
from ..plugin.specs import Scenario
from ..reporting.leaderboard import reference
from ..reporting.rerun_command import options_to_repeat, settable_options
from ..storage.record import FILE, PROTOCOL, Record, ScenarioInfo
from ..storage.record_reader import read_record
from ..training import execution, matmul
from ..training.job import prepare
from ..training.launch import load_registry

FOLDER = "reproduced"
OPEN_SET = 2  # times the tolerance: a scorer's figures vary more from seed to seed
ERRORS = 2  # times the tolerance, as a share of the recorded value


class Comparison(NamedTuple):
    figure: str
    recorded: float
    now: float | None
    tolerance: float

    @property
    def agrees(self) -> bool:
        return self.now is not None and abs(self.now - self.recorded) <= self.tolerance


def find(name: str) -> Record:
    """A record by its file or run folder or, for one that comes with cl-bench, as SCENARIO/LABEL[/seedN]."""
    path = Path(name).expanduser()
    if path.exists():
        return read_record(path)
    shipped = {file.parent.relative_to(reference.FOLDER).as_posix(): file for file in reference.FOLDER.rglob(FILE)}
    file = shipped.get(path.as_posix()) or shipped.get(f"{path.as_posix()}/seed0")
    if file is None:
        hint = suggest(name, (key.removesuffix("/seed0") for key in shipped))
        raise UsageError(f"{name} is no record, no run folder, and no reference run (SCENARIO/LABEL).{hint}")
    return read_record(file)


def request_for(record: Record, **machine: Any) -> Request:
    return Request(
        policy=record.policy.name if record.policy else None,
        strategy=record.strategy.name,
        scenario=record.scenario.name,
        seed=record.seed,
        preset=record.preset,
        scorers=list(record.open_set),
        options=settable_options(record),
        label=record.label,
        probe_every=record.probe_every,
        risk=record.diagnostics.get("risk", {}).get("experience"),
        tuning=record.examined_on != "test",
        **machine,
    )


def compare(record: Record, again: Record, tolerance: float) -> Iterator[Comparison]:
    metrics = record.metrics
    if record.protocol != PROTOCOL and record.accuracy_matrix:  # whose metrics may be defined in another way
        metrics = stream_metrics(record.accuracy_matrix, [len(e.labels) for e in record.scenario.experiences])
    for name, value in metrics:
        if isinstance(value, float):
            allowed = ERRORS * tolerance * abs(value) if name in ("mse", "psnr") else tolerance
            yield Comparison(name.replace("_", " "), value, getattr(again.metrics, name, None), allowed)
    for name, result in record.open_set.items():
        for kind, old, new in (("far", result, again.open_set[name]), ("near", result.near, again.open_set[name].near)):
            if old.auroc is not None:
                allowed = max(OPEN_SET * tolerance, (1 - old.auroc) / 2)  # a scorer that fails does so erratically
                yield Comparison(f"{name}: {kind} AUROC", old.auroc, new.auroc, allowed)


def _other_data(record: Record, scenario: ScenarioInfo) -> list[str]:
    """The names of the data that `scenario` has otherwise than the record."""
    names = reference.other_data(record, record.model_copy(update={"scenario": scenario}))
    if record.protocol != PROTOCOL:  # whose fingerprints were made in another way
        return names
    taught = [] if scenario.fingerprint == record.scenario.fingerprint else names or ["the stream"]
    return taught + [source.name for source in record.scenario.unknowns if source not in scenario.unknowns]


def _differences(record: Record, again: Record) -> list[str]:
    """What may explain figures that are not the very same."""
    old, new = record.environment, again.environment
    code = [
        (one.strategy.provider.package or one.strategy.provider.code, one.environment.harness)
        for one in (record, again)
    ]
    changed = {
        "protocol": record.protocol != again.protocol,
        "data": bool(_other_data(record, again.scenario)),
        "code": code[0] != code[1],
        "device": old.device != new.device,
        "processor": old.processor != new.processor,
        "threads": old.threads != new.threads,
        "matmul": old.matmul not in (None, new.matmul),
    }
    changed |= {name: new.versions.get(name) != version for name, version in old.versions.items()}
    return [name for name, differs in changed.items() if differs]


def run_again(record: Record, request: Request) -> Record:
    if record.parent is not None:
        raise UsageError(
            f"This run went on from {record.parent}. Reproduce that one, then repeat the command that followed."
        )
    registry = load_registry(request.plugins)
    if registry.get(Scenario, request.scenario).spec.takes_data and not request.data:
        wanted = listed(data.name for data in record.scenario.datasets)
        raise UsageError(f"A record does not say where its own data is. Give {wanted} with --data.")
    request = replace(request, options=options_to_repeat(record, registry) | dict(request.options))
    threads = min(record.environment.threads, os.cpu_count() or 1) if request.threads is None else request.threads
    job = prepare(resolve(replace(request, out=request.out / FOLDER, threads=threads), registry))
    if job.folder.resolve() == record.folder.resolve():  # a run never vouches for itself
        job = replace(job, request=replace(job.request, out=job.request.out / FOLDER))
    if names := _other_data(record, job.scenario):
        copies = " The record's cannot be rebuilt from the official files." if reference.unofficial(record) else ""
        warnings.warn(f"The data here differs from the record's: {listed(names)}.{copies}", stacklevel=1)
    with matmul.preferring(record.environment.matmul):
        return execution.execute(job)


def show(record: Record, again: Record, tolerance: float, *, as_json: bool) -> bool:
    """Print the comparison, and return whether all of it is within the tolerance."""
    rows, differences = list(compare(record, again, tolerance)), _differences(record, again)
    agrees, exact = all(row.agrees for row in rows), all(row.now == row.recorded for row in rows)
    verdict = "Reproduced exactly." if exact else "Reproduced, within the tolerance." if agrees else "Not reproduced."
    verdict += f" Not as in the record: {listed(differences)}." if differences else ""
    if as_json:
        figures = [row._asdict() | {"agrees": row.agrees} for row in rows]
        outcome = {"reproduced": agrees, "exact": exact, "differences": differences, "figures": figures}
        show_json(outcome | {"record": str(again.path)})
        say(verdict)
        return agrees
    cells = [
        [row.figure, *("-" if value is None else f"{value:z.4f}" for value in row[1:]), "yes" if row.agrees else "NO"]
        for row in rows
    ]
    show_table(("", "recorded", "now", "tolerance", "agrees"), cells, left=1)
    console().print(plain(verdict))
    console().print(plain(f"Record: {again.path}"), soft_wrap=True)
    return agrees
