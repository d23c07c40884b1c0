"""`verify`: hold a bundle against itself and the data and, if asked, against a rerun."""

from collections.abc import Iterator
from importlib import metadata
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from ...common.console import plain, quiet, say
from ...common.errors import UsageError
from ...plugin.registry import Registry
from ...plugin.specs import PRIVILEGES, Scenario, Strategy
from ...reporting.rerun_command import command
from ...storage import bundle as bundles
from ...storage.bundle import MANIFEST, Manifest, Verdict
from ...storage.record import DIVERGED_FILE, FILE, Record
from ...storage.record_reader import read_record
from . import rules
from .copies import copy_fault
from .sources import fits, hashes_of


def verify(bundle: Path, *, rerun: bool = False, data_dir: Path | None = None, device: str = "auto") -> Verdict:
    """The verdict is written beside the bundle. What is only missing on this machine is an error, and no verdict."""
    if not (bundle / MANIFEST).is_file() or (bundle / MANIFEST).is_symlink():
        raise UsageError(f"{bundle} is no bundle: it has no {MANIFEST}. Give the folder that submit wrote.")
    files = bundles.hashes(bundle)
    verdict, earlier = Verdict(bundle=bundles.hash_of(files), status="reported"), bundles.latest_verdict(bundle)
    # What a rerun has found, a check alone can neither undo nor better.
    settled = earlier if earlier and earlier.rerun and not rerun else None
    if settled and settled.problems and (settled.bundle == verdict.bundle or set(settled.refuted) & {*files.values()}):
        return settled
    settled = settled if settled and settled.bundle == verdict.bundle else None
    try:
        manifest = bundles.read_manifest(bundle)
    except ValidationError as error:
        verdict.problems.append(f"{MANIFEST} is damaged: {error.errors()[0]['msg']}.")
    else:
        records: list[Record] = []
        verdict.problems += _contents(manifest, files) or _read(bundle, manifest, files, records)
        verdict.problems += [] if verdict.problems else _check(bundle, manifest, records, data_dir)
        if not (verdict.problems or rerun or settled):
            verdict.problems += [f"{fault}." for fault in map(copy_fault, rules.rows(records)) if fault]
        if not verdict.problems:
            verdict = settled or verdict.model_copy(update={"status": "checked"})
            if rerun:
                _rerun(verdict, bundle, manifest, records, data_dir, device)
    bundles.write_verdict(bundle, verdict)
    return verdict


def _contents(manifest: Manifest, files: dict[str, str]) -> list[str]:
    """Once this has passed, every place that the manifest names is a plain file within the bundle."""
    problems = []
    for place in sorted((files.keys() | manifest.files.keys()) - {MANIFEST}):
        if files.get(place) == bundles.NO_PLAIN_FILE:
            problems.append(f"{place} is a link, or no plain file.")
        elif files.get(place) != manifest.files.get(place):
            state = "is missing" if place not in files else "has changed" if place in manifest.files else "was added"
            problems.append(f"{place} {state} since the bundle was made.")
    named = [place for places in manifest.plugins for place in places or [""]]
    named += [f"{place}/{FILE}" for place in manifest.commands]
    present = manifest.files.keys() - {MANIFEST}
    problems += [f"{MANIFEST} names {place}, which is not there." for place in named if place not in present]
    problems += [f"{pin} is no pinned requirement." for pin in manifest.requirements if not rules.is_pin(pin)]
    return problems or ([] if manifest.commands else ["It has no run."])


def _read(bundle: Path, manifest: Manifest, files: dict[str, str], records: list[Record]) -> list[str]:
    """Fill `records` with the entry's runs. Any other record must be a tuning trial."""
    problems = []
    for place in (place for place in map(PurePosixPath, files) if place.name in (FILE, DIVERGED_FILE)):
        try:
            record = read_record(bundle / place)
        except UsageError as error:
            problems.append(plain(str(error).replace(str(bundle / place), str(place))))
            continue
        if record.strategy.name != manifest.strategy:
            problems.append(f"{place} is of {record.strategy.name}, and the bundle of {manifest.strategy}.")
        elif place.name == FILE and place.parts[0] == bundles.RUNS and str(place.parent) in manifest.commands:
            records.append(record)
        elif record.examined_on == "test" or str(place.parent) in manifest.commands:
            problems.append(f"{place} is neither one of the entry's runs nor a tuning trial on validation data.")
    return problems


def _check(bundle: Path, manifest: Manifest, records: list[Record], data_dir: Path | None) -> list[str]:
    registry, hashes = Registry(), hashes_of(bundle, manifest.plugins)
    places = [record.folder.relative_to(bundle).as_posix() for record in records]

    def faults(record: Record, place: str) -> Iterator[str]:
        yield from rules.faults(record, registry)
        if not fits(record, hashes):
            yield "it was not made by the plugin files that the bundle has"
        if manifest.commands[place] != command(record, None, [places[0] for places in manifest.plugins]):
            yield "its command is not the one that repeats it"
        if record.strategy.provider.distribution and registry.has(Strategy, record.strategy.name):
            needs = registry.get(Strategy, record.strategy.name).spec.needs
            for privilege in (one for one in PRIVILEGES if one in needs and one not in record.strategy.privileges):
                yield f"it does not say that it was given {privilege.replace('_', ' ')}"

    found = [(place, next(faults(record, place), None)) for record, place in zip(records, places, strict=True)]
    problems = [f"{place}: {fault}." for place, fault in found if fault]
    problems += [f"{fault}." for fault in map(rules.seed_fault, rules.rows(records)) if fault]
    if manifest.requirements != rules.requirements(records):
        problems.append("Its requirements are not the packages that its runs came from.")
    if problems:
        return problems
    from .regrading import regrade

    if not all(registry.has(Scenario, record.scenario.name) for record in records):
        _require(manifest)
    with quiet():
        found = [(place, regrade(record, registry, data_dir)) for record, place in zip(records, places, strict=True)]
    return [f"{place}: {fault.rstrip('.')}." for place, fault in found if fault]


def _require(manifest: Manifest) -> None:
    for name, _, version in (pin.partition("==") for pin in manifest.requirements):
        if version not in [one.version for one in metadata.distributions(name=name)]:
            raise UsageError(f"The bundle needs {name}=={version}. Read its code, install it, and try again.")


def _rerun(
    verdict: Verdict, bundle: Path, manifest: Manifest, records: list[Record], data_dir: Path | None, device: str
) -> None:
    from ...training.devices import choose_device
    from .rerun import rerun

    _require(manifest)
    choose_device(device)  # whose absence is no fault of the bundle's
    verdict.rerun = True
    for number, record in enumerate(records, 1):
        place = record.folder.relative_to(bundle).as_posix()
        say(f"Running {place} again ({number} of {len(records)}).")
        difference, excused = rerun(record, bundle, manifest, data_dir, device)
        if difference:
            (verdict.remarks if excused else verdict.problems).append(f"{place}: {difference}.")
        if difference and not excused:
            verdict.refuted.append(bundles.hashes(record.folder)[FILE])
    verdict.status = "reported" if verdict.problems else "checked" if verdict.remarks else "reproduced"
