"""`forget`: taking rows out of a model that is solved from sums."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..calibration.calibration import Calibration
from ..calibration.carrying import Change, carried
from ..calibration.refitting import Refitter, follows_refits
from ..common.console import say
from ..common.dataset_info import DatasetInfo
from ..common.errors import UsageError
from ..common.wording import listed, some, suggest
from ..data.arrays import Samples, concatenate
from ..data.assembly import read_as
from ..data.sources import Sources
from ..encoders.cache import remove_samples, without_cache
from ..io.dataset import RawDataset
from ..networks.fading import Fading
from ..plugin.learner import Refits
from ..reporting.privacy import what_is_held
from ..storage.checkpoint import BeforeLearn, Checkpoint
from ..storage.record import Record
from ..training.state import count_bytes, has_state, overlaid
from .classes import labels_by_name
from .derived import fitted_again, save_derived, without_retired
from .learn import times_learned
from .model import TrainedModel
from .overlap import LearnedFile, find_overlap


def _check_able(model: TrainedModel) -> None:
    name = model.record.strategy.name
    if isinstance(model.network, Fading):
        raise UsageError(
            f"This {name} cannot forget, as its sums have faded, and it is not known how much of a row is left in "
            "them. Train again without those rows, or go on from the run before them."
        )
    if not isinstance(model.network, Refits):
        raise UsageError(
            f"{name} cannot forget, as its model is not solved from sums. Train again without those rows, or go on "
            "from the run before them. The default strategy for your own data can forget."
        )
    if not model.saved.content.refitted:
        raise UsageError(
            "This model did not learn the rows that were held out, and cannot tell which those were. Train it again "
            "on your own data, with scenario.refit=true."
        )


def _added_by(dataset: RawDataset, source: DatasetInfo, record: Record) -> RawDataset:
    """Without the rows that `learn` left out, as earlier files had brought them."""
    notes = [note for note in record.scenario.datasets if note.content in source.overlaps]
    overlap, names = find_overlap(dataset, map(LearnedFile.of, notes)), some([note.name for note in notes])
    if overlap.rows.sum() != source.repeated:
        raise UsageError(f"{dataset.origin} overlaps {names}. Give its rows in the order in which they were learned.")
    say(f"{source.repeated:,} samples of {dataset.name} came with {names}, and go only if that is forgotten too.")
    return overlap.part_of(dataset, repeated=False)


def _samples(model: TrainedModel, dataset: RawDataset, source: DatasetInfo | None) -> Samples:
    """As the model learned them. `source` is the file that they were, if they are all of one."""
    dataset = _added_by(dataset, source, model.record) if source and source.overlaps else dataset
    label_of, data = labels_by_name(model.record), read_as(dataset, model.preprocessing)
    samples = concatenate([data.train, data.test]) if data.test_is_held_out else data.train
    for name in (data.classes[label] for label in samples.labels):
        if label_of.get(name) not in model.taught:
            hint = suggest(name, model.classes)
            raise UsageError(f"The model has no class {name!r}, so it cannot have learned {dataset.origin}.{hint}")
    if source is not None and source.width is not None:
        samples.x[:, source.width :] = samples.x[:, source.unscaled] = 0
    return Samples(samples.x, np.array([label_of.get(name, -1) for name in data.classes], np.int64)[samples.y])


def _sizes_left(samples: Samples, model: TrainedModel, origin: str) -> dict[int, int]:
    sizes = dict(model.calibration.sizes)
    for label, count in (pair for pair in Counter(samples.y.tolist()).items() if pair[0] in sizes):
        if count > sizes[label]:
            raise UsageError(
                f"{origin} has {count:,} samples of {model.record.scenario.classes[label]}, and the model has learned "
                f"only {sizes[label]:,}. Give it the rows that it learned."
            )
        sizes[label] -= count
    if all(sizes.get(label) == 0 or label in model.record.changes.retired for label in model.taught):
        raise UsageError("That would leave the model without a class. Delete its runs instead.")
    return sizes


def _check_not_forgotten(record: Record, datasets: Sequence[RawDataset]) -> None:
    """The same samples are taken out no more often than they were learned."""
    taken = Counter[str]()
    for dataset in datasets:
        content = dataset.content
        if (taken[content] or content in record.changes.forgotten) and times_learned(record, content) <= taken[content]:
            if taken[content]:
                raise UsageError(f"The samples of {dataset.origin} are given twice. Give them once.")
            raise UsageError(f"The model has already forgotten the samples of {dataset.origin}.")
        taken[content] += 1


def forgotten(model: TrainedModel, arguments: Sequence[str], data_dir: Path | None, out: Path) -> Record:
    """The new run. `model` is changed on the way, and is of no use afterwards."""
    _check_able(model)
    record, old = model.record, model.calibration
    with model.working(), without_cache() as cache_keys:
        reader = Sources(data_dir, registry=model.registry)
        datasets = [reader.look_at(argument, model.preprocessing) for argument in arguments]
        _check_not_forgotten(record, datasets)
        learned = {one.content: one for one in record.scenario.datasets}
        sources = [learned.get(dataset.content) for dataset in datasets]
        samples = concatenate([_samples(model, *pair) for pair in zip(datasets, sources, strict=True)])
    origin = listed(dataset.origin for dataset in datasets)
    sizes = _sizes_left(samples, model, origin)
    gone = [label for label, size in sizes.items() if not size]
    calibration = replace(
        old, gaussians=old.gaussians.updated(samples, -1), sizes={label: n for label, n in sizes.items() if n}
    )
    draws, undone = calibration.gaussians.draws(samples.x.shape[1:], model.transform), model.saved.content.before_learn
    undone = undone if undone and undone["contents"] == sorted(dataset.content for dataset in datasets) else None
    on_draws = model.held_out(draws[: 0 if undone else None])
    _take_out(model, samples, origin, undone)
    if undone:
        calibration = replace(Calibration.from_dict(undone["calibration"]), gaussians=calibration.gaussians)
        calibration = without_retired(calibration, record) if record.changes.retired else calibration
    elif (rows := old.held_out) is not None:
        theirs = [source.experience for source in sources if source is not None and source.experience is not None]
        rows = rows[~np.isin(rows.label, gone) & ~np.isin(rows.experience, theirs)]
        rows = carried(rows, Change(on_draws, model.held_out(draws)))
        calibration = fitted_again(replace(calibration, held_out=rows), record)
    _tell(model, len(samples), gone, undone=undone is not None)
    contents = [*record.changes.forgotten, *(dataset.content for dataset in datasets)]
    changes = {"latest": "forget --data DATA", "forgotten": contents}
    experiences = [e.model_copy(update={"labels": _without(e.labels, gone)}) for e in record.scenario.experiences]
    scenario = record.scenario.model_copy(update={"experiences": experiences})
    record = record.model_copy(update={"scenario": scenario, "changes": record.changes.model_copy(update=changes)})
    remove_samples(cache_keys)
    record = save_derived(model, record, _checkpoint(model, gone, undone), calibration, out, with_samples=False)
    for sentence in what_is_held(record):
        say(sentence)
    return record


def _take_out(model: TrainedModel, samples: Samples, origin: str, undone: BeforeLearn | None) -> None:
    refitter = Refitter(model.network, list(model.scorers.values()), model.context)
    refitter.refit(samples, -1)
    if not getattr(model.network, "is_possible", lambda: True)():
        raise UsageError(
            f"The model cannot have learned all of {origin}: no rows have the sums that would be left. Give "
            "the rows as they were learned, with the labels that they had then."
        )
    if undone:
        model.network.load_state_dict(overlaid(model.network.state_dict(), undone["numbers"]["model"]))
        for name, scorer in _refitted_scorers(model).items():
            scorer.load_state_dict(overlaid(scorer.state_dict(), undone["numbers"]["scorers"][name]))
    refitter.solve(samples)


def _without(labels: list[int], gone: list[int]) -> list[int]:
    return sorted(set(labels) - set(gone))


def _refitted_scorers(model: TrainedModel) -> dict[str, Any]:
    return {name: one for name, one in model.scorers.items() if follows_refits(one, model.context) and has_state(one)}


def _checkpoint(model: TrainedModel, gone: list[int], undone: BeforeLearn | None) -> Checkpoint:
    content = model.saved.content
    if undone:
        context = content.context | {"input_shape": undone["input_shape"]}
        content = replace(content, context=context, preprocessing=undone["preprocessing"])
    state = content.trainee
    state = state | {
        "model": model.network.state_dict(),
        "lessons": [[_without(labels, gone), task] for labels, task in state["lessons"]],
        "scorers": state["scorers"] | {name: one.state_dict() for name, one in _refitted_scorers(model).items()},
    }
    return replace(content, trainee=state, before_learn=None)


def _tell(model: TrainedModel, count: int, gone: list[int], *, undone: bool) -> None:
    lines = [f"{count:,} samples are taken out of the model's sums, and out of the cache."]
    if gone:
        lines.append(
            f"These classes have none left, and are gone: {some([model.record.scenario.classes[i] for i in gone])}."
        )
    kept = ["the scales, categories and features that were fitted to earlier data", "the scores behind the thresholds"]
    if undone:
        lines.append(
            "They were all of the latest learn, so the thresholds and the confidence are those from before it."
        )
    kept, refitted = [] if undone else kept, _refitted_scorers(model)
    kept += [
        f"what the scorer {name} has fitted"
        for name, state in model.saved.content.trainee["scorers"].items()
        if count_bytes(state) and name not in refitted
    ]
    lines += [f"Not undone: {'; '.join(kept)}."] if kept else []
    lines.append(f"{model.record.folder}, the runs before it and their exports still hold these samples. Delete those.")
    say("\n".join(lines))
