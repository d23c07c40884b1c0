"""The figures that a leaderboard has for each row, and what each of them means."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...common.errors import UsageError
from ...common.wording import suggest


class Measure(NamedTuple):
    title: str
    meaning: str
    factor: float = 100
    digits: int = 1
    lower_is_better: bool = False
    spread: bool = True
    """Whether a table shows how it varies from seed to seed."""

    bounds: tuple[float, float] = (0, 1)
    """The values that it can take."""

    def text(self, value: float) -> str:
        return f"{value * self.factor:z,.{self.digits}f}"


def _cost(title: str, meaning: str, factor: float = 1, digits: int = 0) -> Measure:
    return Measure(title, meaning, factor, digits, lower_is_better=True, spread=False, bounds=(0, math.inf))


MEASURES = {
    "final_accuracy": Measure("accuracy %", "Accuracy after the last experience, weighing each by its classes."),
    "average_incremental_accuracy": Measure(
        "average incremental %", "Accuracy on all that had been taught so far, averaged along the stream."
    ),
    "forgetting": Measure(
        "forgetting %", "How far an experience has fallen from its best, on average.", 100, 1, True, bounds=(-1, 1)
    ),
    "mse": Measure(
        "squared error", "The squared error of an output, summed over one image.", 1, 2, True, bounds=(0, math.inf)
    ),
    "ssim": Measure(
        "SSIM", "The structural similarity of an output and its target. 1 is a perfect match.", 1, 3, bounds=(-1, 1)
    ),
    "psnr": Measure("PSNR", "The peak signal-to-noise ratio of an output, in decibels.", 1, 2, bounds=(0, math.inf)),
    "auroc": Measure(
        "far AUROC", "How often an input of another data set scores as more novel than a known one.", 1, 3
    ),
    "fpr95": Measure("FPR95 %", "The unknown inputs that are accepted when 95% of the known ones are.", 100, 1, True),
    "oscr": Measure("OSCR %", "The area under the curve of correct known inputs against accepted unknown ones."),
    "detected": Measure(
        "detected %", "The unknown inputs rejected at the threshold that keeps 95% of validation data."
    ),
    "near_auroc": Measure("near AUROC", "AUROC for classes of the same data set that have not been taught.", 1, 3),
    "train_seconds": _cost("train s", "The seconds of training. They depend on the machine."),
    "state_bytes": _cost("state MB", "The size of all that the method carries between experiences.", 1e-6, 1),
    "stored_samples": _cost("stored", "The most real samples that it held at any point."),
    "parameters": _cost("parameters", "The number of weights in the final model."),
    "train_flops": _cost("train GFLOPs", "All the arithmetic of training, replay and fitting included.", 1e-9, 1),
    "passes": _cost("passes", "The most passes over an experience's real data.", 1, 2),
    "pooled_accuracy": Measure("pooled %", "The final accuracy over all test samples together."),
    "balanced_accuracy": Measure("balanced %", "The final accuracy of each class, averaged."),
    "fpr95_unknown": Measure(
        "FPR95 unknown %", "The known inputs that are rejected when 95% of the unknown ones are.", 100, 1, True
    ),
    "backward_transfer": Measure(
        "backward transfer %", "The change in an experience since it was learned, on average.", bounds=(-1, 1)
    ),
    "anytime_accuracy": Measure("anytime %", "Accuracy on the classes seen so far, averaged over evenly spaced exams."),
    "old_accuracy": Measure("old %", "The final accuracy on the classes that came labelled."),
    "new_accuracy": Measure("new %", "The final accuracy on the classes that had to be discovered."),
    "classes_found": Measure("found %", "The share of the new classes that got a label."),
    "labels_asked": _cost("labels", "The labels that the policy asked for."),
}
FAR = ("auroc", "fpr95", "oscr", "detected", "fpr95_unknown")
OPEN_SET = (*FAR, "near_auroc")
COSTS = ("train_seconds", "state_bytes", "stored_samples", "parameters", "train_flops", "passes", "labels_asked")


def check_metrics(names: Sequence[str]) -> None:
    for name in (name for name in names if name not in MEASURES):
        raise UsageError(f"There is no metric {name!r}.{suggest(name, MEASURES)}\nChoose from {', '.join(MEASURES)}.")
