"""Moving stored answers as a change to the model has moved its answers to other inputs of their class."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..io.media import Array
from .held_out import FAR_BEHIND, HeldOut, at

_FEWEST_OWN = 20  # real samples of a class, below which it follows those of all the classes


class Change(NamedTuple):
    """The answers of two models to the same inputs."""

    before: HeldOut
    after: HeldOut


def moved_by_rank(values: Array, before: Array, after: Array) -> Array:
    """Each value moves as far as the one of the same rank does, from among `before` to among `after`."""
    ranked = np.sort(before)
    return np.asarray(values + np.interp(values, ranked, np.sort(after) - ranked))


def _margins(rows: HeldOut) -> Array:
    """The lead of the answer over the next best. It is negative if the answer is wrong."""
    return np.asarray(np.where(rows.correct, -1, 1) * rows.gaps[:, 0], np.float64)


def moved_with_partners(rows: HeldOut, change: Change) -> tuple[Array, Array]:
    """The gaps and the correctness of each row, changed as those of an input that was about as sure and as right."""
    before, after = change
    order, random = _margins(before).argsort(), np.random.RandomState(len(rows))
    place = np.searchsorted(_margins(before)[order], _margins(rows)) + random.randint(-2, 2, len(rows))
    partners = order[place.clip(0, len(order) - 1)]
    was, now = before.gaps[partners].astype(np.float64), after.gaps[partners].astype(np.float64)
    # Gaps change in proportion. The offset steadies the ratio of two that are near zero.
    offset = 0.2 * np.median(np.abs(before.gaps[:, 0])) + 1e-9
    ratio = np.where(np.minimum(rows.gaps, was) > FAR_BEHIND / 2, (rows.gaps - offset) / (was - offset), 1)
    gaps = -np.sort(-((now - offset) * ratio + offset).clip(FAR_BEHIND, 0), 1)
    alike = before.correct[partners] == rows.correct
    return np.where(np.isnan(rows.gaps), np.nan, gaps), np.where(alike, after.correct[partners], rows.correct)


def growing(old: Mapping[int, int], new: Mapping[int, int]) -> list[int]:
    """The classes that have grown at least half as fast as the model."""
    labels, rate = np.array(list(old), np.int64), sum(new.values()) / max(1, sum(old.values())) - 1
    return list(labels[at(new, labels, 0) / at(old, labels, 1) - 1 > rate / 2])


def carried(rows: HeldOut, draws: Change, real: Change | None = None) -> HeldOut:
    """A class follows the `real` samples if they have it, or else its own draws, or else all the draws.

    Draws show well what other classes do to it. They do not show how much better it is known from more of its own.
    """
    if not len(draws.before) or not len(rows):
        return rows
    width = max(1, *(part.gaps.shape[1] for part in (rows, *draws)))
    rows, scores = rows.with_gaps(width), {name: values.copy() for name, values in rows.scores.items()}
    gaps, correct = rows.gaps.copy(), rows.correct.copy()
    for label in np.unique(rows.label):
        change, fewest = (real, _FEWEST_OWN) if real and label in real.before.label else (draws, 1)
        own, alike = rows.label == label, change.before.label == label
        change = Change(*((part[alike] if alike.sum() >= fewest else part).with_gaps(width) for part in change))
        for name, values in scores.items():
            values[own] = moved_by_rank(values[own], change.before.scores[name], change.after.scores[name])
        gaps[own], correct[own] = moved_with_partners(rows[own], change)
    return replace(rows, scores=scores, gaps=gaps, correct=correct)
