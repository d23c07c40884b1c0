"""`--risk`: when the forgetting analysis looks at the learner, which it leaves as it was."""

import torch
from torch import Tensor

from ..data.streams import Stream
from ..errors import IncompatibleError
from ..evaluation.exam import Marks, among
from ..evaluation.risk import Analysis, Labelled
from ..learner import Generates
from ..networks import evaluating
from ..results.record import Risk
from .randomness import derive, isolated
from .trainee import Trainee


class Follower:
    def __init__(self, trainee: Trainee, stream: Stream, index: int, seed: int) -> None:
        if not isinstance(trainee.model, Generates):
            raise IncompatibleError(f"--risk needs a model that can sample, and {trainee.name} cannot. Drop --risk.")
        self._trainee, self._stream, self._index, self._seed = trainee, stream, index, seed
        self._source: Labelled | None = None
        with isolated(derive(seed, "risk"), trainee.context.device):
            self._analysis = Analysis(stream.experiences, index)

    @torch.no_grad()
    def before_learning(self, index: int) -> None:
        model = self._trainee.model
        if index >= self._index and isinstance(model, Generates):
            with isolated(derive(self._seed, "risk", index), self._trainee.context.device), evaluating(model):
                self._source = self._analysis.source(index, model.sample)

    def after_exam(self, marks: Marks) -> Risk | None:
        if self._source is None:
            return None
        return self._analysis.measure(self._source, self._classify, marks.rows["accuracy"][self._index] or 0.0)

    def _classify(self, x: Tensor) -> Tensor:
        lessons = self._trainee.lessons
        allowed = lessons[self._index : self._index + 1] if self._stream.task_labels else lessons
        logits = self._trainee.answer(x, torch.full((len(x),), lessons[self._index].task)).output
        return among(logits, sorted({label for lesson in allowed for label in lesson.labels}))
