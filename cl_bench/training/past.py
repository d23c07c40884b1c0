"""What a run keeps of its data in place of samples, so that thresholds can be set again once the model has changed.

The validation samples leave their scores. To learn how those would move, the model scores each class's stand-ins when
the scores are taken, and again later.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from ..evaluation.held_out_scores import HeldOutScores
from ..io.media import Array
from .class_summaries import ClassSummaries

MOST_SCORES = 20_000
Scoring = Callable[[Array], Mapping[str, Array]]
"""Each scorer's scores for some inputs, under the model as it is now."""


class ScoreReference(NamedTuple):
    """How one scorer scores the stand-ins."""

    means: Array
    """For each label. NaN where there is no stand-in."""
    spread: float
    """Within the classes."""


def anchors_of(summaries: ClassSummaries, shape: tuple[int, ...], scoring: Scoring) -> dict[str, ScoreReference]:
    stand_ins, anchors = summaries.stand_ins(shape), {}
    counts = np.bincount(stand_ins.y)
    for name, scores in scoring(stand_ins.x).items() if len(stand_ins) else ():
        means = np.bincount(stand_ins.y, scores) / np.where(counts, counts, np.nan)
        anchors[name] = ScoreReference(means, float(np.abs(scores - means[stand_ins.y]).mean()))
    return anchors


def moved(scores: Array, labels: Array, before: ScoreReference, after: ScoreReference) -> Array:
    """Each score follows its class's stand-ins or, if that has none, those of all the classes."""

    def levels(anchor: ScoreReference) -> Array:
        means = np.r_[anchor.means, np.nan][labels.clip(max=len(anchor.means))]
        return np.where(np.isnan(means), np.nanmean(anchor.means), means)

    stretch = after.spread / before.spread if min(before.spread, after.spread) > 0 else 1.0
    return np.asarray(levels(after) + stretch * (scores - levels(before)))


@dataclass(frozen=True)
class Calibration:
    summaries: ClassSummaries
    held_out: HeldOutScores
    anchors: Mapping[str, ScoreReference]
    """From when `held_out` was scored."""
    sizes: Mapping[int, int]
    """How many samples of each label the model has learned. A label that an earlier release taught is missing."""

    @classmethod
    def taken(
        cls,
        summaries: ClassSummaries,
        held_out: HeldOutScores,
        sizes: Mapping[int, int],
        shape: tuple[int, ...],
        scoring: Scoring,
    ) -> Self:
        """`held_out` must be of the model that `scoring` asks."""
        kept = np.sort(np.random.RandomState(0).permutation(len(held_out))[:MOST_SCORES])
        return cls(summaries, held_out[kept], anchors_of(summaries, shape, scoring), sizes)

    def carried(self, shape: tuple[int, ...], scoring: Scoring) -> HeldOutScores:
        """About the scores that the validation samples would get now."""
        now, held_out = anchors_of(self.summaries, shape, scoring), self.held_out
        scores = {name: moved(held_out.scores[name], held_out.label, self.anchors[name], now[name]) for name in now}
        return replace(held_out, scores={**held_out.scores, **scores})

    def to_dict(self) -> dict[str, Any]:
        return {
            "summaries": self.summaries.to_dict(),
            "held_out": self.held_out.to_dict(),
            "anchors": {name: [torch.tensor(means), spread] for name, (means, spread) in self.anchors.items()},
            "sizes": dict(self.sizes),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        anchors = {
            name: ScoreReference(means.cpu().numpy(), spread) for name, (means, spread) in stored["anchors"].items()
        }
        summaries, held_out = ClassSummaries.from_dict(stored["summaries"]), HeldOutScores.from_dict(stored["held_out"])
        return cls(summaries, held_out, anchors, stored["sizes"])
