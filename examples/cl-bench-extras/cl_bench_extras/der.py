"""Dark Experience Replay: rehearse the logits that the network gave when it saw a sample."""

from typing import Any

from avalanche.core import SupervisedPlugin
from avalanche.models import avalanche_forward
from torch.nn import functional

from cl_bench.data import Buffer


class DERPlugin(SupervisedPlugin):
    def __init__(self, capacity: int, alpha: float, beta: float) -> None:
        super().__init__()
        self.memory = Buffer(capacity)
        self.alpha = alpha
        self.beta = beta

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if len(self.memory) < 2:
            return
        x, _, task, logits = self.memory.sample(strategy.train_mb_size, strategy.device)
        strategy.loss += self.alpha * functional.mse_loss(avalanche_forward(strategy.model, x, task), logits)
        if self.beta:
            x, y, task, _ = self.memory.sample(strategy.train_mb_size, strategy.device)
            strategy.loss += self.beta * functional.cross_entropy(avalanche_forward(strategy.model, x, task), y)

    def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        """The reservoir fills along the whole course of training, not at the ends of experiences."""
        self.memory.add(strategy.mb_x, strategy.mb_y, strategy.mb_task_id, logits=strategy.mb_output)

    @property
    def stored_samples(self) -> int:
        return len(self.memory)

    def state_dict(self) -> dict[str, Any]:
        return self.memory.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.memory.load_state_dict(state)
