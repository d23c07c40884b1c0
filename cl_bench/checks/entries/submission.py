"""`submit`: gather a strategy's runs in a bundle."""

import re
import warnings
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from ...common.console import say
from ...common.errors import UsageError
from ...common.files import atomic_folder, read_file, write_text
from ...common.wording import listed, suggest
from ...io.labels import check_text
from ...plugin import provenance
from ...plugin.registry import Registry
from ...reporting.leaderboard import selection
from ...reporting.rerun_command import command
from ...storage import answer_sheets, bundle
from ...storage.collection import TUNING, collect, tuning_runs
from ...storage.record import DIVERGED_FILE, FILE, Record
from ...storage.record_reader import read_record
from . import rules
from .sources import fits, hashes_of


def submit(paths: Sequence[Path], strategy: str, plugins: Sequence[Path], output: Path) -> bundle.Manifest:
    """The bundle appears whole, or not at all."""
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UsageError(f"{output} is there already. Choose another --output, or remove it.")
    found = [record for record in collect(paths) if record.origin.entry is None]
    own = [read_record(record.path) for record in found if strategy in (record.strategy.name, record.name)]
    if not own:
        names = {record.strategy.name for record in found}
        raise UsageError(f"There is no run of {strategy!r} in {listed(map(str, paths))}.{suggest(strategy, names)}")
    with atomic_folder(output) as folder:
        sources = _copy_sources(plugins, folder)
        records = _entered(own, hashes_of(folder, sources), bool(plugins))
        commands = {_copy_run(record, folder): command(record, None, [s[0] for s in sources]) for record in records}
        outs = dict.fromkeys(out / TUNING for one in own for out in one.folder.resolve().parents[2:3])
        for trial in tuning_runs([*paths, *outs]):
            if trial.strategy.name == records[0].strategy.name and not rules.private_part(trial):
                _copy_record(read_record(trial.path), folder / bundle.TUNING / _place(trial))
        manifest = bundle.Manifest(
            format=1,
            strategy=records[0].strategy.name,
            plugins=sources,
            requirements=rules.requirements(records),
            commands=commands,
            files=bundle.hashes(folder),
        )
        write_text(folder / bundle.MANIFEST, manifest.model_dump_json(indent=1) + "\n")
    for pin in filter(_is_from_no_index, manifest.requirements):
        warnings.warn(
            f"{pin} was installed from a folder or a URL, and a reviewer will ask pip for it by that name. Publish it, "
            "or make the runs with --plugin FILE.",
            stacklevel=1,
        )
    return manifest


def _is_from_no_index(pin: str) -> bool:
    return any(one.read_text("direct_url.json") for one in metadata.distributions(name=pin.partition("==")[0]))


def _entered(runs: Sequence[Record], sources: set[str], has_files: bool) -> list[Record]:
    """The whole rows, of the strategy's latest code. What is left out is named."""
    runs = _unless_all(runs, {id(r): rules.private_part(r) for r in runs}, "Enter runs on a public scenario.")
    cause = "it was not made by the plugin files as they are now" if has_files else "it came from a plugin file"
    remedy = "Give each of its files, or run it again." if has_files else "Give that file with --plugin."
    runs = _unless_all(runs, {id(r): None if fits(r, sources) else cause for r in runs}, remedy)
    entered, problems, registry = [], [], Registry()
    for row in rules.rows(selection.latest(runs)):
        # Of a seed that was run twice, one that diverged counts, and otherwise the later one.
        row.sort(key=lambda record: (record.diverged is not None, record.path.stat().st_mtime_ns))
        by_seed = {record.seed: record for record in row}
        kept = [by_seed[seed] for seed in bundle.SEEDS if seed in by_seed] or row
        if problem := _problem(kept, registry):
            problems.append(problem)
        else:
            entered += kept
    if not entered:
        raise UsageError("\n".join(["None of these runs can be entered.", *problems]))
    for problem in problems:
        say(f"Left out: {problem}")
    return entered


def _unless_all(runs: Sequence[Record], causes: dict[int, str | None], remedy: str) -> list[Record]:
    """The runs that have no cause against them, of which there must be one."""
    kept = [record for record in runs if not causes[id(record)]]
    if not kept:
        raise UsageError(f"The run in {runs[0].folder} cannot be entered: {causes[id(runs[0])]}. {remedy}")
    for cause in dict.fromkeys(filter(None, causes.values())):
        say(f"Left out: a run cannot be entered if {cause}.")
    return kept


def _problem(row: list[Record], registry: Registry) -> str | None:
    for record in row:
        for fault in rules.faults(record, registry):
            return f"{record.folder}, as {fault}."
        if not (record.folder / answer_sheets.place(0)).exists():
            return f"{record.folder} has no answers. Run it again, with another --out."
    missing = rules.seed_fault(row)
    return missing and f"{missing}. `cl-bench sweep --seeds 3` makes them."


def _copy_sources(files: Sequence[Path], folder: Path) -> list[list[str]]:
    """For each plugin file, its place and those of the user's modules that it imports."""
    sources, home = [], Path.home()
    for plugin in (one for one in Registry(files).plugins if one.module and not one.distribution):
        assert plugin.module is not None
        own = provenance.files_of(plugin.module)
        places = provenance.own_sources(own[:1], ())
        sources.append([f"{bundle.PLUGINS}/{places.get(file, Path(file.name)).as_posix()}" for file in own])
        for file, place in zip(own, sources[-1], strict=True):
            source, copy = read_file(file), folder / check_text(place, file)
            if home.name and re.search(re.escape(bytes(home)) + rb"\b", source):
                raise UsageError(f"{file} holds the path of your home folder. Take it out, and run it again.")
            if copy.exists() and copy.read_bytes() != source:
                raise UsageError(f"Two of the plugins' files are both called {file.name}. Rename one.")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source)
    return sources


def _place(record: Record) -> str:
    return "/".join(
        re.sub(r"[^\w+-]", "-", part) for part in (record.scenario.name, f"seed{record.seed}-{record.config_hash}")
    )


def _copy_run(record: Record, folder: Path) -> str:
    place = f"{bundle.RUNS}/{_place(record)}"
    _copy_record(record, folder / place)
    for exam in range(len(record.scenario.experiences)):
        answer_sheets.save(folder / place, exam, answer_sheets.read(record.folder, exam))
    return place


def _copy_record(record: Record, folder: Path) -> None:
    """Without what a plugin or an error has put into it, which may be data or a path. Single numbers stay."""
    details = {key: value for key, value in record.details.items() if isinstance(value, int | float)}
    diverged = record.diverged and record.diverged.model_copy(update={"cause": "It diverged"})
    cleaned = record.model_copy(update={"details": details, "artifacts": [], "diverged": diverged})
    write_text(folder / (DIVERGED_FILE if diverged else FILE), cleaned.model_dump_json() + "\n")
