"""A new run that is an old one with a change, and no training: what `edit` and `forget` end in."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..calibration.calibration import Calibration
from ..common.files import atomic, read_file, write_text
from ..common.hashing import digest
from ..io.media import FEWEST_ROWS
from ..storage import checkpoint
from ..storage.checkpoint import Checkpoint
from ..storage.record import FILE, FORMAT, Detection, Metrics, Record
from ..storage.record_reader import read_record
from ..storage.run_folder import CHECKPOINT, claimed, finished
from ..training.job import place_of
from . import kept_threshold
from .model import TrainedModel


def fitted_again(calibration: Calibration, record: Record) -> Calibration:
    """For the classes that `record` has, and has not retired."""
    if calibration.held_out is None:
        return calibration
    classes, retired = len(record.scenario.classes), record.changes.retired
    return calibration.fitted(calibration.held_out, classes, retired, even=bool(calibration.usual))


def without_retired(calibration: Calibration, record: Record) -> Calibration:
    """The model is the same, and so is its temperature."""
    return replace(fitted_again(calibration, record), temperature=calibration.temperature)


def _described(record: Record, calibration: Calibration) -> Record:
    """With what the calibration tells, and without the figures of the old run, which are not this model's."""
    blank: dict[str, Any] = Detection().model_dump() | {
        "false_rejects": None,
        "near": Detection(),
        "by_source": {},
        "by_experience": [],
    }
    open_set = {
        name: result.model_copy(update=blank | {"threshold": calibration.threshold(name)})
        for name, result in record.open_set.items()
    }
    nothing: dict[str, Any] = {
        "metrics": Metrics(),
        "old_classes": {},
        "incoming": None,
        "relies_on": {},
        "saved_accuracy": None,
        "diagnostics": {},
        "artifacts": [],
        "refitted": 0,
    }
    small = [record.scenario.classes[label] for label, size in calibration.sizes.items() if size < FEWEST_ROWS]
    known = {"open_set": open_set, "calibration": calibration.summary(), "small_classes": small, "format": FORMAT}
    return record.model_copy(update=nothing | known)


def save_derived(
    model: TrainedModel, record: Record, content: Checkpoint, calibration: Calibration, out: Path, *, with_samples: bool
) -> Record:
    """`record` and `content` are the model's own, with the change. `with_samples` copies its validation samples."""
    saved = model.saved
    files, change = kept_threshold.carried_on(saved.folder), record.changes.model_dump_json().encode()
    config_hash = digest([saved.name.encode(), change, json.dumps(files).encode()])[:10]
    content = replace(content, config_hash=config_hash, calibration=calibration.to_dict())
    samples = saved.record.folder / checkpoint.VALIDATION
    with_samples = with_samples and samples.exists()
    record = _described(record, calibration).model_copy(
        update={
            "config_hash": config_hash,
            "parent": saved.name,
            "kept_validation": record.kept_validation if with_samples else 0,
            "scenario": record.scenario.model_copy(update={"fingerprint": digest([config_hash.encode()])}),
        }
    )
    folder = out.expanduser() / place_of(record.scenario.name, record.strategy.name, record.seed, config_hash)
    with claimed(folder):
        if finished(folder) is None or not (folder / CHECKPOINT).exists():
            checkpoint.save(folder / CHECKPOINT, content.stored())
            if with_samples:
                with atomic(folder / samples.name) as file:
                    file.write(read_file(samples))
            for name, text in (files | {FILE: record.to_json()}).items():
                write_text(folder / name, text)
    return read_record(folder)
