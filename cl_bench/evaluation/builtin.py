"""The metrics that come with cl-bench. They register as anybody's do."""

import math
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

from ..plugin.hookspecs import hookimpl
from ..plugin.specs import Metric
from ..storage.record import Record
from .metrics import mean


def forward_transfer(record: Record) -> float | None:
    """Lopez-Paz and Ranzato (2017), with chance in place of an untrained network. It needs classes that return."""
    matrix, experiences = record.accuracy_matrix or [], record.scenario.experiences
    gains = []
    for i in range(1, len(matrix)):
        taught = {label for earlier in experiences[:i] for label in earlier.labels}
        if (before := matrix[i - 1][i]) is not None and experiences[i].labels:
            gains.append(before - 1 / len(taught))
    return mean(gains)


def worst_case_accuracy(record: Record) -> float | None:
    """De Lange et al. (2023): the last experience's accuracy, with each other's lowest since it was learned."""
    if not record.probes or record.diverged:
        return None
    *old, newest = record.probes[-1].accuracies
    later = ([probe.accuracies[i] for probe in record.probes if probe.experience > i + 1] for i in range(len(old)))
    lowest = [min((one for one in values if one is not None), default=None) for values in later]
    return mean(value for value in (*lowest, newest) if value is not None)


def last_label_accuracy(record: Record) -> float | None:
    found = record.prequential
    return found.last_label_right / found.samples if found and found.samples else None


def _of_first_scorer(path: str) -> Callable[[Record], float | None]:
    return lambda record: next((attrgetter(path)(result) for result in record.open_set.values()), None)


def _rate(name: str, title: str, summary: str, **fields: Any) -> Metric:
    usual: dict[str, Any] = {"compute": attrgetter(f"metrics.{name}"), "factor": 100, "digits": 1, "bounds": (0, 1)}
    return Metric(name=name, title=title, summary=summary, **usual | fields)


def _detection(name: str, title: str, summary: str, **fields: Any) -> Metric:
    return _rate(name, title, summary, of_scorer=True, **{"compute": _of_first_scorer(name)} | fields)


def _cost(name: str, title: str, summary: str, factor: float = 1, digits: int = 0) -> Metric:
    fields: dict[str, Any] = {"factor": factor, "digits": digits, "bounds": (0, math.inf), "spread": False}
    return _rate(name, title, summary, compute=attrgetter(f"cost.{name}"), higher_is_better=False, **fields)


@hookimpl
def cl_bench_metrics() -> Iterator[Metric]:
    """In the order of a table's columns."""
    lower: dict[str, Any] = {"higher_is_better": False}
    area: dict[str, Any] = {"factor": 1, "digits": 3}
    unbounded: dict[str, Any] = {"factor": 1, "digits": 2, "bounds": (0, math.inf)}
    yield _rate("final_accuracy", "accuracy %", "Accuracy after the last experience, weighing each by its classes.")
    yield _rate(
        "average_incremental_accuracy",
        "average incremental %",
        "Accuracy on all that had been taught so far, averaged along the stream.",
    )
    yield _rate(
        "forgetting",
        "forgetting %",
        "How far an experience has fallen from its best, on average.",
        bounds=(-1, 1),
        **lower,
    )
    yield _rate("mse", "squared error", "The squared error of an output, summed over one image.", **unbounded, **lower)
    yield _rate(
        "ssim",
        "SSIM",
        "The structural similarity of an output and its target. 1 is a perfect match.",
        bounds=(-1, 1),
        **area,
    )
    yield _rate("psnr", "PSNR", "The peak signal-to-noise ratio of an output, in decibels.", **unbounded)
    yield _detection(
        "auroc", "far AUROC", "How often an input of another data set scores as more novel than a known one.", **area
    )
    yield _detection(
        "fpr95", "FPR95 %", "The unknown inputs that are accepted when 95% of the known ones are.", **lower
    )
    yield _detection(
        "oscr", "OSCR %", "The area under the curve of correct known inputs against accepted unknown ones."
    )
    yield _detection(
        "detected", "detected %", "The unknown inputs rejected at the threshold that keeps 95% of validation data."
    )
    yield _detection(
        "near_auroc",
        "near AUROC",
        "AUROC for classes of the same data set that have not been taught.",
        compute=_of_first_scorer("near.auroc"),
        **area,
    )
    yield _cost("train_seconds", "train s", "The seconds of training. They depend on the machine.")
    yield _cost("state_bytes", "state MB", "The size of all that the method carries between experiences.", 1e-6, 1)
    yield _cost("stored_samples", "stored", "The most real samples that it held at any point.")
    yield _cost("parameters", "parameters", "The number of weights in the final model.")
    yield _cost("train_flops", "train GFLOPs", "All the arithmetic of training, replay and fitting included.", 1e-9, 1)
    yield _cost("passes", "passes", "The most passes over an experience's real data.", 1, 2)
    yield _rate("pooled_accuracy", "pooled %", "The final accuracy over all test samples together.")
    yield _rate("balanced_accuracy", "balanced %", "The final accuracy of each class, averaged.")
    yield _detection(
        "fpr95_unknown",
        "FPR95 unknown %",
        "The known inputs that are rejected when 95% of the unknown ones are.",
        **lower,
    )
    yield _rate(
        "backward_transfer",
        "backward transfer %",
        "The change in an experience since it was learned, on average.",
        bounds=(-1, 1),
    )
    yield _rate(
        "anytime_accuracy", "anytime %", "Accuracy on the classes seen so far, averaged over evenly spaced exams."
    )
    yield _rate("prequential_accuracy", "prequential %", "Accuracy on each sample just before its label came.")
    yield _rate(
        "last_label_accuracy",
        "last-label %",
        "What last-label gets on this stream, by repeating the latest label. A method must beat it to show anything.",
        compute=last_label_accuracy,
        spread=False,
    )
    yield _rate("old_accuracy", "old %", "The final accuracy on the classes that came labelled.")
    yield _rate("new_accuracy", "new %", "The final accuracy on the classes that had to be discovered.")
    yield _rate("classes_found", "found %", "The share of the new classes that got a label.")
    yield _cost("labels_asked", "labels", "The labels that the policy asked for.")
    yield _rate(
        "forward_transfer",
        "forward transfer %",
        "Accuracy on an experience just before it is learned, less chance, on average.",
        compute=forward_transfer,
        bounds=(-1, 1),
    )
    yield _rate(
        "worst_case_accuracy",
        "worst case %",
        "Validation accuracy, with each old experience at its lowest. It needs --probe-every.",
        compute=worst_case_accuracy,
    )
