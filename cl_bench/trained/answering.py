"""A finished run's model, built again and ready to answer."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data.arrays import Array
from ..data.encoders import encoding_on
from ..data.tensors import as_tensor
from ..engine.agent import Agent
from ..planning.registry import Registry
from . import thresholds
from .inputs import Batch
from .saved import SavedRun

BLANK_SCORE = 1e30
"""The score of an image of one colour, or of silence, which is above every threshold."""


@dataclass(frozen=True)
class Answered:
    """What the model made of a batch. The rows of its faults hold zeros."""

    batch: Batch
    logits: Tensor
    """Of the classes taught, divided by the temperature."""
    scores: Array | None

    @property
    def usable(self) -> Array:
        return ~np.isin(np.arange(len(self.logits)), list(self.batch.faults))


class TrainedModel:
    def __init__(self, saved: SavedRun, registry: Registry) -> None:
        self.saved, self.record, self.registry = saved, saved.record, registry
        self.preprocessing = saved.preprocessing
        self.calibration = {name: scores.cpu().numpy() for name, scores in saved.content["calibration"].items()}
        self.temperature: float = json.loads(saved.content["history"]).get("temperature", 1.0)
        self.agent = Agent(saved.strategy, saved.scorers, saved.context, saved.record.seed, registry)
        self.agent.restore(saved.content["trainee"], saved.record.folder, "Use the code that trained it.")
        self.scorers = {scorer.name: scorer for scorer in self.agent.scorers}
        self.classes = [self.record.scenario.classes[label] for label in self.agent.taught]

    @property
    def rejects_blanks(self) -> bool:
        return self.preprocessing.medium != "table" and not self.preprocessing.blanks

    def threshold(
        self, scorer: str | None, rate: float | None = None, value: float | None = None
    ) -> thresholds.Threshold:
        return thresholds.choose(self.record.folder, self.calibration, scorer, rate, value)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Within the block, inputs can be converted."""
        with self.registry.active(), encoding_on(lambda: self.agent.context.device):
            yield

    def answer(self, batches: Iterable[Batch], scorer: str | None) -> Iterator[Answered]:
        self.agent.scorers = [self.scorers[scorer]] if scorer else []
        for batch in batches:
            count = len(batch.names)
            if len(batch.faults) == count:
                yield Answered(batch, torch.zeros(count, len(self.classes)), np.zeros(count) if scorer else None)
                continue
            answers = self.agent.answer(as_tensor(batch.x), torch.zeros(count, dtype=torch.long))
            scores = None if scorer is None else answers.scores[scorer].numpy()
            if scores is not None and self.rejects_blanks:
                scores[sorted(batch.faults.blank)] = BLANK_SCORE
            yield Answered(batch, answers.output[:, self.agent.taught] / self.temperature, scores)
