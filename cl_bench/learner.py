"""What a strategy's `build` gets, what it returns, and what else its model may be able to do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from .config import Train
from .errors import IncompatibleError

if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray
    from torch import Tensor, nn

Normalization = tuple[Sequence[float], Sequence[float]]


@dataclass(frozen=True, kw_only=True)
class Context:
    """All that a strategy is told in advance. It holds no data and no count of experiences."""

    input_shape: tuple[int, ...]
    """(channels, height, width) for images and spectrograms, in [0, 1]; (features,) for vectors."""
    num_labels: int | None
    """None if the scenario is unsupervised."""
    train: Train
    """The `train.` values, with any that the strategy overrides."""
    device: torch.device
    task_labels: bool = False
    """True if batches carry task ids, in the exam too. Otherwise every task id is 0."""
    past_data: bool = False
    """True if the strategy has that privilege, so that each experience also holds all the earlier ones."""
    normalization: Normalization | None = None
    """With `train.normalize`, the mean and standard deviation of each channel."""

    @property
    def labels(self) -> int:
        """`num_labels`, for a strategy that cannot do without."""
        if self.num_labels is None:
            raise IncompatibleError("This strategy needs labels, and the scenario gives none. Choose another pair.")
        return self.num_labels

    def backbone(self, *, width: float = 1.0, multi_head: bool | None = None) -> nn.Module:
        """A fresh classifier of `train.backbone` that can embed. It has a head for each task if there are task ids."""
        from .networks import classifier

        heads = self.task_labels if multi_head is None else multi_head
        design = (self.train.backbone, self.input_shape, self.labels)
        return classifier(*design, multi_head=heads, width=width, normalization=self.normalization)

    def optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        """The recipe's optimizer, for a strategy that chooses its parameters itself."""
        from .networks.schedule import make_optimizer

        return make_optimizer(parameters, self.train)


@dataclass(frozen=True, kw_only=True)
class Learner:
    """A model, and the Avalanche plugins that make it a method."""

    model: nn.Module
    plugins: Sequence[Any] = ()
    criterion: Callable[[Any, Tensor], Tensor] | None = None
    """`criterion(output, y)`. By default it is cross-entropy, with the recipe's label smoothing."""
    optimizer: torch.optim.Optimizer | None = None
    """By default it is the recipe's, under the recipe's schedule. One that is given here is left as it is."""
    step: Callable[[Tensor, Tensor, Tensor], Tensor | None] | None = None
    """`step(x, y, task)` replaces forward, backward and update. It returns the loss, if there is one."""


@dataclass(frozen=True, kw_only=True)
class Artifact:
    """Something for the report, from a plugin's `artifacts()`."""

    name: str
    values: NDArray[np.generic]
    """Images (n, channels, height, width) in [0, 1]; or a matrix (series, points), drawn as one line a series."""
    title: str = ""
    captions: Sequence[str] = ()
    """One for each image or series."""
    axes: tuple[str, str] = ("", "")
    """For lines: what the points, numbered from 1, and the values are. A NaN leaves a gap."""
    log_scale: bool = False
    scatter: bool = False
    """True if `values` are points (n, 2). Those with the same caption get the same colour."""


@runtime_checkable
class Embeds(Protocol):
    def embed(self, x: Tensor) -> Tensor:
        """The features that the model classifies by: (n, features)."""


@runtime_checkable
class Reconstructs(Protocol):
    def reconstruct(self, x: Tensor) -> Tensor:
        """`x` as the model would draw it, in the same shape."""


@runtime_checkable
class Generates(Protocol):
    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        """About `n` made-up inputs, from all that the model has learned, and their labels."""


@runtime_checkable
class ScoresNovelty(Protocol):
    def novelty(self, x: Tensor) -> Tensor:
        """The model's own measure of how unknown each input is: (n,)."""


@runtime_checkable
class AnswersByComponent(Protocol):
    def answer_by_component(self, x: Tensor) -> Tensor:
        """The logits of the part that learned each experience: (n, experiences so far, labels)."""


ABILITIES: dict[str, type] = {
    "embed": Embeds,
    "reconstruct": Reconstructs,
    "sample": Generates,
    "novelty": ScoresNovelty,
}
