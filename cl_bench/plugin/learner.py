"""What a strategy's `build` gets, what it returns, and what else its model may be able to do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from ..common.errors import IncompatibleError
from .config import Train

if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray
    from torch import Tensor, nn

Normalization = tuple[Sequence[float], Sequence[float]]


@dataclass(frozen=True, kw_only=True)
class Context:
    """All that a strategy is told in advance. It holds no data and no count of experiences.

    Attributes:
        device: Where the model and the batches are.

    Examples:
        >>> context = cl_bench.Context(input_shape=(8,), num_labels=3, train=cl_bench.Train(), device="cpu")
        >>> context.backbone()(torch.rand(5, 8)).shape
        torch.Size([5, 3])
    """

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
    online: bool = False
    """True if the stream has no boundaries. Each batch is then an experience of its own, as in Avalanche."""
    drifts: bool = False
    """True if, in an online stream, the model is asked for answers between any two batches."""
    target_channels: int = 0
    """For translation: how many channels, the last of a sample, are to be drawn from the rest. Exams blank them."""
    normalization: Normalization | None = None
    """With `train.normalize`, the mean and standard deviation of each channel."""
    feature_groups: Sequence[tuple[str, int]] = ()
    """For vectors, where it is known: the kind and the width of each part, in turn.

    A kind is `columns` of a table, an encoder's `embedding`, `counts` of words, or the features of a `series`.
    """
    encoder: str | None = None
    """The name of the encoder whose features the inputs are, if there is one."""
    first_samples: int | None = None
    """How many training samples the first experience has, so that a model can be sized. None if it comes in batches."""
    refits: bool = False
    """True if a model that `Refits` will be given further rows, and may have some taken out."""
    classes: int = 0
    """How many classes the stream will teach, which may be fewer than `num_labels`. It is 0 outside training."""
    make_classifier: Callable[..., nn.Module] | None = None
    """What `backbone` calls. A run supplies it; in a context made by hand it is `cl_bench.networks.classifier`."""

    @property
    def labels(self) -> int:
        """`num_labels`, for a strategy that cannot do without."""
        if self.num_labels is None:
            raise IncompatibleError("This strategy needs labels, and the scenario gives none. Choose another pair.")
        return self.num_labels

    def require_one_of_each_class(self) -> None:
        """Refuse a memory that cannot hold a sample of every class, for a method that knows a class only by those."""
        if self.train.memory < self.classes:
            raise IncompatibleError(
                f"A memory of {self.train.memory} cannot hold one sample of each of the {self.classes} classes, and "
                f"this strategy needs that. Set train.memory to {self.classes} or more."
            )

    def backbone(self, *, width: float = 1.0, multi_head: bool | None = None) -> nn.Module:
        """A fresh classifier of `train.backbone`, which can embed.

        Args:
            width: The factor on the size of each hidden layer.
            multi_head: Whether each task has a head. By default it does if there are task ids.
        """
        classifier = self.make_classifier or resolve_name("cl_bench.networks:classifier")
        heads = self.task_labels if multi_head is None else multi_head
        design = (self.train.backbone, self.input_shape, self.labels)
        model: nn.Module = classifier(*design, multi_head=heads, width=width, normalization=self.normalization)
        return model

    def optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        """The recipe's optimizer, for a strategy that chooses its parameters itself.

        Args:
            parameters: What it updates.
        """
        import torch

        groups, recipe = [{"params": list(parameters)}], self.train
        if recipe.optimizer == "sgd":
            return torch.optim.SGD(groups, recipe.lr, recipe.momentum, weight_decay=recipe.weight_decay)
        return torch.optim.AdamW(
            groups, recipe.lr, (recipe.momentum, 0.999), weight_decay=recipe.weight_decay, fused=True
        )


@dataclass(frozen=True, kw_only=True)
class Learner:
    """A model, and the Avalanche plugins that make it a method.

    Attributes:
        model: Its `forward(x)` returns logits over all of the scenario's labels.
        plugins: Avalanche plugins, in the order in which they are called.

    Examples:
        >>> from avalanche.training.plugins import LwFPlugin
        >>> def build(config, context):
        ...     return cl_bench.Learner(model=context.backbone(), plugins=[LwFPlugin()])
        >>> spec = cl_bench.Strategy(name="stock-lwf", summary="Avalanche's own LwF", build=build)
        >>> cl_bench.run(spec, "split-digits", preset="smoke", quiet=True).cost.passes
        2.0
    """

    model: nn.Module
    plugins: Sequence[Any] = ()
    criterion: Callable[[Any, Tensor], Tensor] | None = None
    """`criterion(output, y)`. By default it is cross-entropy, with the recipe's label smoothing."""
    optimizer: torch.optim.Optimizer | None = None
    """By default it is the recipe's, under the recipe's schedule. One that is given here is left as it is."""
    step: Callable[[Tensor, Tensor, Tensor], Tensor | None] | None = None
    """`step(x, y, task)` replaces forward, backward and update. It returns the loss, if there is one."""
    strategy: Any = None
    """An Avalanche strategy that has this model and these plugins. Its own loop then trains them."""


