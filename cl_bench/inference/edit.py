"""`edit`: renaming, merging and retiring classes. The model stays as it is, and its answers are read anew."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..common.console import say
from ..common.errors import UsageError
from ..common.wording import listed, some, suggest
from ..io.labels import check_spelling, check_text, class_name
from ..storage.record import Record
from .classes import labels_by_name
from .derived import save_derived, without_retired
from .model import TrainedModel


def _check(known: Sequence[str], rename: Mapping[str, str], retire: Sequence[str]) -> None:
    if not rename and not retire:
        raise UsageError("edit needs --rename OLD=NEW or --retire NAME.")
    for name in (name for name in (*rename, *retire) if name not in known):
        raise UsageError(f"The model has no class {name!r}.{suggest(name, known) or f' It has {some(known)}.'}")
    if "" in rename.values():
        raise UsageError("A class needs a name. Write --rename OLD=NEW.")
    if both := [name for name in retire if name in rename]:
        raise UsageError(f"{both[0]!r} cannot be both renamed and retired. Do one of the two.")
    check_spelling([check_text(new, repr(new)) for new in rename.values()], (n for n in known if n not in rename))


def edited(model: TrainedModel, rename: Mapping[str, str], retire: Sequence[str], out: Path) -> Record:
    """All the names are those from before the edit, so two classes can swap theirs."""
    record, old = model.record, model.record.scenario.classes
    rename = {class_name(str(name)): class_name(str(new)) for name, new in rename.items()}
    retire = [class_name(str(name)) for name in retire]
    _check(list(dict.fromkeys(old[label] for label in model.taught)), rename, retire)
    classes = [rename.get(name, name) for name in old]
    retired = [
        i for i, name in enumerate(old) if name in retire or (i in record.changes.retired and name not in rename)
    ]
    shown = {classes[label] for label in model.taught if label not in retired}
    if not shown:
        raise UsageError("That would retire every class. Leave at least one.")
    if clash := [classes[label] for label in retired if classes[label] in shown]:
        name = shlex.quote(f"{clash[0]}={clash[0]}")
        raise UsageError(
            f"{clash[0]!r} is a retired class. Choose another name, or bring it back with --rename {name}."
        )
    labels = labels_by_name(record)
    for label, name in enumerate(classes):
        if name not in labels or classes[labels[name]] != name:
            labels[name] = label
    words = [word for pair in rename.items() for word in ("--rename", "=".join(pair))]
    words += [word for name in retire for word in ("--retire", name)]
    changes = record.changes.model_copy(
        update={"latest": f"edit {shlex.join(words)}", "labels": labels, "retired": retired}
    )
    scenario = record.scenario.model_copy(update={"classes": classes})
    _tell(old, classes, retire)
    new = record.model_copy(update={"scenario": scenario, "changes": changes})
    keeps = bool(scenario.config.get("keep_validation"))
    calibration = model.calibration_to_go_on()
    calibration = calibration if retired == record.changes.retired else without_retired(calibration, new)
    return save_derived(model, new, model.saved.content, calibration, out, with_samples=keeps)


def _tell(old: Sequence[str], classes: Sequence[str], retire: Sequence[str]) -> None:
    sources: dict[str, set[str]] = {}
    for before, now in zip(old, classes, strict=True):
        sources.setdefault(now, set()).add(before)
    for now, names in sources.items():
        if names != {now}:
            say(f"{listed(sorted(names))} {'are merged into' if len(names) > 1 else 'is now called'} {now}.")
    if retire:
        say(f"The samples of {listed(retire)} are now unknown. The model still holds what it learned of them.")
