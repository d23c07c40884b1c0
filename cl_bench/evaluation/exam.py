"""The sealed exam: one shuffled pool of inputs goes in, answers come out, and the labels never leave this module."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ..common.models import Model
from ..data.arrays import Array
from ..data.rows import join
from ..data.streams import Stream
from ..data.tensors import as_floats, as_tensor
from ..interface.learner import Artifact
from ..results.record import OpenSetExam, Row
from . import openset
from .reconstruction import reconstruction_metrics, side_by_side

UNTAUGHT = "untaught classes"


@dataclass(frozen=True)
class Answers:
    output: Tensor
    """Logits, or reconstructions if the scenario has no labels."""
    scores: dict[str, Tensor] = field(default_factory=dict)
    by_component: Tensor | None = None

    def __getitem__(self, index: Tensor | slice) -> "Answers":
        scores = {name: values[index] for name, values in self.scores.items()}
        return Answers(self.output[index], scores, None if self.by_component is None else self.by_component[index])


Answerer = Callable[[Tensor, Tensor], Answers]
"""Answers a pool of inputs and their task ids."""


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


def argmax_over(logits: Tensor, labels: Sequence[int]) -> Tensor:
    """The most likely of `labels` for each row."""
    allowed = torch.tensor(labels)
    return allowed[logits[:, allowed].argmax(1)]


class Exam:
    """The exam after experience `index`. `taught` are the labels that may be answered, if not all so far."""

    def __init__(self, stream: Stream, index: int, *, labels: bool, scored: bool, taught: Sequence[int] = ()) -> None:
        self._stream = stream
        self._index = index
        self._labels = labels
        self._taught = list(taught) or sorted(
            {label for past in stream.experiences[: index + 1] for label in past.labels}
        )
        self._sections = [section for section in self._compose(scored) if len(section.x)]
        self.scores: dict[str, dict[str, Array]] = {}
        """Once it has run: each scorer's scores for `validation`, `known` and each source of unknowns."""
        self.held_out: tuple[Tensor, Tensor] | None = None
        """Once it has run, if it had all the validation samples: their logits and their labels."""
        self.reconstructions: Artifact | None = None
        """Once it has run, if there are images and no labels: a few inputs, and what was made of them."""

    def _compose(self, scored: bool) -> list[_Section]:
        stream = self._stream
        sections, untaught = [], []
        for i, experience in enumerate(stream.experiences):
            test, validation = experience.test, experience.validation
            askable = self._labels and set(experience.labels) <= set(self._taught)
            if i <= self._index or (askable and not stream.task_labels):
                sections.append(_Section("test", test.x, test.y, i))
            elif stream.open_world and self._labels:
                untaught.append(test.x[~np.isin(test.y, self._taught)])
            if i <= self._index and (scored or not len(test)):
                sections.append(_Section("validation", validation.x, validation.y, i))
        if scored:
            sections += [_Section("near", join(untaught), source=UNTAUGHT)] if untaught else []
            sections += [_Section("near" if u.near else "far", u.test, source=u.name) for u in stream.unknowns]
        return sections

    def run(self, answer: Answerer, seed: int) -> ExamResult:
        sizes = [len(section.x) for section in self._sections]
        order = torch.randperm(sum(sizes), generator=torch.Generator().manual_seed(seed))
        ids = [section.experience if self._stream.task_labels else 0 for section in self._sections]
        task = torch.tensor(ids).repeat_interleave(torch.tensor(sizes))
        pool = as_tensor(join([section.x for section in self._sections])[order.numpy()])
        answers = answer(pool, task[order])
        parts = [answers[index] for index in order.argsort().split(sizes)]
        answered = list(zip(self._sections, parts, strict=True))
        open_set = {name: self._measure_scorer(name, answered) for name in answers.scores}
        if answers.scores and (held_out := [(s.y, part.output) for s, part in answered if s.role == "validation"]):
            labels, logits = zip(*held_out, strict=True)
            self.held_out = torch.cat(logits), torch.from_numpy(np.concatenate(labels))
        if not self._labels and pool.ndim == 4:
            names = [experience.name for experience in self._stream.experiences]
            tests = [(names[s.experience], s.x, part.output) for s, part in answered if s.role == "test"]
            self.reconstructions = side_by_side(tests)
        return ExamResult(rows=self._rows(answered), open_set=open_set, **self._overall(answered))

    def _overall(self, answered: list[tuple[_Section, Answers]]) -> dict[str, float]:
        """Accuracy over all the test samples so far, and its mean over the classes. Undefined if any are missing."""
        tests = [(s, part) for s, part in answered if s.role == "test" and s.experience <= self._index]
        if not self._labels or len(tests) < sum(bool(e.labels) for e in self._stream.experiences[: self._index + 1]):
            return {}
        correct = np.concatenate([self._correct(section, part.output) for section, part in tests])
        _, label, counts = np.unique(np.concatenate([s.y for s, _ in tests]), return_inverse=True, return_counts=True)
        by_class = np.bincount(label, correct) / counts
        return {"pooled_accuracy": float(correct.mean()), "balanced_accuracy": float(by_class.mean())}

    def _correct(self, section: _Section, logits: Tensor) -> Array:
        own = self._stream.experiences[section.experience].labels
        predictions = argmax_over(logits, own if self._stream.task_labels else self._taught)
        return np.asarray(predictions.numpy() == section.y)

    def _rows(self, answered: list[tuple[_Section, Answers]]) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for section, part in answered:
            values: dict[str, float | None] = {}
            if section.role == "test" and not self._labels:
                values = reconstruction_metrics(as_floats(section.x), part.output)
            elif section.role == "test":
                values["accuracy"] = float(self._correct(section, part.output).mean())
                if part.by_component is not None:
                    logits = part.by_component[:, section.experience]
                    values["oracle_accuracy"] = float(self._correct(section, logits).mean())
            elif section.role == "validation" and self._labels:
                values["validation_accuracy"] = float(self._correct(section, part.output).mean())
            for measure, value in values.items():
                rows.setdefault(measure, [None] * len(self._stream.experiences))[section.experience] = value
        return rows

    def _measure_scorer(self, name: str, answered: list[tuple[_Section, Answers]]) -> OpenSetExam:
        def scores(role: str) -> dict[str, Array]:
            return {section.source: part.scores[name].numpy() for section, part in answered if section.role == role}

        known = [(s, part) for s, part in answered if s.role == "test" and s.experience <= self._index]
        known_scores = np.concatenate([part.scores[name].numpy() for _, part in known])
        correct = np.concatenate([self._correct(section, part.output) for section, part in known])
        held_out = [part.scores[name].numpy() for section, part in answered if section.role == "validation"]
        validation = np.concatenate([known_scores[:0], *held_out])
        near, far = scores("near"), scores("far")
        self.scores[name] = {"validation": validation, "known": known_scores}
        self.scores[name] |= {f"unknown: {source}": values for source, values in (near | far).items()}
        return openset.measure(validation, known_scores, correct, near, far)
