"""`evaluate`: a finished model on fresh labelled data."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..calibration.held_out import MOST_ROWS, HeldOut
from ..common.console import quiet, say
from ..common.errors import UsageError
from ..common.wording import listed
from ..data.arrays import Samples
from ..data.sources import Sources
from ..evaluation import openset
from ..io.labels import check_spelling, in_order
from ..io.media import Array
from .classes import labels_by_name
from .inputs import batches_of
from .kept_threshold import Threshold
from .learn import times_learned
from .model import TrainedModel
from .predictor import warn_of

RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3)


@dataclass(frozen=True)
class _Marks:
    """For each sample that could be read."""

    truth: Array
    answer: Array
    score: Array
    unreadable: int


def _mark(model: TrainedModel, argument: str, data_dir: Path | None, scorer: str | None, *, labelled: bool) -> _Marks:
    with model.working():
        dataset = Sources(data_dir, registry=model.registry).look_at(argument, model.preprocessing, labelled=labelled)
        parts = dataset.splits[-1:] if labelled or dataset.prepared else dataset.splits
        if len(parts) < len(dataset.splits):
            say(f"Only the test split of {dataset.name} is used.")
        for note in dataset.notes:
            say(note)
        answers = [one for part in parts for one in model.answer(batches_of(model.transform, dataset, part), scorer)]
    errors = [error for one in answers for error in one.batch.errors.values()]
    if len(errors) == sum(len(one.logits) for one in answers):
        raise UsageError(errors[0] if errors else f"{dataset.origin} holds no samples.")
    warn_of(errors)
    usable = np.concatenate([one.usable for one in answers])
    return _Marks(
        np.concatenate([np.array(list(map(model.shown.current, part.names)), object)[part.index] for part in parts])[
            usable
        ],
        np.array(model.classes, object)[np.concatenate([one.logits.argmax(1) for one in answers])][usable],
        np.concatenate([np.zeros(len(one.logits)) if one.scores is None else one.scores for one in answers])[usable],
        len(errors),
    )


def answers_to_known(model: TrainedModel, argument: str, data_dir: Path | None) -> HeldOut | None:
    """Its answers to the samples of its classes, for a threshold. None if it has learned them, or there are none."""
    label_of, parts = labels_by_name(model.record), []
    with model.working(), warnings.catch_warnings(action="ignore"):  # which `assess` gives
        dataset = Sources(data_dir, registry=model.registry).look_at(argument, model.preprocessing)
        if len(dataset.splits) == 1 and times_learned(model.record, dataset.content) > 0:
            say(f"The model has learned {dataset.name}, so the threshold stays on the scores of held-out samples.")
            return None
        split = dataset.splits[-1]
        y = np.array([label_of.get(name, -1) for name in split.names], np.int64)[split.index]
        known = np.flatnonzero(np.isin(y, model.taught) & ~np.isin(y, model.record.changes.retired))
        known = np.sort(np.random.RandomState(0).permutation(known)[: 10 * MOST_ROWS])
        y = y[known]
        for batch in batches_of(model.transform, dataset, split.picked(known)) if len(known) else ():
            own, y = y[: len(batch.names)], y[len(batch.names) :]
            usable = ~np.isin(np.arange(len(own)), [*batch.errors, *batch.errors.blank])
            parts.append(model.held_out(Samples(batch.x[usable], own[usable])))
    if not sum(map(len, parts)):
        raise UsageError(f"{dataset.origin} has no sample of the model's classes to set a threshold on.")
    return HeldOut.joined(parts).standing_for({}, -1).answered_at(model.calibration.sizes)


def _classification(marks: _Marks, taught: Sequence[str]) -> dict[str, Any]:
    present = in_order(marks.truth.tolist())
    check_spelling(present, taught)
    classes = list(dict.fromkeys([*taught, *present]))
    label = {name: i for i, name in enumerate(classes)}
    truth, answer = ([label[name] for name in names] for names in (marks.truth, marks.answer))
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(confusion, (truth, answer), 1)
    counts, hits = confusion.sum(1), confusion.diagonal()
    per_class = {
        name: {"accuracy": float(hits[i] / counts[i]), "samples": int(counts[i]), "taught": i < len(taught)}
        for name, i in label.items()
        if counts[i]
    }
    return {
        "samples": int(counts.sum()),
        "unreadable": marks.unreadable,
        "accuracy": float(hits.sum() / counts.sum()),
        "balanced_accuracy": float(np.mean([row["accuracy"] for row in per_class.values()])),
        "per_class": per_class,
        "untaught": classes[len(taught) :],
        "classes": classes,
        "confusion": confusion.tolist(),
    }


def _detection(model: TrainedModel, limit: Threshold, known: Array, unknown: dict[str, Array]) -> dict[str, Any]:
    def row(value: float | None) -> dict[str, Any]:
        def above(scores: Array) -> float | None:
            return float((scores > value).mean()) if value is not None and len(scores) else None

        pooled = np.concatenate([known[:0], *unknown.values()])
        by_source = {name: above(scores) for name, scores in unknown.items()}
        return {"threshold": value, "false_rejects": above(known), "detected": above(pooled), "by_source": by_source}

    limits = {rate: model.calibration.threshold(str(limit.scorer), rate) for rate in RATES}
    return {
        "scorer": limit.scorer,
        **row(limit.value),
        "unknowns": {
            name: {"samples": len(scores), "auroc": openset.auroc(known, scores) if len(known) else None}
            for name, scores in unknown.items()
        },
        "thresholds": [{"false_reject_rate": rate} | row(value) for rate, value in limits.items()],
    }


def _changes(now: dict[str, Any], then: dict[str, Any], folder: Path) -> dict[str, Any]:
    changes = {
        name: {"before": then["per_class"][name]["accuracy"], "after": row["accuracy"]}
        for name, row in now["per_class"].items()
        if name in then["per_class"]
    }
    change = {name: row["after"] - row["before"] for name, row in changes.items()}
    return {
        "run": str(folder),
        "accuracy": then["accuracy"],
        "balanced_accuracy": then["balanced_accuracy"],
        "per_class": changes,
        "better": sorted((name for name in change if change[name] > 0), key=lambda name: -change[name]),
        "worse": sorted((name for name in change if change[name] < 0), key=change.__getitem__),
    }


def assess(
    model: TrainedModel,
    data: str,
    limit: Threshold,
    unknowns: Sequence[str] = (),
    against: TrainedModel | None = None,
    data_dir: Path | None = None,
) -> dict[str, Any]:
    if unknowns and limit.scorer is None:
        raise UsageError("This run has no scorer, so it cannot tell unknowns. Train it with --scorer.")
    marks = _mark(model, data, data_dir, limit.scorer, labelled=True)
    result = _classification(marks, model.classes)
    if untaught := result["untaught"]:
        more = f" and {len(untaught) - 8} more" if untaught[8:] else ""
        warnings.warn(f"These classes were never taught, and score 0: {listed(untaught[:8])}{more}.", stacklevel=1)
    result |= {"open_set": None, "against": None}
    if limit.scorer is not None:
        strange = np.isin(marks.truth, untaught)
        names = [f"{name} {i}" if unknowns.count(name) > 1 else str(name) for i, name in enumerate(unknowns, 1)]
        marked = (_mark(model, argument, data_dir, limit.scorer, labelled=False) for argument in unknowns)
        scores = {name: one.score for name, one in zip(names, marked, strict=True)}
        scores |= {"untaught classes": marks.score[strange]} if untaught else {}
        result["open_set"] = _detection(model, limit, marks.score[~strange], scores)
    if against is not None:
        with quiet():
            then = _classification(_mark(against, data, data_dir, None, labelled=True), against.classes)
        result["against"] = _changes(result, then, against.record.folder)
    return result
