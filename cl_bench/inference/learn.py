"""`learn`: a new run that starts from a finished one, and has one more experience."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..common.console import say
from ..common.dataset_info import DatasetInfo
from ..common.errors import UsageError
from ..common.hashing import digest
from ..common.wording import listed, some
from ..data.arrays import ArrayData, Samples
from ..data.preprocessing import Preprocessing
from ..data.sources import Sources
from ..data.streams import Experience, Stream
from ..encoders.frozen import encoding_on
from ..io import limits
from ..io.dataset import RawDataset
from ..io.labels import check_spelling
from ..planning.plan import Request
from ..plugin.config import Train
from ..plugin.registry import Registry
from ..protocols.base import describe_experiences
from ..storage.checkpoint import VALIDATION
from ..storage.record import ClassChange, PluginInfo, Record
from ..training.job import Job, describe, describe_strategy
from . import thresholds
from .classes import labels_by_name, merged_labels
from .saved import SavedRun

FALL = 0.1  # of a class's accuracy, beyond which there is a warning


def times_learned(record: Record, content: str) -> int:
    """How often the model has learned a file, less how often it has forgotten it."""
    return sum(one.content == content for one in record.scenario.datasets) - record.changes.forgotten.count(content)


def _new_ones(record: Record, found: Sequence[RawDataset]) -> list[RawDataset]:
    new: dict[str, RawDataset] = {}
    for dataset in found:
        if times_learned(record, dataset.content) > 0 or new.setdefault(dataset.content, dataset) is not dataset:
            _say_known(dataset.name)
    return list(new.values())


def _say_known(name: str) -> None:
    warnings.warn(f"The model has already learned the samples of {name}, so they are left out.", stacklevel=1)


def continuation(
    saved: SavedRun, request: Request, registry: Registry, *, keep_validation: bool | None = None, again: bool = False
) -> Job | None:
    """The job of teaching `request.data` to `saved`. The old data is not read, and need not exist any more.

    Data that it has learned before is left out, unless `again`. If that is all of it, there is no job.
    """
    record, context = saved.record, saved.context
    if "past_data" in record.strategy.privileges:
        raise UsageError(f"{record.strategy.name} trains on all past data, which learn does not have. Use run instead.")
    sources, preprocessing = Sources(request.data_dir, request.data, registry), saved.preprocessing
    with registry.active(), encoding_on(lambda: context.device, threads=request.threads):
        found = [sources.look_at(argument, preprocessing) for argument in request.data]
        found = found if again else _new_ones(record, found)
        if saved.strategy.spec.takes_new_features:
            preprocessing = preprocessing.transform.with_new_values(preprocessing, found)
        datasets = sources.convert(found, preprocessing.unscaled(), list(labels_by_name(record)))
    notes = {note.content: note for note in sources.used}
    new: list[tuple[DatasetInfo, ArrayData]] = []
    for dataset, (name, data) in zip(found, datasets, strict=True):
        note = notes[dataset.content]
        if again or not _was_learned_by_a_release(record, note, data):
            new.append((note.model_copy(update={"experience": len(record.scenario.experiences) + len(new)}), data))
        else:
            _say_known(name)
    if not new:
        return None
    keep = bool(record.scenario.config.get("keep_validation")) if keep_validation is None else keep_validation
    stream = replace(_stream(saved, new, preprocessing), keep_validation=keep)
    fingerprint = stream.fingerprint([note.hash for note, _ in new])
    scenario = record.scenario.model_copy(
        update={
            "config": record.scenario.config | ({} if keep_validation is None else {"keep_validation": keep}),
            "fingerprint": digest([record.scenario.fingerprint.encode(), fingerprint.encode()]),
            "classes": list(stream.classes),
            "experiences": record.scenario.experiences + describe_experiences(stream)[-len(new) :],
            "datasets": [*(_as_read(note, saved) for note in record.scenario.datasets), *(note for note, _ in new)],
            "unknowns": [],
            "online": context.online,
        }
    )
    return Job(
        request=replace(request, seed=record.seed, preset=record.preset, label=record.label),
        registry=registry,
        method=saved.strategy,
        scorers=saved.scorers,
        train=Train.model_validate(record.train),
        labelled=True,
        stream=stream,
        strategy=describe_strategy(saved.strategy),
        scenario=scenario,
        scorer_infos=[PluginInfo(**describe(part)) for part in saved.scorers],
        backbone=record.backbone,
        parent=saved.name,
        start=saved.content,
        changes=record.changes.model_copy(update={"latest": None}),
        files=thresholds.carried_on(saved.folder),
    )


def _was_learned_by_a_release(record: Record, note: DatasetInfo, data: ArrayData) -> bool:
    """Its records have only a hash of the samples in their order, with their labels as numbers."""
    hashes = {one.hash for one in record.scenario.datasets if one.taught and one.content is None}
    return note.hash in hashes and set(data.classes) <= set(labels_by_name(record))


def _as_read(note: DatasetInfo, saved: SavedRun) -> DatasetInfo:
    """With the features that the model had when it learned that data, for `forget`."""
    scale = saved.preprocessing.scale
    if note.width is not None or note.content is None or scale is None:
        return note
    return note.model_copy(update={"width": len(scale), "unscaled": [i for i, one in enumerate(scale) if not one]})


def _stream(saved: SavedRun, new: Sequence[tuple[DatasetInfo, ArrayData]], preprocessing: Preprocessing) -> Stream:
    record, context, first = saved.record, saved.context, new[0][1]
    classes, label_of = list(record.scenario.classes), labels_by_name(record)
    experiences = [
        _experience(note.name, _relabelled(data, classes, label_of, record), context.online) for note, data in new
    ]
    if len(classes) > limits.MAX_CLASSES:
        raise UsageError(f"That would make {len(classes):,} classes; the limit is {limits.MAX_CLASSES:,}.")
    spare = context.labels - len(classes)
    stream = Stream(experiences, classes, medium=first.medium, spare_labels=max(0, spare), online=context.online)
    stream = stream if spare >= 0 else stream.with_spare_labels()
    scaled, past = preprocessing.scale is not None, _past(saved, first.shape)
    stream = stream.prepared_by(preprocessing) if scaled else replace(stream, preprocessing=preprocessing)
    refits = record.scenario.own_data and record.scenario.config.get("refit", True)
    return replace(
        stream,
        experiences=[*past, *stream.experiences],
        first_varied=[len(past) + index if index else 0 for index in stream.first_varied],
        even_rejects=record.scenario.own_data,
        refit=[False] * len(past) + [data.test_is_held_out for _, data in new] if refits else (),
        merged=merged_labels(record),
        retired=record.changes.retired,
    )


def _relabelled(data: ArrayData, classes: list[str], label_of: dict[str, int], record: Record) -> ArrayData:
    """The data with the model's labels. Its new classes are added to `classes` and `label_of`."""
    check_spelling(data.classes, label_of)
    for name in (name for name in data.classes if name not in label_of):
        label_of[name] = len(classes)
        classes.append(name)
    if renamed := [f"{name} as {now}" for name in data.classes if (now := classes[label_of[name]]) != name]:
        say(f"These former names are learned under the new ones: {some(renamed)}.")
    if retired := [name for name in data.classes if label_of[name] in record.changes.retired]:
        say(f"These classes stay retired, and their samples are learned as unknowns: {some(retired)}.")
    labels = np.array([label_of[name] for name in data.classes], np.int64)
    return replace(
        data, train=Samples(data.train.x, labels[data.train.y]), test=Samples(data.test.x, labels[data.test.y])
    )


