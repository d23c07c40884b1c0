"""`--risk`: when the forgetting analysis looks at the learner, which it leaves as it was."""

import torch
from torch import Tensor

from ..common.errors import IncompatibleError
from ..common.randomness import derive, isolated
from ..data.streams import Stream
from ..evaluation.answers import Choice
from ..evaluation.exam import ExamResult
from ..evaluation.risk import Analysis, Labelled
from ..networks import evaluating
from ..plugin.learner import Generates
from ..storage.record import Risk
from .strategy_runner import StrategyRunner


class RiskTracker:
    def __init__(self, runner: StrategyRunner, stream: Stream, index: int, seed: int) -> None:
        if not isinstance(runner.model, Generates):
            raise IncompatibleError(f"--risk needs a model that can sample, and {runner.name} cannot. Drop --risk.")
        self._runner, self._stream, self._index, self._seed = runner, stream, index, seed
        self._source: Labelled | None = None
        with isolated(derive(seed, "risk"), runner.context.device):
            self._analysis = Analysis(stream.experiences, index)

    @torch.no_grad()
    def before_learning(self, index: int) -> None:
        model = self._runner.model
        if index >= self._index and isinstance(model, Generates):
            with isolated(derive(self._seed, "risk", index), self._runner.context.device), evaluating(model):
                self._source = self._analysis.source(index, model.sample)

    def after_exam(self, exam: ExamResult) -> Risk | None:
        if self._source is None:
            return None
        return self._analysis.measure(self._source, self._classify, exam.rows["accuracy"][self._index] or 0.0)

    def _classify(self, x: Tensor) -> Tensor:
        learned = self._runner.learned
        allowed = learned[self._index : self._index + 1] if self._stream.task_labels else learned
        choice = Choice([sorted({label for outline in allowed for label in outline.labels})])
        return self._runner.answer(x, torch.full((len(x),), learned[self._index].task), choice).output[:, 0].long()
