"""The exam of a classifier: accuracy on what was taught, and each scorer against the unknowns."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..data.streams import Stream
from ..io.lazy_images import join
from ..io.media import Array
from ..plugin.learner import Reconstructs
from ..storage.answer_sheets import AnswerSheet
from ..storage.record import OpenSetExam, PerExperience
from . import openset
from .answers import Answers, Choice
from .exam import Answerer, Exam, ExamResult, Section
from .reconstruction import reconstruction_losses
from .temperature import TOP, temperature

UNTAUGHT = "untaught classes"


class ClassificationExam(Exam):
    """`taught` are the labels that may be answered. The last exam also gives what the confidence is calibrated on."""

    def __init__(self, stream: Stream, index: int, taught: Sequence[int], *, scored: bool) -> None:
        self._taught = list(taught)
        self._calibrates = index == len(stream.experiences) - 1 and not stream.task_labels
        sections = self._compose(stream, index, scored)
        if not any(len(section.x) for section in sections):  # all the data was needed for training
            sections = [Section("none", stream.experiences[index].train.x[:1])]
        super().__init__(stream, index, sections)

    def _compose(self, stream: Stream, index: int, scored: bool) -> list[Section]:
        taught, sections, untaught = set(self._taught), [], []
        for i, experience in enumerate(stream.experiences):
            test, validation = experience.test, experience.validation
            if i <= index or (not stream.task_labels and taught.issuperset(experience.labels)):
                sections.append(Section("test", test.x, test.y, i))
            elif scored and stream.open_world:
                fresh = taught.isdisjoint(experience.labels)
                untaught.append(test.x if fresh else test.x[~np.isin(test.y, self._taught)])
            if i <= index and (scored or self._calibrates or not len(test)):
                sections.append(Section("validation", validation.x, validation.y, i))
        if scored:
            sections += [Section("near", join(untaught), source=UNTAUGHT)] if untaught else []
            sections += [Section("near" if u.near else "far", u.test, source=u.name) for u in stream.unknowns]
        return sections

    def _ask(self, answer: Answerer, pool: Tensor, task: Tensor) -> Answers:
        stream = self._stream
        allowed = [e.labels for e in stream.experiences[: self._index + 1]] if stream.task_labels else [self._taught]
        return answer(pool, task, Choice(allowed, TOP if self._calibrates else 0))

    def diagnose(self, model: nn.Module, device: torch.device) -> dict[str, PerExperience]:
        if not isinstance(model, Reconstructs):
            return {}
        experiences = self._stream.experiences
        row = reconstruction_losses(experiences[: self._index + 1], lambda x: model.reconstruct(x.to(device)).cpu())
        return {"reconstruction_loss": row + [None] * (len(experiences) - len(row))}

    def grade(self, sheet: AnswerSheet) -> ExamResult:
        """The result of answers that were given earlier."""
        self._calibrates = False  # which needs the logits
        scores = {name: torch.from_numpy(values.astype(np.float64)) for name, values in sheet.scores.items()}
        return self._judge(Answers(torch.from_numpy(sheet.answered.astype(np.int64))[:, None], scores))

    def _judge(self, answers: Answers) -> ExamResult:
        y = np.concatenate([np.full(len(s.x), -1) if s.y is None else s.y for s in self._sections])
        answered = answers.output[:, 0].long().numpy()
        given = {name: scores.numpy() for name, scores in answers.scores.items()}
        self.sheet = AnswerSheet(np.arange(len(self._stream.classes)), np.array(self._taught), answered, given)
        correct = self._stream.shown_as(answered) == self._stream.shown_as(y)
        measures = {"accuracy": ("test", correct), "validation_accuracy": ("validation", correct)}
        if answers.by_component is not None:
            own = self._each_row([section.experience for section in self._sections])
            measures["oracle_accuracy"] = "test", answers.by_component.numpy()[np.arange(len(y)), own, 0] == y
        rows = {"accuracy": self._row([])}
        for name, (role, right) in measures.items():
            hits = np.cumsum(np.r_[0, right]).tolist()
            if shares := [(s, (hits[at.stop] - hits[at.start]) / len(s.x)) for s, at in self._parts(role)]:
                rows[name] = self._row(shares)
        known = self._each_row([s.role == "test" and s.experience <= self._index for s in self._sections])
        held_out = self._each_row([section.role == "validation" for section in self._sections])
        held_out &= ~np.isin(y, self._stream.retired)
        if self._calibrates:
            usable = torch.from_numpy(held_out & np.isin(y, self._taught))
            top = answers.output[usable, 1:]
            self.temperature = temperature(top[:, 1:] - top[:, :1], torch.from_numpy(correct)[usable])
        open_set = {}
        for name, scores in given.items():
            if self._stream.even_rejects:
                usual, _ = openset.usual_scores(scores[held_out], answered[held_out], len(self._stream.classes))
                scores, self.usual_scores[name] = scores - usual[answered], usual
            open_set[name] = self._measure_scorer(name, scores, scores[held_out], known, correct)
        return ExamResult(rows=rows, open_set=open_set, **self._overall(correct[known], y[known]))

    def _overall(self, correct: Array, y: Array) -> dict[str, float]:
        """Accuracy over all the test samples so far, and its mean over the classes. Undefined if any are missing."""
        if not len(y) or any(e.labels and not len(e.test) for e in self._stream.experiences[: self._index + 1]):
            return {}
        counts = np.bincount(y)
        by_class = np.bincount(y, correct)[counts > 0] / counts[counts > 0]
        return {"pooled_accuracy": float(correct.mean()), "balanced_accuracy": float(by_class.mean())}

    def _measure_scorer(self, name: str, scores: Array, validation: Array, known: Array, correct: Array) -> OpenSetExam:
        near, far = ({s.source: scores[span] for s, span in self._parts(role)} for role in ("near", "far"))
        self.scores[name] = {"validation": validation, "known": scores[known]}
        self.scores[name] |= {f"unknown: {source}": values for source, values in (near | far).items()}
        return openset.measure(validation, scores[known], correct[known], near, far)
