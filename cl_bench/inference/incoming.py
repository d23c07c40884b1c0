"""Examining a model on the rows that it is about to learn, and saying what that and the learning have shown."""

import math
import warnings

import numpy as np

from ..calibration.calibration import Calibration
from ..calibration.held_out import HeldOut
from ..common.wording import listed, some
from ..data.arrays import Samples
from ..io.media import FEWEST_ROWS, Array
from ..storage.record import ClassChange, Incoming, Record
from .model import TrainedModel

MOST_EXAMINED = 5000
_FAR = 0.05  # from the accuracy or the rate of rejects that was expected
_SURE = 3.3  # standard errors
_FAMILIAR = 0.15  # more samples than usual that score below the median of learned ones
_FALL = 0.1  # of a class's accuracy


def examine(model: TrainedModel, calibration: Calibration, samples: Samples) -> Incoming | None:
    """`samples` are in the form of this model's inputs, and may be of any class."""
    samples = samples.of_classes(set(model.taught) - set(model.record.changes.retired))
    if not len(samples):
        return None
    samples = samples[np.sort(np.random.RandomState(0).permutation(len(samples))[:MOST_EXAMINED])]
    rows, stored = model.held_out(samples), calibration.held_out
    with warnings.catch_warnings(action="ignore"):  # which `predict` gives
        limit = model.threshold(None)
    accuracy, rejected, usual_rejected = float(rows.correct.mean()), None, None
    if limit.scorer is not None and limit.value is not None:
        rejected = float((calibration.final_scores(rows, limit.scorer) > limit.value).mean())
    stored = None if stored is None else stored[np.isin(stored.label, rows.label)]
    if stored is None or not len(stored):
        return Incoming(samples=len(rows), accuracy=accuracy, rejected=rejected)
    # The stored answers are weighed to the mix of classes that has come.
    weights = stored.weights(calibration.sizes)
    weights *= np.bincount(rows.label)[stored.label] / np.bincount(stored.label, weights)[stored.label]
    expected, counts = float(np.average(stored.correct, weights=weights)), (len(rows), len(stored))
    drifted = _is_far_above(1 - accuracy, 1 - expected, *counts)
    if rejected is not None and limit.scorer is not None:
        above = calibration.final_scores(stored, limit.scorer) > limit.value
        usual_rejected = float(np.average(above, weights=weights))
        drifted |= _is_far_above(rejected, usual_rejected, *counts)
    return Incoming(
        samples=len(rows),
        accuracy=accuracy,
        rejected=rejected,
        expected_accuracy=expected,
        expected_rejected=usual_rejected,
        drifted=drifted,
        moved=_moved_columns(model, calibration, samples),
        familiar=_score_as_if_learned(rows, calibration),
    )


def _is_far_above(found: float, expected: float, count: int, behind: int) -> bool:
    """Two shares, of `count` samples and of those `behind` the expected one."""
    both = (found * count + expected * behind + 1) / (count + behind + 2)
    error = math.sqrt(both * (1 - both) * (1 / count + 1 / behind))
    return found - expected > max(_FAR, _SURE * error, (FEWEST_ROWS - 1) / count)


def _score_as_if_learned(rows: HeldOut, calibration: Calibration) -> bool:
    """Where learned rows score much as fresh ones do, an overlap cannot be told, and hardly moves a threshold."""
    if calibration.learned_level is None:
        return False
    (level, usual), scorer = calibration.learned_level, next(iter(calibration.scores))
    found = float(np.mean(calibration.final_scores(rows, scorer) < level))
    far = found > usual + _FAMILIAR and _is_far_above(found, usual, len(rows), len(calibration.scores[scorer]))
    return far and usual < 0.5 - _FAMILIAR


def _moved_columns(model: TrainedModel, calibration: Calibration, samples: Samples) -> list[str]:
    """Those whose mean or spread, within the classes, is far from what it was."""
    gaussians, columns = calibration.gaussians.of_label, model.transform.features_by_column()
    samples = samples.of_classes(label for label, one in gaussians.items() if one.rows >= FEWEST_ROWS)
    if not columns or len(samples) < FEWEST_ROWS:
        return []
    own = {label: gaussians[label].resized(samples.x.shape[1]) for label in samples.labels}
    means, variances = (np.array([own[label][part] for label in samples.y.tolist()]) for part in (1, 2))
    z: Array = (samples.x - means) / np.sqrt(variances.mean(0) + 1e-3)
    behind = sum(one.rows for one in own.values())
    # A column may move one way in one class and the other way in another.
    shifts = [(samples.y == label).mean() * z[samples.y == label].mean(0) ** 2 for label in own]
    chance = len(own) * (1 / len(z) + 1 / behind)
    distance = np.maximum(
        np.sum(shifts, 0) / max(0.25, _SURE**2 * chance), (np.median(z**2, 0) - 1) / (1 + 30 * chance)
    )
    furthest = {name: distance[features].mean() for name, features in columns.items()}
    return sorted((name for name in furthest if furthest[name] > 1), key=lambda name: -furthest[name])[:10]


def warn_of_changes(record: Record) -> None:
    if (incoming := record.incoming) is not None and incoming.drifted:
        figures = f"{incoming.accuracy:.0%} right, where {incoming.expected_accuracy:.0%} was expected"
        if incoming.rejected is not None:
            figures += f", and rejects {incoming.rejected:.0%}, where {incoming.expected_rejected:.0%} was"
        moved = f" These columns have moved: {some(incoming.moved)}." if incoming.moved else ""
        could_fade = record.strategy.config.get("half_life", "has no such option") is None
        remedy = " If the change is real, a model trained with strategy.half_life=auto follows it." * could_fade
        warnings.warn(
            f"The data has drifted. Of the new samples of its classes, the old model gets {figures}.{moved} If the "
            f"new data is at fault, go on from the old run.{remedy}",
            stacklevel=1,
        )
    if incoming is not None and incoming.familiar:
        warnings.warn(
            "The new samples score as ones that the model has learned, so the data may overlap an earlier file. Such "
            "rows count twice, and flatter the accuracy. The threshold is not set on them.",
            stacklevel=1,
        )
    _warn_of_falls(record.old_classes)


def _warn_of_falls(changes: dict[str, ClassChange]) -> None:
    """A few samples that turn are no evidence, unless they are all that the class has."""
    drops = {name: change.before - (change.after or 0) for name, change in changes.items()}
    fallen = [
        name
        for name, change in changes.items()
        if drops[name] > _FALL and round(drops[name] * change.samples) >= (FEWEST_ROWS if change.after else 2)
    ]
    if fallen:
        worst = sorted(fallen, key=lambda name: -drops[name])[:5]
        shown = listed(f"{name} from {changes[name].before:.0%} to {changes[name].after:.0%}" for name in worst)
        basis = ", on inputs made up from their Gaussians" if any(changes[name].stand_ins for name in worst) else ""
        warnings.warn(
            f"The accuracy of {len(fallen)} old class(es) fell{basis}: {shown}. The old run is still there. Add "
            "samples of these to the new data, or train a strategy that forgets less.",
            stacklevel=1,
        )
