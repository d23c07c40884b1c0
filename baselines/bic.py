"""Exemplars and distillation, and then a line through the new classes' logits, fitted on a balanced held-out set."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import data, networks
from cl_bench.lazy import functional, torch

from .exemplars import Distilled
from .feature_scorers import WITH_MEMORY

PRIOR = 1e-3  # pulls the line towards no correction, as a few held-out samples may be separable


@cl_bench.strategy("bic", needs=("labels", "boundaries"), offers=("classify", "embed"), scorers=WITH_MEMORY)
class BiC(Distilled):
    """Bias correction (Wu et al. 2019)."""

    class Options(Distilled.Options):
        held_out: float = Field(
            default=0.1, gt=0, le=0.5, description="The share of the exemplars that the correction is fitted on."
        )

    def make_model(self) -> Any:
        from .models.growing import Corrected

        return Corrected(self.context.backbone(multi_head=False))

    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        """Take as many samples of each class, old or new, out of the training."""
        self._held_out: Any = None
        if not (len(self.memory) and self.new):
            return
        each = max(1, int(self.config.held_out * len(self.memory) / len(self.old)))
        dataset, stored = strategy.adapted_dataset, self.memory.state_dict()
        new, old = _some(torch.tensor(list(dataset.targets)), self.new, each), _some(stored["y"], self.old, each)
        if new.any() and old.any():
            self._held_out = data.subset(dataset, new.nonzero()[:, 0]), data.Buffer(self.memory.capacity)
            strategy.adapted_dataset = data.subset(dataset, (~new).nonzero()[:, 0])
            for buffer, rows in ((self.memory, ~old), (self._held_out[1], old)):
                buffer.load_state_dict({name: column[rows] for name, column in stored.items()})

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self._held_out is not None:
            (current, aside), self._held_out = self._held_out, None
            self._correct(strategy.model, [current, aside.dataset()])
            parts = self.memory.state_dict(), aside.state_dict()
            aside.load_state_dict({})
            self.memory.load_state_dict({name: torch.cat([part[name] for part in parts]) for name in parts[0]})
        super().after_training_exp(strategy, **kwargs)

    def _correct(self, model: Any, datasets: list[Any]) -> None:
        with torch.no_grad(), networks.evaluating(model):
            parts = [(model(x), y) for one in datasets for x, y, _ in data.batches(one, None, self.context.device)]
        logits, y = (torch.cat(column) for column in zip(*parts, strict=True))
        is_new = torch.zeros_like(self._mask)
        is_new[self.new] = 1
        line = logits.new_zeros(2, requires_grad=True)  # the slope less one, and the shift
        optimizer = torch.optim.LBFGS([line], max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Any:
            optimizer.zero_grad()
            corrected = logits + is_new * (line[0] * logits + line[1]) + self._mask
            value = functional.cross_entropy(corrected, y) + PRIOR * line.square().sum()
            value.backward()
            return value.detach()

        optimizer.step(loss)
        model.slope[self.new], model.shift[self.new] = 1 + line[0].detach(), line[1].detach()


def _some(y: Any, labels: list[int], each: int) -> Any:
    """A mask of `each` random samples of each of the labels, or fewer if none would be left."""
    mask = torch.zeros_like(y, dtype=torch.bool)
    for label in labels:
        members = (y == label).nonzero()[:, 0]
        mask[members[torch.randperm(len(members))[: min(each, max(0, len(members) - 1))]]] = True
    return mask
