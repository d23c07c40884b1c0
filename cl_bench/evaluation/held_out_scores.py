"""What is kept of the validation samples once they have been examined: their labels and their scores."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import torch

from ..io.media import Array
from . import openset


@dataclass(frozen=True)
class HeldOutScores:
    """A row for each validation sample."""

    experience: Array
    label: Array
    answered: Array
    temperature: Array
    """The one that was fitted when the sample was last examined."""
    scores: Mapping[str, Array]
    """Those of each scorer, as it gave them."""

    def __len__(self) -> int:
        return len(self.label)

    def _columns(self) -> dict[str, Array]:
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name != "scores"}

    def __getitem__(self, rows: Any) -> Self:
        columns = {name: values[rows] for name, values in self._columns().items()}
        return type(self)(**columns, scores={name: values[rows] for name, values in self.scores.items()})

    def after(self, earlier: Self | None) -> Self:
        if earlier is None:
            return self
        columns = {name: np.r_[getattr(earlier, name), values] for name, values in self._columns().items()}
        return type(self)(**columns, scores={name: np.r_[earlier.scores[name], s] for name, s in self.scores.items()})

    @property
    def mean_temperature(self) -> float:
        return float(np.exp(np.log(self.temperature).mean())) if len(self) else 1.0

    def usual(self, scorer: str, classes: int) -> Array:
        """What is taken from the scorer's scores, by the label that is answered."""
        return openset.usual_scores(self.scores[scorer], self.answered, classes)

    def to_dict(self) -> dict[str, Any]:
        scores = {name: torch.tensor(values) for name, values in self.scores.items()}
        return {name: torch.tensor(values) for name, values in self._columns().items()} | {"scores": scores}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        columns = {name: values.cpu().numpy() for name, values in stored.items() if name != "scores"}
        return cls(**columns, scores={name: values.cpu().numpy() for name, values in stored["scores"].items()})
