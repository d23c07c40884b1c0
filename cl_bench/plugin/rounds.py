"""What a policy is given: unlabelled samples, the model, and a way to ask."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from .. import data
from ..common.errors import RunError
from ..lazy import torch
from .learner import ScoresNovelty

if TYPE_CHECKING:
    from torch import Tensor

UNUSED = -1
"""In place of a label, for a sample that is not to be learned."""

ORACLES: WeakKeyDictionary[Round, Callable[[list[int]], list[int]]] = WeakKeyDictionary()
"""Who answers each round. It is kept apart, so that no label can be reached from the round itself."""


class Round:
    """One round of discovery. Its samples are in a random order, and all its tensors are on the CPU.

    A new class gets the next free label when it is first asked about, so a label says nothing of the other classes.

    Args:
        model: The learner's model, in eval mode. A policy must not change it.
        inputs: The unlabelled samples.
        known: The labels that the model has learned.
        budget: How many samples may be asked about.
        device: Where the model is.

    Examples:
        >>> @cl_bench.policy("first")
        ... def first(round):
        ...     round.ask(range(round.budget))
        ...     return round.answers
        >>> cl_bench.run("ncm", "discover-digits", policy=first, quiet=True).cost.labels_asked
        10
    """

    def __init__(self, model: Any, inputs: Any, known: Sequence[int], budget: int, device: Any) -> None:
        self.model = model
        """The learner's model, which takes its inputs on `device`."""
        self.device = device
        """Where the model is."""
        self.known = list(known)
        """The labels that the model has learned."""
        self._inputs, self._budget = inputs, budget
        self._answers = torch.full((len(inputs),), UNUSED)

    def __len__(self) -> int:
        return len(self._answers)

    @property
    def budget(self) -> int:
        """How many more samples may be asked about."""
        return self._budget - int((self._answers != UNUSED).sum())

    @property
    def answers(self) -> Tensor:
        """The label of each sample that has been asked about, and -1 for the others."""
        return self._answers.clone()

    def ask(self, indices: Any) -> Tensor:
        """The true labels of these samples. Asking about one again is free, and going over the budget ends the run."""
        wanted = torch.as_tensor(indices if hasattr(indices, "shape") or isinstance(indices, int) else list(indices))
        rows = wanted.cpu().reshape(-1)
        if len(rows) and (
            rows.is_floating_point() or rows.dtype == torch.bool or not 0 <= rows.min() <= rows.max() < len(self)
        ):
            raise RunError(f"A policy must ask by whole numbers from 0 to {len(self) - 1}.")
        rows = rows.long()
        new = list(dict.fromkeys(rows[self._answers[rows] == UNUSED].tolist()))
        self._answers[new] = torch.tensor(ORACLES[self](new), dtype=torch.long)
        return self._answers[rows].view(wanted.shape)

    def _each(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        blank = torch.zeros(len(self), dtype=torch.long)
        parts = data.batches(data.tensor_dataset(self._inputs, blank, blank), None, self.device)
        with torch.no_grad():
            return torch.cat([function(x).float().cpu() for x, _, _ in parts])

    @cached_property
    def x(self) -> Tensor:
        """The samples, as the model takes them."""
        return self._each(lambda x: x)

    @cached_property
    def features(self) -> Tensor:
        """The model's embedding of each sample, or else the sample itself: (n, features)."""
        return self._each(getattr(self.model, "embed", lambda x: x.flatten(1)))

    @cached_property
    def logits(self) -> Tensor:
        """(n, labels), with minus infinity for the labels that are not `known`."""
        logits = self._each(self.model)
        unlearned = torch.ones(logits.shape[1], dtype=torch.bool)
        unlearned[self.known] = False
        return logits.masked_fill(unlearned, -torch.inf)

    @cached_property
    def novelty(self) -> Tensor:
        """From 0 to 1, and higher for more novel: the mean of a sample's ranks by two measures.

        One is the model's own novelty, or else minus its largest logit. The other is how little that logit stands out.
        """
        logits = self.logits[:, self.known]
        own = self._each(self.model.novelty) if isinstance(self.model, ScoresNovelty) else -logits.amax(1)
        measures = [own, logits.mean(1) - logits.amax(1)][: len(self.known)]
        ranks: Tensor = torch.stack(measures).argsort(dim=1, stable=True).argsort(dim=1)
        return ranks.double().mean(0) / max(1, len(self) - 1)