def _experience(name: str, data: ArrayData, online: bool) -> Experience:
    """Unlike one of a first run, it may have too few samples to hold any out."""
    if not len(data.train):
        raise UsageError(f"{name} has no training samples. Give it some.")
    train, validation = data.train.split(data.validation_share)
    if online:  # a file sorted by class would be a stream of its own
        train = train[np.random.RandomState(0).permutation(len(train))]
    return Experience.of(name, train.labels, train, validation, data.test)


def _past(saved: SavedRun, shape: tuple[int, ...]) -> list[Experience]:
    """`shape` may have more features than the old samples, which had 0 for those."""
    infos, held_out = saved.record.scenario.experiences, saved.validation()
    if held_out is None:
        if saved.content.past is None:
            warnings.warn(
                f"{VALIDATION} is gone from the run folder, so thresholds rest on the new data alone.", stacklevel=1
            )
        nothing = Samples(np.zeros((0, *shape), np.uint8 if len(shape) == 3 else np.float32), np.zeros(0, np.int64))
        held_out = [nothing] * len(infos)
    if len(shape) == 1:
        held_out = [Samples(np.pad(part.x, ((0, 0), (0, shape[0] - part.x.shape[1]))), part.y) for part in held_out]
    return [Experience.past(info.name, info.labels, part) for info, part in zip(infos, held_out, strict=True)]


def warn_of_falls(changes: dict[str, ClassChange]) -> None:
    """One sample that turns is no fall, unless the class has no other."""
    drops = {name: change.before - (change.after or 0) for name, change in changes.items()}
    fallen = [n for n, c in changes.items() if drops[n] > FALL and (drops[n] * c.samples > 1.5 or not c.after)]
    if fallen:
        worst = sorted(fallen, key=lambda name: -drops[name])[:5]
        shown = listed(f"{name} from {changes[name].before:.0%} to {changes[name].after:.0%}" for name in worst)
        basis = ", by stand-ins for their samples" if any(changes[name].stand_ins for name in worst) else ""
        warnings.warn(
            f"The accuracy of {len(fallen)} old class(es) fell{basis}: {shown}. The old run is still there. Add "
            "samples of these to the new data, or train a strategy that forgets less.",
            stacklevel=1,
        )
