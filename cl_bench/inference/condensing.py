"""Keeping a run that learns thousands of times as small as one that has learned once."""

import json
from dataclasses import replace

from ..calibration.calibration import Calibration
from ..storage.record import ExperienceSummary
from .saved import SavedRun

MOST_EXPERIENCES = 8


def condensed(saved: SavedRun) -> SavedRun:
    """With all its experiences as one, once they are many. Its model must not tell them apart, as sums do not."""
    record, content = saved.record, saved.content
    experiences = record.scenario.experiences
    if len(experiences) < MOST_EXPERIENCES:
        return saved
    labels = sorted({label for one in experiences for label in one.labels})
    counts = {part: sum(getattr(one, part) for one in experiences) for part in ("train", "validation", "test")}
    whole = ExperienceSummary(name="all the earlier data", labels=labels, **counts)
    scenario = record.scenario.model_copy(update={"experiences": [whole], "datasets": record.scenario.datasets[:1]})
    history = json.loads(content.history)
    history["exams"] = [history["exams"][-1] | {"rows": {"accuracy": [None]}}]
    trainee = content.trainee | {"lessons": [[labels, 0]]}
    content = replace(content, history=json.dumps(history), trainee=trainee)
    return replace(saved, record=record.model_copy(update={"scenario": scenario}), content=content)


def as_one_experience(calibration: Calibration) -> Calibration:
    """For a run that keeps no validation samples, whose stored answers are never replaced by those to its samples."""
    rows = calibration.held_out
    return calibration if rows is None else replace(calibration, held_out=replace(rows, experience=0 * rows.experience))