@dataclass(frozen=True, kw_only=True)
class Artifact:
    """Something for the report, from a plugin's `artifacts()`.

    Attributes:
        name: A short name, which becomes that of its file.
        title: Its heading in the report.
        log_scale: Whether the values of lines get a logarithmic axis.

    Examples:
        >>> cl_bench.Artifact(name="size", values=np.array([[1, 2, 2]]), axes=("experience", "components")).name
        'size'
    """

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
    inputs: bool = False
    """True if `values` are samples in the form of the model's inputs. Features are drawn as images, or left out."""


@runtime_checkable
class Embeds(Protocol):
    """A model with features, as `evt` and `mahalanobis` need.

    Examples:
        >>> class Model(torch.nn.Module):
        ...     def embed(self, x):
        ...         return x.flatten(1)
        >>> isinstance(Model(), cl_bench.Embeds)
        True
    """

    def embed(self, x: Tensor) -> Tensor:
        """The features that the model classifies by: (n, features)."""


@runtime_checkable
class Reconstructs(Protocol):
    """A model that can draw its input again, as a scenario without labels needs.

    Examples:
        >>> class Model(torch.nn.Module):
        ...     def reconstruct(self, x):
        ...         return x.round()
        >>> isinstance(Model(), cl_bench.Reconstructs)
        True
    """

    def reconstruct(self, x: Tensor) -> Tensor:
        """`x` as the model would draw it, in the same shape."""


@runtime_checkable
class Generates(Protocol):
    """A model that can make up samples, as `--risk` needs.

    Examples:
        >>> class Model(torch.nn.Module):
        ...     def sample(self, n):
        ...         return torch.rand(n, 8), torch.randint(3, (n,))
        >>> isinstance(Model(), cl_bench.Generates)
        True
    """

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        """About `n` made-up inputs, from all that the model has learned, and their labels."""


@runtime_checkable
class ScoresNovelty(Protocol):
    """A model with its own score of what is unknown, which the scorer `novelty` reports.

    Examples:
        >>> class Model(torch.nn.Module):
        ...     def novelty(self, x):
        ...         return x.flatten(1).norm(dim=1)
        >>> isinstance(Model(), cl_bench.ScoresNovelty)
        True
    """

    def novelty(self, x: Tensor) -> Tensor:
        """The model's own measure of how unknown each input is: (n,)."""


@runtime_checkable
class AnswersByComponent(Protocol):
    """A model with a part for each experience, which gives `oracle_accuracy`.

    Examples:
        >>> class Model(torch.nn.Module):
        ...     def answer_by_component(self, x):
        ...         return torch.stack([part(x) for part in self.children()], 1)
        >>> isinstance(Model(), cl_bench.AnswersByComponent)
        True
    """

    def answer_by_component(self, x: Tensor) -> Tensor:
        """The logits of the part that learned each experience: (n, experiences so far, labels)."""


@runtime_checkable
class Refits(Protocol):
    """A model that is solved from sums. On your own data, it ends by learning the rows that were held out.

    `forget` takes rows out of it. If it also has `is_possible()`, that says whether any real rows have the sums left.
    Its thresholds are set by taking small folds out in turn. If it has a quicker way, it can offer a context manager
    `without(x, y)`, within which it answers as if it lacked that batch.

    Examples:
        >>> class Model(torch.nn.Module):
        ...     def refit(self, x, y, sign=1):
        ...         self.sums.index_add_(0, y, x, alpha=sign)
        >>> isinstance(Model(), cl_bench.Refits)
        True
    """

    def refit(self, x: Tensor, y: Tensor, sign: int = 1) -> None:
        """Add a batch to the sums or, with the sign -1, take one that was added out again."""


ABILITIES: dict[str, type] = {
    "embed": Embeds,
    "reconstruct": Reconstructs,
    "sample": Generates,
    "novelty": ScoresNovelty,
}
