"""What a model made of samples that it had not learned. The samples themselves are not kept."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..data.arrays import Samples
from ..io.media import Array

MOST_ROWS = 2000
FAR_BEHIND = -1e12


@dataclass(frozen=True)
class HeldOut:
    """A row for each sample."""

    label: Array
    answered: Array
    correct: Array
    gaps: Array
    """How far each of the next highest logits lies below the highest. NaN if that was not stored."""
    scores: Mapping[str, Array]
    """Those of each scorer, as it gave them."""
    experience: Array
    stands_for: Array
    """How many of the learned samples."""
    class_size: Array
    """How many samples of its class the model had learned when it answered."""

    @classmethod
    def of(cls, label: Array, answered: Array, correct: Array, top: Tensor, scores: Mapping[str, Array]) -> Self:
        """`top` has the highest logits of each sample, in falling order."""
        gaps, ones = (top[:, 1:] - top[:, :1]).clamp(min=FAR_BEHIND).numpy(), np.ones(len(label), np.float32)
        return cls(label, answered, correct, gaps, scores, np.zeros(len(label), np.int32), ones, ones)

    def __len__(self) -> int:
        return len(self.label)

    def _columns(self) -> dict[str, Array]:
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name != "scores"}

    def __getitem__(self, rows: Any) -> Self:
        columns = {name: values[rows] for name, values in self._columns().items()}
        return type(self)(**columns, scores={name: values[rows] for name, values in self.scores.items()})

    def with_gaps(self, count: int) -> Self:
        """A model that has gained classes has more logits."""
        more = max(0, count - self.gaps.shape[1])
        return replace(self, gaps=np.pad(self.gaps, ((0, 0), (0, more)), constant_values=FAR_BEHIND))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        parts = [part.with_gaps(max(one.gaps.shape[1] for one in parts)) for part in parts]
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._columns()}
        scores = {name: np.concatenate([part.scores[name] for part in parts]) for name in parts[-1].scores}
        return cls(**columns, scores=scores)

    def standing_for(self, counts: Mapping[int, float], experience: int) -> Self:
        """As a sample of an experience that has `counts` samples of each label."""
        share = at(counts, self.label, 1) / np.bincount(self.label, minlength=1)[self.label]
        return replace(self, stands_for=share.astype(np.float32), experience=np.full(len(self), experience, np.int32))

    def answered_at(self, sizes: Mapping[int, int]) -> Self:
        """By a model that has learned so many samples of each label."""
        return replace(self, class_size=at(sizes, self.label, 1).astype(np.float32))

    def weights(self, sizes: Mapping[int, int]) -> Array:
        """Each class counts as its size, and within it a row counts less the more the class has changed since."""
        growth = at(sizes, self.label, self.class_size) / self.class_size
        recent = self.stands_for * np.minimum(growth, 1 / growth) ** 2
        totals, counted = (np.bincount(self.label, values, 1)[self.label] for values in (recent, self.stands_for))
        return np.asarray(recent / totals * at(sizes, self.label, counted))

    def thinned(self, sizes: Mapping[int, int]) -> Self:
        """Up to `MOST_ROWS`, by priority sampling (Duffield et al. 2007). A row that stays stands in for the others."""
        if len(self) <= MOST_ROWS:
            return self
        weights = self.weights(sizes)
        priorities = weights / np.random.RandomState(len(self)).uniform(1e-9, 1, len(self))
        limit = np.sort(priorities)[-MOST_ROWS - 1]
        more = np.maximum(1, limit / weights).astype(np.float32)
        return replace(self, stands_for=self.stands_for * more)[priorities > limit]

    def to_dict(self) -> dict[str, Any]:
        columns: dict[str, Any] = {name: torch.tensor(values) for name, values in self._columns().items()}
        scores = {name: torch.tensor(values) for name, values in self.scores.items()}
        return columns | {"gaps": columns["gaps"].bfloat16(), "scores": scores}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        columns = {name: values.numpy() for name, values in stored.items() if name not in ("scores", "gaps")}
        scores = {name: values.numpy() for name, values in stored["scores"].items()}
        return cls(**columns, gaps=stored["gaps"].float().numpy(), scores=scores)


Answering = Callable[[Samples], HeldOut]
"""What the model, as it is now, makes of some samples."""


def at(table: Mapping[int, float], labels: Array, default: Any) -> Array:
    """The value of each of `labels`. `default` is a number, or one for each."""
    found = np.array([table.get(label, np.nan) for label in labels.tolist()], np.float64)
    return np.where(np.isnan(found), default, found)


def effective_count(weights: Array) -> float:
    """How many samples of equal weight would tell as much (Kish 1965)."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if len(weights) else 0.0
