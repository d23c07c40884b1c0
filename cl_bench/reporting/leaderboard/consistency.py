"""Whether a record agrees with itself: each figure that follows from others is worked out again."""

import math
from collections.abc import Iterator

from ...evaluation.metrics import mean, some_classes_return, stages, stream_metrics
from ...storage.migrations.records import counts_returning_classes_once, weighs_by_classes
from ...storage.record import Metrics, PerExperience, Record

TOLERANCE = 1e-9
Claim = tuple[str, float | None, float | None]
"""A figure's name, its value in the record, and the value that it should have."""


def agree(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=TOLERANCE, abs_tol=TOLERANCE)


def contradiction(record: Record) -> str | None:
    """The first that it has, if any."""
    if record.diverged or (record.changes.latest and record.metrics == Metrics()):  # which claim no figures
        return None
    size = len(record.scenario.experiences)
    matrices = (
        [record.accuracy_matrix] if record.accuracy_matrix is not None else (record.reconstruction or {}).values()
    )
    if not size or not matrices or any([len(row) for row in matrix] != [size] * size for matrix in matrices):
        return f"its matrix is not that of {size} experiences"
    if any(value is not None and not 0 <= value <= 1 for row in record.accuracy_matrix or () for value in row):
        return "its matrix has an accuracy outside 0 to 1"
    if any(value is not None and value < 0 for value in dict(record.cost).values() if isinstance(value, int | float)):
        return "it has a cost below 0"
    for name, value, expected in _claims(record):
        if not agree(value, expected):
            return f"its {name.replace('_', ' ')} is {_shown(value)}, where the rest of it gives {_shown(expected)}"
    return None


def _shown(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.10g}"


def _claims(record: Record) -> Iterator[Claim]:
    if record.accuracy_matrix is None:
        for name in ("mse", "ssim", "psnr"):
            yield name, getattr(record.metrics, name), mean((record.reconstruction or {}).get(name, [[]])[-1])
    else:
        yield from _accuracies(record, record.accuracy_matrix)
    for scorer, result in record.open_set.items():
        for rate in ("auroc", "fpr95", "oscr", "detected"):
            far = (getattr(source, rate) for source in result.by_source.values() if source.kind == "far")
            yield f"{rate} of {scorer}", getattr(result, rate), mean(far)


def _accuracies(record: Record, matrix: list[PerExperience]) -> Iterator[Claim]:
    metrics, experiences = record.metrics, record.scenario.experiences
    labels = [experience.labels for experience in experiences]
    classes = [len(own) for own in labels] if weighs_by_classes(record) else None
    expected, stored = stream_metrics(matrix, classes), record.by_experience.get("accuracy", [])
    yield "count of exams", len(stored), len(matrix)
    along = stages(matrix, classes)
    # Where some classes return, the mean over the classes takes the place of the matrix's.
    once = counts_returning_classes_once(record)
    by_class = once and some_classes_return(labels)
    yield "final_accuracy", metrics.final_accuracy, metrics.balanced_accuracy if by_class else expected.final_accuracy
    yield "last accuracy so far", stored[-1].all, metrics.final_accuracy
    for t, (stage, worked_out) in enumerate(zip(stored, along, strict=True), 1):
        for part in ("base", "new") if once and some_classes_return(labels[:t]) else ("base", "new", "all"):
            yield f"accuracy ({part}) after experience {t}", getattr(stage, part), getattr(worked_out, part)
    yield "average_incremental_accuracy", metrics.average_incremental_accuracy, mean(stage.all for stage in stored)
    yield "forgetting", metrics.forgetting, expected.forgetting
    yield "backward_transfer", metrics.backward_transfer, expected.backward_transfer
    yield "anytime_accuracy", metrics.anytime_accuracy, mean(s.all for s in stored) if record.scenario.online else None
    ahead = record.prequential
    yield "prequential_accuracy", metrics.prequential_accuracy, ahead.accuracy if ahead else None
    if metrics.pooled_accuracy is not None:
        yield "pooled_accuracy", metrics.pooled_accuracy, mean(matrix[-1], [one.test for one in experiences])
    if record.rounds:
        later = [len(own) for own in labels[1:]]
        yield "old_accuracy", metrics.old_accuracy, matrix[-1][0]
        yield "new_accuracy", metrics.new_accuracy, mean(matrix[-1][1:], later)
        yield "classes_found", metrics.classes_found, record.rounds[-1].found / max(1, sum(later))
        yield "count of labels", record.cost.labels_asked, sum(one.asked for one in record.rounds)
