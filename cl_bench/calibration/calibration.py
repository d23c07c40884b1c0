"""The scores behind a model's thresholds, and its temperature."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch

from ..evaluation import openset
from ..evaluation.temperature import temperature
from ..io.media import Array
from ..storage.record import CalibrationInfo
from .class_gaussians import ClassGaussians
from .held_out import HeldOut, effective_count

ENOUGH_SCORES = 500
"""With fewer behind a threshold, a run gives an interval for its false rejects."""
_FEWEST_FOR_TEMPERATURE, _FEWEST_FOR_LEVEL = 50, 20


@dataclass(frozen=True, kw_only=True)
class Calibration:
    scores: Mapping[str, Array] = field(default_factory=dict)
    """Each scorer's scores of known samples that the model had not learned, less what is `usual`."""
    weights: Array | None = None
    """Of those samples. Without weights, the threshold is the exam's, by the split-conformal rank."""
    usual: Mapping[str, Array] = field(default_factory=dict)
    """For each scorer, what is taken from the score of a sample that gets each label."""
    temperature: float = 1.0
    """What the logits are divided by."""
    held_out: HeldOut | None = None
    """On the user's own data: the answers that the fields above were fitted to."""
    gaussians: ClassGaussians = field(default_factory=ClassGaussians)
    sizes: Mapping[int, int] = field(default_factory=dict)
    """How many samples of each label the model has learned. A label that an earlier release taught is missing."""
    learned_level: tuple[float, float] | None = None
    """The first scorer's median on learned samples, and the share of held-out ones that score below it."""
    stale: bool = False
    """True if an earlier release took the scores before the model had learned its last rows."""

    def threshold(self, scorer: str, rate: float = openset.FALSE_REJECT_RATE) -> float | None:
        if self.weights is None or not len(self.weights):
            return openset.threshold(self.scores[scorer], rate)
        return weighted_threshold(self.scores[scorer], self.weights, rate)

    def summary(self) -> CalibrationInfo:
        count = len(next(iter(self.scores.values()), ())) if self.weights is None else effective_count(self.weights)
        few = bool(self.scores) and 0 < count < ENOUGH_SCORES
        return CalibrationInfo(scores=round(count), interval=rate_interval(round(count)) if few else None)

    def set_on(self, held_out: HeldOut) -> Self:
        """With thresholds from these answers alone. Each sample keeps its score and its confidence."""
        scores = {name: self.final_scores(held_out, name) for name in held_out.scores}
        return replace(self, scores=scores, weights=np.ones(len(held_out)), held_out=held_out, stale=False)

    def final_scores(self, rows: HeldOut, scorer: str) -> Array:
        """As `predict` gives them."""
        return rows.scores[scorer] - (self.usual[scorer][rows.answered] if scorer in self.usual else 0)

    def with_learned_level(self, learned: HeldOut, held_out: HeldOut) -> Self:
        """From answers to like samples, of which the model has learned only the first. Too few change nothing."""
        if not self.scores or min(len(learned), len(held_out)) < _FEWEST_FOR_LEVEL:
            return self
        scorer = next(iter(self.scores))
        level = float(np.median(self.final_scores(learned, scorer)))
        return replace(self, learned_level=(level, float(np.mean(self.final_scores(held_out, scorer) < level))))

    def fitted(self, held_out: HeldOut, classes: int, retired: Collection[int], *, even: bool) -> Self:
        """Fitted to `held_out`. With `even`, a score is taken relative to what is usual for the label answered."""
        held_out = HeldOut.from_dict(held_out.thinned(self.sizes).to_dict())  # rounded as it will be stored
        rows = held_out[~np.isin(held_out.label, list(retired))]
        weights = rows.weights(self.sizes)
        weights = weights.clip(max=4 * weights.mean()) if len(rows) else weights
        usual, scores = {}, dict(rows.scores)
        for name, values in rows.scores.items() if even else ():
            usual[name], own = openset.usual_scores(values, rows.answered, classes, weights)
            scores[name] = values - own
        fitted = self._temperature(rows, weights)
        return replace(self, scores=scores, weights=weights, usual=usual, temperature=fitted, held_out=held_out)

    def _temperature(self, rows: HeldOut, weights: Array) -> float:
        usable = ~np.isnan(rows.gaps).any(1)
        if usable.sum() < min(len(rows), _FEWEST_FOR_TEMPERATURE) or not len(rows):
            return self.temperature
        parts = (torch.from_numpy(values[usable]) for values in (rows.gaps, rows.correct, weights))
        return temperature(*parts)

    def to_dict(self) -> dict[str, Any]:
        return {
            "scores": {name: torch.tensor(values) for name, values in self.scores.items()},
            "weights": None if self.weights is None else torch.tensor(self.weights),
            "usual": {name: torch.tensor(values) for name, values in self.usual.items()},
            "temperature": self.temperature,
            "held_out": None if self.held_out is None else self.held_out.to_dict(),
            "gaussians": self.gaussians.to_dict(),
            "sizes": dict(self.sizes),
            "learned_level": self.learned_level,
            "stale": self.stale,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            scores={name: values.numpy() for name, values in stored["scores"].items()},
            weights=None if stored["weights"] is None else stored["weights"].numpy(),
            usual={name: values.numpy() for name, values in stored["usual"].items()},
            temperature=stored["temperature"],
            held_out=None if stored["held_out"] is None else HeldOut.from_dict(stored["held_out"]),
            gaussians=ClassGaussians.from_dict(stored["gaussians"]),
            sizes=stored["sizes"],
            learned_level=stored["learned_level"],
            stale=stored["stale"],
        )


def weighted_threshold(scores: Array, weights: Array, rate: float) -> float:
    """The score that a new known input exceeds at that rate. The k-th of n equal ones stands at k / (n + 1)."""
    order = scores.argsort()
    weights, one_more = weights[order], weights.sum() / effective_count(weights)
    places = (weights.cumsum() - weights / 2 + one_more / 2) / (weights.sum() + one_more)
    return float(np.interp(1 - rate, places, scores[order]))


def rate_interval(count: int, rate: float = openset.FALSE_REJECT_RATE) -> tuple[float, float]:
    """Where the true rate of a threshold from `count` scores lies, nine times in ten (Vovk 2012)."""
    from scipy.special import betaincinv

    above = max(1.0, rate * (count + 1))
    low, high = betaincinv(above, max(1.0, count + 1 - above), [0.05, 0.95])
    return float(low), float(high)
