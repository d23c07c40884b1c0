"""Open-set metrics. A score is higher for more unknown, and an input is rejected if it is above the threshold."""

import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..storage.record import Detection, OpenSetExam, SourceDetection
from .metrics import mean

Scores = NDArray[Any]

FALSE_REJECT_RATE = 0.05
RATES = ("auroc", "fpr95", "fpr95_unknown", "oscr", "detected")


def auroc(known: Scores, unknown: Scores) -> float:
    """The share of pairs in which the unknown scores higher, with ties as a half. scikit-learn is slow to import."""
    ordered = np.sort(known)
    below, not_above = (np.searchsorted(ordered, unknown, side).sum() for side in ("left", "right"))
    return float((below + not_above) / (2 * len(known) * len(unknown)))


def fpr95(known: Scores, unknown: Scores) -> float:
    """The share of unknowns that are accepted when 95% of the known inputs are."""
    return float((unknown <= np.sort(known)[-(-95 * len(known) // 100) - 1]).mean())


def fpr95_unknown(known: Scores, unknown: Scores) -> float:
    """The share of known inputs that are rejected when 95% of the unknowns are: unknown is the positive class."""
    return fpr95(-unknown, -known)


def oscr(known: Scores, correct: Scores, unknown: Scores) -> float:
    """The area under the correct classification rate against the false positive rate (Dhamija et al. 2018)."""
    return auroc(known[correct.astype(bool)], unknown) * float(correct.mean()) if correct.any() else 0.0


def warn_if_too_few(samples: int, false_reject_rate: float = FALSE_REJECT_RATE) -> None:
    needed = math.ceil(round(1 / false_reject_rate, 9)) - 1
    if samples < needed:
        warnings.warn(
            f"There are {samples} validation samples, and a threshold that rejects at most "
            f"{100 * false_reject_rate:g}% of known inputs needs {needed}. Add training samples, or allow a "
            "higher rate.",
            stacklevel=1,
        )


def threshold(validation: Scores, false_reject_rate: float = FALSE_REJECT_RATE) -> float | None:
    """The score that a new known input exceeds with at most that probability, by the split-conformal rank.

    With too few scores no such promise is possible, and it is the highest of them.
    """
    if not len(validation):
        return None
    rank = math.ceil(round((len(validation) + 1) * (1 - false_reject_rate), 9))
    return float(np.sort(validation)[min(max(rank, 1), len(validation)) - 1])


def usual_scores(
    validation: Scores, answered: Scores, classes: int, weights: Scores | None = None
) -> tuple[Scores, Scores]:
    """How far each class's scores lie above the others', so that no class need bear most of the false rejects.

    A class's mean is trusted as far as its number of samples allows (Efron and Morris 1975). The second result has,
    for each sample, what its class would get without it: as much as is taken from a fresh sample's score.
    """
    present = np.bincount(answered, minlength=classes) > 0
    if len(validation) < 2 * present.sum() or present.sum() < 2:
        return np.zeros(classes), np.zeros(len(validation))
    weights = np.ones(len(validation)) if weights is None else weights
    own = np.array([weights, weights**2, weights * validation])
    sums = np.array([np.bincount(answered, values, classes) for values in own])

    def counts_and_means(sums: Scores) -> tuple[Scores, Scores]:
        total = np.where(sums[0] > 1e-9, sums[0], 0)
        return total**2 / np.maximum(sums[1], 1e-30), sums[2] / np.where(total, total, np.inf)

    counts, means = counts_and_means(sums)
    within = np.square(validation - means[answered]).sum() / (len(validation) - present.sum())
    between, level = max(0.0, means[present].var() - (within / counts[present]).mean()), means[present].mean()

    def trusted(counts: Scores, means: Scores) -> Scores:
        return np.asarray(counts * between / (counts * between + within + 1e-30) * (means - level))

    return trusted(counts, means), trusted(*counts_and_means(sums[:, answered] - own))


def average(detections: Iterable[Detection]) -> Detection:
    detections = list(detections)
    return Detection(**{rate: mean(getattr(detection, rate) for detection in detections) for rate in RATES})


def measure(
    validation: Scores, known: Scores, correct: Scores, near: Mapping[str, Scores], far: Mapping[str, Scores]
) -> OpenSetExam:
    limit = threshold(validation)
    by_source = {
        name: SourceDetection(
            kind="near" if name in near else "far",
            samples=len(unknown),
            auroc=auroc(known, unknown),
            fpr95=fpr95(known, unknown),
            fpr95_unknown=fpr95_unknown(known, unknown),
            oscr=oscr(known, correct, unknown),
            detected=None if limit is None else float((unknown > limit).mean()),
        )
        for name, unknown in {**near, **far}.items()
    }
    return OpenSetExam(
        **average(by_source[name] for name in far).model_dump(),
        threshold=limit,
        false_rejects=None if limit is None or not len(known) else float((known > limit).mean()),
        near=average(by_source[name] for name in near),
        by_source=by_source,
    )


def with_threshold(exam: OpenSetExam, limit: float | None, known: Scores, unknown: Mapping[str, Scores]) -> OpenSetExam:
    """The exam with the verdicts of another threshold, on these scores."""

    def above(scores: Scores) -> float | None:
        return float((scores > limit).mean()) if limit is not None and len(scores) else None

    exam = exam.model_copy(deep=True, update={"threshold": limit, "false_rejects": above(known)})
    for name, scores in unknown.items():
        exam.by_source[name].detected = above(scores)
    for kind, part in (("far", exam), ("near", exam.near)):
        part.detected = mean(one.detected for one in exam.by_source.values() if one.kind == kind)
    return exam
