"""The sealed exam: one shuffled pool of inputs goes in, answers come out, and the labels never leave this folder."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from ..common.models import Model
from ..data.batching import as_tensor
from ..data.streams import Stream
from ..io.lazy_images import join
from ..io.media import Array
from ..plugin.learner import Artifact
from ..storage.answer_sheets import AnswerSheet
from ..storage.record import OpenSetExam, PerExperience
from .answers import Answers, Choice
from .metrics import accuracy_so_far

Answerer = Callable[[Tensor, Tensor, Choice | None], Answers]
"""Answers a pool of inputs and their task ids. With a `Choice`, it returns what that keeps of the logits."""


class ExamResult(Model):
    """The result of one exam."""

    rows: dict[str, PerExperience]
    """For each measure, its value on each experience."""
    open_set: dict[str, OpenSetExam]
    pooled_accuracy: float | None = None
    balanced_accuracy: float | None = None

    def accuracy(self, labels: Sequence[Sequence[int]]) -> float | None:
        """`labels` has those of each experience so far."""
        return accuracy_so_far(self.rows["accuracy"], labels, self.balanced_accuracy)


@dataclass(frozen=True)
class Section:
    role: Literal["test", "validation", "near", "far", "none"]
    x: Array
    y: Array | None = None
    experience: int = 0
    source: str = ""


class Exam(ABC):
    """The exam after experience `index`."""

    def __init__(self, stream: Stream, index: int, sections: Sequence[Section]) -> None:
        self._stream, self._index = stream, index
        self._sections = [section for section in sections if len(section.x)]
        self._ends = np.cumsum([0, *(len(section.x) for section in self._sections)])
        self.scores: dict[str, dict[str, Array]] = {}
        """Once it has run: each scorer's scores for `validation`, `known` and each source of unknowns."""
        self.usual_scores: dict[str, Array] = {}
        """Once it has run, with `even_rejects`: what was taken from each scorer's scores, by the label answered."""
        self.temperature = 1.0
        """Once the last has run: what the logits must be divided by to give calibrated probabilities."""
        self.artifacts: list[Artifact] = []
        """Once it has run: what it has for the report."""
        self.sheet: AnswerSheet | None = None
        """Once a classifier's has run: its answers."""

    def __len__(self) -> int:
        return int(self._ends[-1])

    def run(self, answer: Answerer, seed: int) -> ExamResult:
        sections = self._sections
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(seed))
        task = torch.from_numpy(self._each_row([section.experience * self._stream.task_labels for section in sections]))
        pool = as_tensor(join([section.x for section in sections])[order.numpy()])
        return self._judge(self._ask(answer, pool, task[order])[order.argsort()])

    @abstractmethod
    def _ask(self, answer: Answerer, pool: Tensor, task: Tensor) -> Answers: ...

    @abstractmethod
    def _judge(self, answers: Answers) -> ExamResult:
        """The answers are in the order of the sections."""

    def diagnose(self, model: nn.Module, device: torch.device) -> dict[str, PerExperience]:
        """Further measures, of what else the model can do. It is in eval mode."""
        return {}

    def _each_row(self, values: Sequence[Any]) -> Array:
        """From a value for each section."""
        return np.repeat(values, np.diff(self._ends))

    def _parts(self, *roles: str) -> Iterator[tuple[Section, slice]]:
        spans = (slice(start, end) for start, end in itertools.pairwise(self._ends.tolist()))
        return ((section, span) for section, span in zip(self._sections, spans, strict=True) if section.role in roles)

    def _row(self, values: Iterable[tuple[Section, float | None]]) -> PerExperience:
        row: PerExperience = [None] * len(self._stream.experiences)
        for section, value in values:
            row[section.experience] = value
        return row
