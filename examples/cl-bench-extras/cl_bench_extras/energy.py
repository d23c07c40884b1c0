"""The energy score: -T log sum exp(logits / T), over the classes that have been taught."""

from typing import Any

import torch
from avalanche.core import SupervisedPlugin


class EnergyScorer(SupervisedPlugin):
    def __init__(self, temperature: float) -> None:
        super().__init__()
        self.temperature = temperature
        self.taught: list[int] = []

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.taught = sorted({*self.taught, *strategy.experience.classes_in_this_experience})

    def score(self, model: torch.nn.Module, x: torch.Tensor) -> torch.Tensor:
        return -self.temperature * torch.logsumexp(model(x)[:, self.taught] / self.temperature, 1)

    def state_dict(self) -> dict[str, list[int]]:
        return {"taught": self.taught}

    def load_state_dict(self, state: dict[str, list[int]]) -> None:
        self.taught = state["taught"]
