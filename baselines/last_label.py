"""The floor of a drift stream. Neighbouring samples often share a label, which flatters any method."""

from typing import Any

import cl_bench
from cl_bench import data

from .closed_form import ClosedForm


@cl_bench.strategy("last-label", offers=("classify",))
class LastLabel(ClosedForm):
    """The floor for drift: answer the latest label, whatever the input."""

    class Options(cl_bench.Config):
        """It trains nothing, and so has no recipe."""

    def make_model(self) -> Any:
        from .models.constant import Constant

        return Constant(self.context.labels)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        *_, (_, y, _) = data.batches(strategy.experience.dataset, None, strategy.device)
        strategy.model.answer_with(int(y[-1]))
