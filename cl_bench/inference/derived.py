"""A new run that is an old one with a change, and no training: what `edit` and `forget` end in."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..common.files import atomic, read_file, write_text
from ..common.hashing import digest
from ..data.arrays import concatenate
from ..evaluation import openset
from ..evaluation.held_out_scores import HeldOutScores
from ..io.media import FEWEST_ROWS
from ..storage import checkpoint
from ..storage.checkpoint import Checkpoint
from ..storage.record import FILE, FORMAT, Detection, Metrics, Record
from ..storage.record_reader import read_record
from ..storage.run_folder import CHECKPOINT, claimed, finished
from ..training.class_summaries import ClassSummaries
from ..training.past import Calibration
from . import thresholds
from .model import TrainedModel


def past_of(model: TrainedModel) -> Calibration | None:
    """A run that has only its validation samples gets, in their place, what a run on own data keeps."""
    if stored := model.saved.content.past:
        return Calibration.from_dict(stored)
    if not (parts := model.saved.validation()) or not len(samples := concatenate(parts)):
        return None
    logits, scores = model.outputs(samples.x, list(model.scorers))
    held_out = HeldOutScores(
        experience=np.repeat(np.arange(len(parts)), list(map(len, parts))),
        label=samples.y,
        answered=np.array(model.taught)[logits.argmax(1).numpy()],
        temperature=np.full(len(samples), model.temperature),
        scores={name: part.numpy() for name, part in scores.items()},
    )
    summaries = ClassSummaries({}).adding(parts, len(model.taught), fewest=FEWEST_ROWS)
    return Calibration.taken(summaries, held_out, {}, samples.x.shape[1:], model.scores)


def _calibrated(content: Checkpoint, past: Calibration, record: Record) -> Checkpoint:
    """The checkpoint with the thresholds and the temperature that the scores in `past` call for."""
    held_out, classes = past.held_out, len(record.scenario.classes)
    usual = {name: held_out.usual(name, classes) for name in content.usual_scores}
    scores = {name: s - usual[name][held_out.answered] if name in usual else s for name, s in held_out.scores.items()}
    return replace(
        content,
        past=past.to_dict(),
        usual_scores={name: torch.tensor(values) for name, values in usual.items()},
        calibration={name: torch.tensor(scores[name]) for name in content.calibration},
        history=json.dumps(json.loads(content.history) | {"temperature": held_out.mean_temperature}),
    )


def _without_figures(record: Record, content: Checkpoint) -> Record:
    """Those of the old run are not this model's."""
    blank: dict[str, Any] = Detection().model_dump() | {
        "false_rejects": None,
        "near": Detection(),
        "by_source": {},
        "by_experience": [],
    }
    open_set = {
        name: result.model_copy(
            update=blank | {"threshold": openset.threshold(content.calibration[name].cpu().numpy())}
        )
        for name, result in record.open_set.items()
    }
    nothing: dict[str, Any] = {
        "metrics": Metrics(),
        "old_classes": {},
        "diagnostics": {},
        "artifacts": [],
        "refitted": 0,
    }
    return record.model_copy(update=nothing | {"open_set": open_set, "format": FORMAT})


def save_derived(
    model: TrainedModel, record: Record, content: Checkpoint, past: Calibration | None, out: Path, *, with_samples: bool
) -> Record:
    """`record` and `content` are the model's own, with the change. `with_samples` copies its validation samples."""
    saved = model.saved
    if past is not None:
        past = replace(past, held_out=past.held_out[~np.isin(past.held_out.label, record.changes.retired)])
        content = _calibrated(content, past, record)
        small = [record.scenario.classes[label] for label, size in past.sizes.items() if size < FEWEST_ROWS]
        record = record.model_copy(update={"small_classes": small})
    files, change = thresholds.carried_on(saved.folder), record.changes.model_dump_json().encode()
    config_hash = digest([saved.name.encode(), change, json.dumps(files).encode()])[:10]
    samples = saved.record.folder / checkpoint.VALIDATION
    with_samples = with_samples and samples.exists()
    record = _without_figures(record, content).model_copy(
        update={
            "config_hash": config_hash,
            "parent": saved.name,
            "kept_validation": record.kept_validation if with_samples else 0,
            "scenario": record.scenario.model_copy(update={"fingerprint": digest([config_hash.encode()])}),
        }
    )
    folder = out.expanduser() / record.scenario.name / record.strategy.name / f"seed{record.seed}-{config_hash}"
    with claimed(folder):
        if finished(folder) is None or not (folder / CHECKPOINT).exists():
            checkpoint.save(folder / CHECKPOINT, replace(content, config_hash=config_hash).stored())
            if with_samples:
                with atomic(folder / samples.name) as file:
                    file.write(read_file(samples))
            for name, text in (files | {FILE: record.to_json()}).items():
                write_text(folder / name, text)
    return read_record(folder)
