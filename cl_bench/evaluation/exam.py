"""The sealed exam: one shuffled pool of inputs goes in, answers come out, and the labels never leave this module."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ..common.models import Model
from ..data.arrays import Array
from ..data.rows import join
from ..data.streams import Stream
from ..data.tensors import as_floats, as_tensor
from ..interface.learner import Artifact
from ..networks.vae import without_targets
from ..results.record import OpenSetExam, Row
from . import openset
from .answers import Answers, Choice
from .calibration import TOP, temperature
from .reconstruction import reconstruction_metrics, side_by_side

UNTAUGHT = "untaught classes"


Answerer = Callable[[Tensor, Tensor, Choice | None], Answers]
"""Answers a pool of inputs and their task ids. With a `Choice`, it returns what that keeps of the logits."""


class ExamResult(Model):
    """The result of one exam."""

    rows: dict[str, Row]
    """For each measure, its value on each experience."""
    open_set: dict[str, OpenSetExam]
    pooled_accuracy: float | None = None
    balanced_accuracy: float | None = None


@dataclass(frozen=True)
class _Section:
    role: Literal["test", "validation", "near", "far"]
    x: Array
    y: Array | None = None
    experience: int = 0
    source: str = ""


class Exam:
    """The exam after experience `index`. `taught` are the labels that may be answered, if not all so far.

    The `last` one also gives what the confidence is calibrated on.
    """

    def __init__(
        self, stream: Stream, index: int, *, labels: bool, scored: bool, taught: Sequence[int] = (), last: bool = False
    ) -> None:
        self._stream = stream
        self._index = index
        self._labels = labels
        self._calibrates = last and labels and not stream.task_labels
        self._taught = list(taught) or sorted(
            {label for past in stream.experiences[: index + 1] for label in past.labels}
        )
        self._sections = [section for section in self._compose(scored) if len(section.x)]
        self._ends = np.cumsum([0, *(len(section.x) for section in self._sections)])
        self.scores: dict[str, dict[str, Array]] = {}
        """Once it has run: each scorer's scores for `validation`, `known` and each source of unknowns."""
        self.temperature = 1.0
        """Once the last has run: what the logits must be divided by to give calibrated probabilities."""
        self.reconstructions: Artifact | None = None
        """Once it has run, if there are images and no labels: a few inputs, and what was made of them."""

    def _compose(self, scored: bool) -> list[_Section]:
        stream, taught = self._stream, set(self._taught)
        sections, untaught = [], []
        for i, experience in enumerate(stream.experiences):
            test, validation = experience.test, experience.validation
            if i <= self._index or (self._labels and not stream.task_labels and taught.issuperset(experience.labels)):
                sections.append(_Section("test", test.x, test.y, i))
            elif scored and stream.open_world and self._labels:
                fresh = taught.isdisjoint(experience.labels)
                untaught.append(test.x if fresh else test.x[~np.isin(test.y, self._taught)])
            if i <= self._index and (scored or self._calibrates or not len(test)):
                sections.append(_Section("validation", validation.x, validation.y, i))
        if scored:
            sections += [_Section("near", join(untaught), source=UNTAUGHT)] if untaught else []
            sections += [_Section("near" if u.near else "far", u.test, source=u.name) for u in stream.unknowns]
        return sections

    def _each_row(self, values: Sequence[Any]) -> Array:
        """From a value for each section."""
        return np.repeat(values, np.diff(self._ends))

    def _parts(self, *roles: str) -> Iterator[tuple[_Section, slice]]:
        spans = (slice(start, end) for start, end in itertools.pairwise(self._ends.tolist()))
        return ((section, span) for section, span in zip(self._sections, spans, strict=True) if section.role in roles)

    def run(self, answer: Answerer, seed: int) -> ExamResult:
        stream, sections = self._stream, self._sections
        order = torch.randperm(int(self._ends[-1]), generator=torch.Generator().manual_seed(seed))
        task = torch.from_numpy(self._each_row([s.experience * stream.task_labels for s in sections]))
        pool = as_tensor(join([section.x for section in sections])[order.numpy()])
        if not self._labels:
            shown = without_targets(pool, stream.target_channels)
            return self._judge_drawings(answer(shown, task[order], None).output[order.argsort()])
        allowed = [e.labels for e in stream.experiences[: self._index + 1]] if stream.task_labels else [self._taught]
        return self._judge_labels(answer(pool, task[order], Choice(allowed, TOP * self._calibrates))[order.argsort()])

    def _row(self, values: Iterable[tuple[_Section, float | None]]) -> Row:
        row: Row = [None] * len(self._stream.experiences)
        for section, value in values:
            row[section.experience] = value
        return row

    def _judge_drawings(self, drawn: Tensor) -> ExamResult:
        first = -self._stream.target_channels  # the whole input, unless a part of it is the target
        tests = [(section, drawn[span]) for section, span in self._parts("test")]
        found = [(s, reconstruction_metrics(as_floats(s.x)[:, first:], part[:, first:])) for s, part in tests]
        if drawn.ndim == 4:
            named = [(self._stream.experiences[s.experience].name, s.x, part) for s, part in tests]
            self.reconstructions = side_by_side(named, self._stream.target_channels)
        rows = {key: self._row((section, values[key]) for section, values in found) for key in found[0][1]}
        return ExamResult(rows=rows, open_set={})

    def _judge_labels(self, answers: Answers) -> ExamResult:
        y = np.concatenate([np.full(len(s.x), -1) if s.y is None else s.y for s in self._sections])
        correct = answers.output[:, 0].numpy() == y
        measures = {"accuracy": ("test", correct), "validation_accuracy": ("validation", correct)}
        if answers.by_component is not None:
            own = self._each_row([section.experience for section in self._sections])
            measures["oracle_accuracy"] = "test", answers.by_component.numpy()[np.arange(len(y)), own, 0] == y
        rows = {}
        for name, (role, right) in measures.items():
            hits = np.cumsum(np.r_[0, right]).tolist()
            if shares := [(s, (hits[at.stop] - hits[at.start]) / len(s.x)) for s, at in self._parts(role)]:
                rows[name] = self._row(shares)
        known = self._each_row([s.role == "test" and s.experience <= self._index for s in self._sections])
        held_out = self._each_row([section.role == "validation" for section in self._sections])
        if self._calibrates:
            usable = torch.from_numpy(held_out & np.isin(y, self._taught))
            self.temperature = temperature(answers.output[usable, 1:], torch.from_numpy(correct)[usable])
        open_set = {
            name: self._measure_scorer(name, scores.numpy(), known, held_out, correct)
            for name, scores in answers.scores.items()
        }
        return ExamResult(rows=rows, open_set=open_set, **self._overall(correct[known], y[known]))

    def _overall(self, correct: Array, y: Array) -> dict[str, float]:
        """Accuracy over all the test samples so far, and its mean over the classes. Undefined if any are missing."""
        if any(e.labels and not len(e.test) for e in self._stream.experiences[: self._index + 1]):
            return {}
        counts = np.bincount(y)
        by_class = np.bincount(y, correct)[counts > 0] / counts[counts > 0]
        return {"pooled_accuracy": float(correct.mean()), "balanced_accuracy": float(by_class.mean())}

    def _measure_scorer(self, name: str, scores: Array, known: Array, held_out: Array, correct: Array) -> OpenSetExam:
        near, far = ({s.source: scores[span] for s, span in self._parts(role)} for role in ("near", "far"))
        self.scores[name] = {"validation": scores[held_out], "known": scores[known]}
        self.scores[name] |= {f"unknown: {source}": values for source, values in (near | far).items()}
        return openset.measure(scores[held_out], scores[known], correct[known], near, far)
