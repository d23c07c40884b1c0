"""What a learner answers, and the little of it that an exam keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from ..common.errors import DivergedError, RunError


@dataclass(frozen=True)
class Answers:
    output: Tensor
    """Logits, or reconstructions if the scenario has no labels."""
    scores: dict[str, Tensor] = field(default_factory=dict)
    by_component: Tensor | None = None

    def __getitem__(self, index: Tensor | slice) -> "Answers":
        scores = {name: values[index] for name, values in self.scores.items()}
        return Answers(self.output[index], scores, None if self.by_component is None else self.by_component[index])


def _checked(output: object, expected: tuple[int, ...], fits: bool, strategy: str) -> Tensor:
    if not isinstance(output, Tensor) or not fits:
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise RunError(f"In the exam, the model of {strategy} must return the shape {expected}, not {found}.")
    output = output.detach().float().cpu()
    if output.max().isnan():
        raise DivergedError(f"The model of {strategy} answered NaN")
    return output


def checked_logits(output: object, x: Tensor, labels: int, strategy: str) -> Tensor:
    """A model's output for `x` on the CPU, with a logit for each of `labels`."""
    logits = _checked(output, (len(x), labels), getattr(output, "ndim", None) == 2, strategy)
    missing = labels - logits.shape[1]  # a head that grows has no logits yet for the later labels
    return functional.pad(logits, (0, missing), value=-torch.inf) if missing else logits


def checked_reconstruction(output: object, x: Tensor, strategy: str) -> Tensor:
    return _checked(output, tuple(x.shape), getattr(output, "shape", None) == x.shape, strategy)


def checked_scores(returned: object, x: Tensor, scorer: str) -> Tensor:
    """A scorer's output for `x`, as float64 on the CPU."""
    scores = torch.as_tensor(returned).detach().cpu().double()
    if scores.shape != (len(x),):
        raise RunError(f"The scorer {scorer} must return one score an input, not the shape {tuple(scores.shape)}.")
    if not scores.isfinite().all():
        raise RunError(f"The scorer {scorer} returned NaN or infinity. Its scores must be finite.")
    return scores


class Choice:
    """Turns each batch of logits into the label that is answered, so that the logits of a pool are never all kept.

    `allowed` has the labels that may be answered for each task id. The `top` highest of their logits follow the label.
    """

    def __init__(self, allowed: Sequence[Sequence[int]], top: int = 0) -> None:
        self._allowed = [torch.tensor(labels) for labels in allowed]
        self._top = min(top, *map(len, allowed))

    def __call__(self, logits: Tensor, task: Tensor) -> Tensor:
        """From (n, ..., labels) to (n, ..., 1 + top)."""
        if len(self._allowed) == 1:
            return self._among(logits, self._allowed[0])
        result = logits.new_empty(*logits.shape[:-1], 1 + self._top)
        for one in task.unique().tolist():
            result[task == one] = self._among(logits[task == one], self._allowed[one])
        return result

    def _among(self, logits: Tensor, labels: Tensor) -> Tensor:
        logits = logits if len(labels) == logits.shape[-1] else logits.index_select(-1, labels)
        label = labels[logits.argmax(-1, keepdim=True)].float()
        return torch.cat([label, logits.topk(self._top).values], -1) if self._top else label


class Gathered:
    """Batches, copied into one tensor. Many small ones that are kept pin the memory of the large ones between them."""

    def __init__(self, size: int) -> None:
        self._size, self._filled, self._all = size, 0, torch.zeros(0)

    def append(self, batch: Tensor) -> None:
        if not self._filled:
            self._all = batch.new_empty(self._size, *batch.shape[1:])
        self._all[self._filled : self._filled + len(batch)] = batch
        self._filled += len(batch)

    @property
    def rows(self) -> Tensor:
        return self._all[: self._filled]
