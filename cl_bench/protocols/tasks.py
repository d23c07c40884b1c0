"""What a model is trained for and examined on: to classify, to reconstruct its input, or to translate it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from ..data.batching import BLANK, Batch
from ..data.streams import Stream
from ..evaluation.answers import checked_logits, checked_reconstruction
from ..evaluation.classification_exam import ClassificationExam
from ..evaluation.exam import Exam, ExamResult
from ..evaluation.metrics import mean, stream_metrics
from ..evaluation.reconstruction_exam import ReconstructionExam
from ..plugin.learner import Context
from ..storage.record import Metrics
from .base import ExperienceData, ExperienceInfo

Labels = Sequence[Sequence[int]]
_RECONSTRUCTION = ("mse", "ssim", "psnr")


class Task(ABC):
    ability: ClassVar[str]
    """What the model must be able to do."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @abstractmethod
    def prepare(self, lesson: ExperienceData) -> ExperienceData:
        """The lesson without what the learner may not see."""

    @abstractmethod
    def output(self, model: Any, x: Tensor, forward: Callable[[], Any]) -> Any:
        """The model's answer outside training. `forward` gives its usual output."""

    @abstractmethod
    def validation_loss(self, output: Any, x: Tensor, criterion: Callable[[], Any]) -> Any:
        """For the plugins that ask. `criterion` gives the learner's own loss."""

    @abstractmethod
    def check_output(self, output: object, x: Tensor, strategy: str) -> Tensor:
        """The model's answer for `x` on the CPU, if it has the right form."""

    @abstractmethod
    def exam(self, stream: Stream, index: int, answerable: Sequence[int], *, scored: bool) -> Exam:
        """The one after experience `index`."""

    @abstractmethod
    def results(self, exams: Sequence[ExamResult], labels: Labels) -> dict[str, Any]:
        """The fields of a record, from the exams so far. `labels` has those of each experience."""

    @abstractmethod
    def standing(self, exam: ExamResult, index: int, labels: Labels) -> str:
        """A few words on the exam after experience `index`."""


def accuracy_results(exams: Sequence[ExamResult], labels: Labels) -> dict[str, Any]:
    matrix = [exam.rows["accuracy"] for exam in exams]
    if not exams:
        return {"accuracy_matrix": matrix, "metrics": Metrics()}
    overall = exams[-1].model_dump(include={"pooled_accuracy", "balanced_accuracy"})
    along = [exam.accuracy(labels[: t + 1]) for t, exam in enumerate(exams)]
    overall |= {"final_accuracy": along[-1], "average_incremental_accuracy": mean(along)}
    metrics = stream_metrics(matrix, [len(own) for own in labels])
    return {"accuracy_matrix": matrix, "metrics": metrics.model_copy(update=overall)}


class Classification(Task):
    ability = "classify"

    def prepare(self, lesson: ExperienceData) -> ExperienceData:
        return lesson

    def output(self, model: Any, x: Tensor, forward: Callable[[], Any]) -> Any:
        return forward()

    def validation_loss(self, output: Any, x: Tensor, criterion: Callable[[], Any]) -> Any:
        return criterion()

    def check_output(self, output: object, x: Tensor, strategy: str) -> Tensor:
        return checked_logits(output, x, self._context.labels, strategy)

    def exam(self, stream: Stream, index: int, answerable: Sequence[int], *, scored: bool) -> Exam:
        return ClassificationExam(stream, index, answerable, scored=scored)

    def results(self, exams: Sequence[ExamResult], labels: Labels) -> dict[str, Any]:
        return accuracy_results(exams, labels)

    def standing(self, exam: ExamResult, index: int, labels: Labels) -> str:
        row = exam.rows["accuracy"]
        accuracy = exam.accuracy(labels[: index + 1])
        if accuracy is not None:
            return f"accuracy {accuracy:.1%} so far"
        return "learned, with no sample left to test on" if row[index] is None else f"accuracy {row[index]:.1%} on it"


class Reconstruction(Task):
    ability = "reconstruct"

    def prepare(self, lesson: ExperienceData) -> ExperienceData:
        def blanked(tensors: Batch) -> Batch:
            x, y, task = tensors
            return x, torch.full_like(y, BLANK), task

        validation = lesson.validation and blanked(lesson.validation)
        return ExperienceData(blanked(lesson.tensors), ExperienceInfo([], lesson.outline.task), validation)

    def output(self, model: Any, x: Tensor, forward: Callable[[], Any]) -> Any:
        return model.reconstruct(x)

    def validation_loss(self, output: Any, x: Tensor, criterion: Callable[[], Any]) -> Any:
        return (output - x).square().mean()

    def check_output(self, output: object, x: Tensor, strategy: str) -> Tensor:
        return checked_reconstruction(output, x, strategy)

    def exam(self, stream: Stream, index: int, answerable: Sequence[int], *, scored: bool) -> Exam:
        return ReconstructionExam(stream, index)

    def results(self, exams: Sequence[ExamResult], labels: Labels) -> dict[str, Any]:
        if not exams:
            return {"accuracy_matrix": None, "metrics": Metrics()}
        return {
            "accuracy_matrix": None,
            "reconstruction": {measure: [exam.rows[measure] for exam in exams] for measure in _RECONSTRUCTION},
            "metrics": Metrics(**{measure: mean(exams[-1].rows[measure]) for measure in _RECONSTRUCTION}),
        }

    def standing(self, exam: ExamResult, index: int, labels: Labels) -> str:
        return f"squared error {mean(exam.rows['mse'][: index + 1]):.2f} so far"


class Translation(Reconstruction):
    """The last channels of each sample are to be drawn from the others."""

    def exam(self, stream: Stream, index: int, answerable: Sequence[int], *, scored: bool) -> Exam:
        return ReconstructionExam(stream, index, self._context.target_channels)


def task_of(context: Context) -> Task:
    if context.num_labels is not None:
        return Classification(context)
    return Translation(context) if context.target_channels else Reconstruction(context)
