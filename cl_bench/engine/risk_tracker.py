"""`--risk`: when the forgetting analysis looks at the learner, which it leaves as it was."""

import torch
from torch import Tensor

from ..common.errors import IncompatibleError
from ..common.randomness import derive, isolated
from ..data.streams import Stream
from ..evaluation.answers import Choice
from ..evaluation.exam import ExamResult
from ..evaluation.risk import Analysis, Labelled
from ..interface.learner import Generates
from ..networks import evaluating
from ..results.record import Risk
from .agent import Agent


class RiskTracker:
    def __init__(self, agent: Agent, stream: Stream, index: int, seed: int) -> None:
        if not isinstance(agent.model, Generates):
            raise IncompatibleError(f"--risk needs a model that can sample, and {agent.name} cannot. Drop --risk.")
        self._agent, self._stream, self._index, self._seed = agent, stream, index, seed
        self._source: Labelled | None = None
        with isolated(derive(seed, "risk"), agent.context.device):
            self._analysis = Analysis(stream.experiences, index)

    @torch.no_grad()
    def before_learning(self, index: int) -> None:
        model = self._agent.model
        if index >= self._index and isinstance(model, Generates):
            with isolated(derive(self._seed, "risk", index), self._agent.context.device), evaluating(model):
                self._source = self._analysis.source(index, model.sample)

    def after_exam(self, exam: ExamResult) -> Risk | None:
        if self._source is None:
            return None
        return self._analysis.measure(self._source, self._classify, exam.rows["accuracy"][self._index] or 0.0)

    def _classify(self, x: Tensor) -> Tensor:
        learned = self._agent.learned
        allowed = learned[self._index : self._index + 1] if self._stream.task_labels else learned
        choice = Choice([sorted({label for outline in allowed for label in outline.labels})])
        return self._agent.answer(x, torch.full((len(x),), learned[self._index].task), choice).output[:, 0].long()
