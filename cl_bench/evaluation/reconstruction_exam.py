"""The exam of a model that has no labels: how well it draws each input again, or its target."""

from torch import Tensor

from ..data.batching import as_floats
from ..data.streams import Stream
from ..networks.vae import without_targets
from .answers import Answers
from .exam import Answerer, Exam, ExamResult, Section
from .reconstruction import reconstruction_metrics, side_by_side


class ReconstructionExam(Exam):
    """The last `targets` channels of each sample are hidden, and only they are judged. With 0, all of it is."""

    def __init__(self, stream: Stream, index: int, targets: int = 0) -> None:
        sections = [Section("test", e.test.x, e.test.y, i) for i, e in enumerate(stream.experiences[: index + 1])]
        super().__init__(stream, index, sections)
        self._targets = targets

    def _ask(self, answer: Answerer, pool: Tensor, task: Tensor) -> Answers:
        return answer(without_targets(pool, self._targets), task, None)

    def _judge(self, answers: Answers) -> ExamResult:
        first = -self._targets
        tests = [(section, answers.output[span]) for section, span in self._parts("test")]
        found = [(s, reconstruction_metrics(as_floats(s.x)[:, first:], part[:, first:])) for s, part in tests]
        if answers.output.ndim == 4:
            named = [(self._stream.experiences[s.experience].name, s.x, part) for s, part in tests]
            self.artifacts = [side_by_side(named, self._targets)]
        rows = {key: self._row((section, values[key]) for section, values in found) for key in found[0][1]}
        return ExamResult(rows=rows, open_set={})
