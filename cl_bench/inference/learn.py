"""`learn`: a new run that starts from a finished one, and has one more experience."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..calibration.class_gaussians import ClassGaussians
from ..common.console import say
from ..common.dataset_info import DatasetInfo
from ..common.errors import UsageError
from ..common.hashing import digest
from ..common.wording import some
from ..data.arrays import ArrayData, Samples, concatenate
from ..data.assembly import read_as
from ..data.preprocessing import Preprocessing
from ..data.sources import Sources
from ..data.streams import Experience, Stream
from ..encoders.frozen import encoding_on
from ..io import limits
from ..io.dataset import RawDataset
from ..io.labels import check_spelling
from ..planning.plan import Request
from ..plugin.config import Train
from ..plugin.learner import Refits
from ..protocols.base import describe_experiences
from ..storage.checkpoint import VALIDATION, BeforeLearn
from ..storage.record import PluginInfo, Record
from ..training.earlier import Earlier
from ..training.job import Job, describe, describe_strategy
from ..training.state import single_numbers
from . import incoming, kept_threshold
from .classes import labels_by_name, merged_labels
from .model import TrainedModel
from .overlap import LearnedFile, Overlap, find_overlap
from .saved import SavedRun


class _New(NamedTuple):
    note: DatasetInfo
    data: ArrayData
    again: ArrayData | None
    """The samples that the model has learned before, if it is to train on them once more."""


def times_learned(record: Record, content: str) -> int:
    """How often the model has learned a file, less how often it has forgotten it."""
    return sum(one.content == content for one in record.scenario.datasets) - record.changes.forgotten.count(content)


def _new_ones(record: Record, found: Sequence[RawDataset]) -> list[tuple[RawDataset, Overlap]]:
    """Those that bring a sample which the model is not known to have learned."""
    notes = [note for note in record.scenario.datasets if note.content and times_learned(record, note.content) > 0]
    files, new = list(map(LearnedFile.of, notes)), []
    for dataset in found:
        overlap = find_overlap(dataset, files)
        if overlap.rows.all() or any(file.content == dataset.content for file in files):
            _say_known(dataset.name)
            continue
        if overlap.files:
            warnings.warn(
                f"{overlap.rows.sum():,} samples of {dataset.name} were learned before, from "
                f"{some(list(dict.fromkeys(file.name for file in overlap.files)))}. They do not count again.",
                stacklevel=1,
            )
        files.append(LearnedFile(dataset.content, len(dataset.sample_hashes), dataset.name))
        new.append((dataset, overlap))
    return new


def _say_known(name: str) -> None:
    warnings.warn(f"The model has already learned the samples of {name}, so they are left out.", stacklevel=1)


def _read(model: TrainedModel, record: Record, request: Request, *, again: bool) -> tuple[list[_New], Preprocessing]:
    preprocessing, new = model.preprocessing, list[_New]()
    sources = Sources(request.data_dir, request.data, model.registry)
    with model.registry.active(), encoding_on(lambda: model.context.device, threads=request.threads):
        found = [sources.look_at(argument, preprocessing) for argument in request.data]
        pairs = [(one, find_overlap(one, ())) for one in found] if again else _new_ones(record, found)
        split_by = record.scenario.config.get("split_by", "auto")
        rests = [
            overlap.part_of(dataset, repeated=False).grouped(split_by, strictly=False) for dataset, overlap in pairs
        ]
        if model.saved.strategy.spec.takes_new_features:
            preprocessing = preprocessing.transform.with_new_values(preprocessing, rests)
        converted = sources.convert(rests, preprocessing.unscaled(), list(labels_by_name(record)))
        notes = {note.content: note for note in sources.used}
        for (dataset, overlap), rest, (name, data) in zip(pairs, rests, converted, strict=True):
            if not again and _was_learned_by_a_release(record, notes[rest.content], data):
                _say_known(name)
                continue
            facts = {
                "experience": len(record.scenario.experiences) + len(new),
                "content": dataset.content,
                "overlaps": [file.content for file in overlap.files],
                "repeated": int(overlap.rows.sum()),
            }
            # Sums hold a row for good, but a network is helped by seeing it again.
            rehearses = overlap.files and not isinstance(model.network, Refits)
            old = read_as(overlap.part_of(dataset, repeated=True), preprocessing.unscaled()) if rehearses else None
            new.append(_New(notes[rest.content].model_copy(update=facts), data, old))
    return new, preprocessing


def continuation(
    model: TrainedModel,
    saved: SavedRun,
    request: Request,
    *,
    keep_validation: bool | None = None,
    again: bool = False,
    examined: bool = True,
) -> Job | None:
    """The job of teaching `request.data` to a model, whose `saved` state it may change. No old data is read.

    Data that it has learned before is left out, unless `again`. If that is all of it, there is no job.
    Without `examined`, nothing is held out for an exam.
    """
    record, context, registry = saved.record, saved.context, model.registry
    if "past_data" in record.strategy.privileges:
        raise UsageError(f"{record.strategy.name} trains on all past data, which learn does not have. Use run instead.")
    new, preprocessing = _read(model, record, request, again=again)
    if not new:
        return None
    new = new if examined else [one._replace(data=_undivided(one.data)) for one in new]
    keep = bool(record.scenario.config.get("keep_validation")) if keep_validation is None else keep_validation
    stream = replace(_stream(saved, new, preprocessing), keep_validation=keep)
    fingerprint = stream.fingerprint([one.note.hash for one in new])
    scenario = record.scenario.model_copy(
        update={
            "config": record.scenario.config | ({} if keep_validation is None else {"keep_validation": keep}),
            "fingerprint": digest([record.scenario.fingerprint.encode(), fingerprint.encode()]),
            "classes": list(stream.classes),
            "experiences": record.scenario.experiences + describe_experiences(stream)[-len(new) :],
            "datasets": [*(_as_read(note, saved) for note in record.scenario.datasets), *(one.note for one in new)],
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
        earlier=_earlier(model, stream, new),
        changes=record.changes.model_copy(update={"latest": None}),
        files=kept_threshold.carried_on(saved.folder),
    )


def _undivided(data: ArrayData) -> ArrayData:
    return replace(data, train=concatenate([data.train, data.test]), test=data.test[:0], validation_share=0)


def _earlier(model: TrainedModel, stream: Stream, new: Sequence[_New]) -> Earlier:
    calibration, scale, content = model.calibration_to_go_on(), model.preprocessing.scale, model.saved.content

    def as_before(samples: Samples) -> Samples:
        """Without the features that have come since, or that had never varied."""
        return samples if scale is None else replace(samples, x=samples.x[:, : len(scale)] * (np.array(scale) > 0))

    first = len(stream.experiences) - len(new)
    repeated = {first + i: len(one.again.train) + len(one.again.test) for i, one in enumerate(new) if one.again}
    experiences = list(enumerate(stream.experiences))[first:]
    parts = [
        part for i, e in experiences for part in (e.train[: len(e.train) - repeated.get(i, 0)], e.validation, e.test)
    ]
    to_undo = BeforeLearn(
        contents=sorted(one.note.content or "" for one in new),
        calibration=replace(calibration, gaussians=ClassGaussians()).to_dict(),
        preprocessing=content.preprocessing,
        input_shape=content.context["input_shape"],
        numbers=single_numbers({key: content.trainee[key] for key in ("model", "scorers")}),
    )
    with model.working():
        found = incoming.examine(model, calibration, as_before(concatenate(parts)))
    return Earlier(
        calibration=calibration,
        taught=model.taught,
        answer=lambda samples: model.held_out(as_before(samples)),
        incoming=found,
        repeated=repeated,
        to_undo=to_undo if content.refitted else None,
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


def _stream(saved: SavedRun, new: Sequence[_New], preprocessing: Preprocessing) -> Stream:
    record, context, first = saved.record, saved.context, new[0].data
    classes, label_of, experiences = list(record.scenario.classes), labels_by_name(record), []
    for note, *parts in new:
        data, *again = (_relabelled(part, classes, label_of, record) for part in parts if part is not None)
        experiences.append(_experience(note.name, data, [_undivided(one).train for one in again], context.online))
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
        refit=[False] * len(past) + [one.data.test_is_held_out for one in new] if refits else (),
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
    train, test = (replace(part, y=labels[part.y]) for part in (data.train, data.test))
    return replace(data, train=train, test=test)


def _experience(name: str, data: ArrayData, again: Sequence[Samples], online: bool) -> Experience:
    """Unlike one of a first run, it may have too few samples to hold any out."""
    if not len(data.train):
        raise UsageError(f"{name} has no training samples. Give it some.")
    train, validation = data.train.split(data.validation_share) if data.validation_share else (data.train, data.test)
    if online:  # a file sorted by class would be a stream of its own
        train = train[np.random.RandomState(0).permutation(len(train))]
    train = concatenate([train, *again])
    return Experience.of(name, train.labels, train, validation, data.test)


def _past(saved: SavedRun, shape: tuple[int, ...]) -> list[Experience]:
    """`shape` may have more features than the old samples, which had 0 for those."""
    infos, held_out = saved.record.scenario.experiences, saved.validation()
    if held_out is None:
        if saved.content.calibration["held_out"] is None:
            warnings.warn(
                f"{VALIDATION} is gone from the run folder, so thresholds rest on the new data alone.", stacklevel=1
            )
        nothing = Samples(np.zeros((0, *shape), np.uint8 if len(shape) == 3 else np.float32), np.zeros(0, np.int64))
        held_out = [nothing] * len(infos)
    if len(shape) == 1:
        held_out = [Samples(np.pad(part.x, ((0, 0), (0, shape[0] - part.x.shape[1]))), part.y) for part in held_out]
    return [Experience.past(info.name, info.labels, part) for info, part in zip(infos, held_out, strict=True)]
