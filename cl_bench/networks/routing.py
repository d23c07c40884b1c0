"""For a model with a part for each experience: which part answers a sample, decided from that sample alone."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..common.errors import UsageError
from ..data.batching import labels_of
from ..encoders.pca_whitening import quick_patches, suits_patches
from ..encoders.random_patches import PatchFeatures
from .gaussian import GaussianClassifier
from .modes import evaluating

BATCH = 250
MAX_FEATURES = 16_384  # the covariance then takes 2 GiB
MAX_LAYER_FEATURES = 2048
RANDOM_FILTERS = 64


def _discriminants(products: Tensor, sums: Tensor, counts: Tensor) -> Tensor:
    """(groups, features + 1): the weights and the bias of LDA. Its covariance is shrunk more if samples are few."""
    means, total = sums / counts[:, None], counts.sum()
    covariance, centre = (products - sums.T @ means) / total, sums.sum(0) / total
    shrinkage = (0.01 * (3 * len(products) / total).square()).clamp(0.01, 10)
    covariance.diagonal().add_(shrinkage * covariance.diagonal().mean() + 1e-6)
    weights = torch.linalg.solve(covariance, (means - centre).T).T
    return torch.cat([weights, -(weights * (means + centre)).sum(1, keepdim=True) / 2], 1).float()


class Router(nn.Module):
    """A Gaussian for each (experience, label), on features that do not change. It keeps sums, and no sample.

    Args:
        features: A module from inputs to vectors, whose length is its `out_features`.
        vote: The weight in `votes` of a linear classifier for each experience.

    Examples:
        >>> router, zeros = networks.Router(torch.nn.Linear(2, 2)), torch.zeros(20).long()
        >>> for centre in (0, 9):
        ...     router.learn(data.tensor_dataset(torch.randn(20, 2) + centre, zeros, zeros))
        >>> router(torch.tensor([[9.0, 9], [0, 0]]))
        tensor([1, 0])
    """

    owners: Tensor
    labels: Tensor
    weights: Tensor

    def __init__(self, features: Any, vote: float = 0.0) -> None:
        super().__init__()
        self.features, self.vote = features, vote
        if features.out_features > MAX_FEATURES:
            raise UsageError(
                f"The router would get {features.out_features:,} features, and its limit is {MAX_FEATURES:,}. "
                "Use shorter vectors."
            )
        self.gaussians = GaussianClassifier(features.out_features)
        # For each Gaussian: its label, its discriminant under the covariance of its experience, and that experience.
        self.register_buffer("labels", torch.zeros(0, dtype=torch.long))
        self.register_buffer("weights", torch.zeros(0, features.out_features + 1))
        self.register_buffer("owners", torch.zeros(0, dtype=torch.long))

    @torch.no_grad()
    def learn(self, dataset: Any, network: nn.Module | None = None) -> None:
        """Add the next experience, from its Avalanche data set. Without labels it gets one Gaussian.

        `network` is the method's own, for a router that reads its layers.
        """
        experience = int(self.owners[-1]) + 1 if len(self.owners) else 0
        labels = self.labels.new_tensor(labels_of(dataset))
        self.owners = torch.cat([self.owners, torch.full_like(labels, experience)])
        self.labels = torch.cat([self.labels, labels])
        before = self.gaussians.products.clone() if self.vote else None
        self.gaussians.add_classes(dataset, self.features, BATCH)
        if before is not None:
            sums, counts = (part[-len(labels) :] for part in (self.gaussians.sums, self.gaussians.counts))
            self.weights = torch.cat([self.weights, _discriminants(self.gaussians.products - before, sums, counts)])

    def forward(self, x: Tensor) -> Tensor:
        """The most probable experience for each input, summed over its labels."""
        return self.choose(self.features(x))

    def choose(self, features: Tensor) -> Tensor:
        """The same, from what `features` has given."""
        posterior = self.gaussians(features).softmax(1)
        # Each Gaussian gets the total of its experience.
        return self.owners[(posterior @ (self.owners[:, None] == self.owners).to(posterior)).argmax(1)]

    def votes(self, x: Tensor, experiences: Tensor, logits: Tensor) -> Tensor:
        """`logits` (n, labels), from the parts of `experiences` (n,), plus their linear classifiers' share."""
        if not len(self.weights):
            return logits
        evidence = functional.linear(self.features(x), self.weights[:, :-1], self.weights[:, -1])
        own = self.owners == experiences[:, None]
        evidence = torch.where(own, evidence - evidence.masked_fill(~own, -1e30).amax(1, keepdim=True), 0)
        by_label = (self.labels[:, None] == torch.arange(logits.shape[1], device=x.device)).to(logits)
        # A label that the experience lacks is no more likely than its least likely one.
        lacking = (own.to(logits) @ by_label == 0) * evidence.amin(1, keepdim=True)
        return logits + self.vote * (evidence @ by_label + lacking)

    def votes_of_each(self, x: Tensor, logits: Sequence[Tensor]) -> Tensor:
        """`votes` for the logits of every experience's part: (n, experiences, labels)."""
        return torch.stack([self.votes(x, self.owners.new_full((len(x),), i), one) for i, one in enumerate(logits)], 1)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        self.weights = self.weights.new_zeros(len(state_dict.get(f"{prefix}weights", ())), self.weights.shape[1])
        self.labels = self.labels.new_zeros(len(state_dict.get(f"{prefix}labels", ())))
        self.owners = self.owners.new_zeros(len(state_dict.get(f"{prefix}owners", ())))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class FeatureRouter(Router):
    """A `Router` on fixed patch features. Vectors are read as they are.

    Args:
        shape: The shape of one input.
        patches: `whitened` for `WhitenedPatches`, on images from 16 x 16 up, or `random` for `PatchFeatures`.
        vote: On whitened patches, the weight in `votes` of a linear classifier for each experience.

    Examples:
        >>> networks.FeatureRouter((1, 8, 8)).features(torch.rand(2, 1, 8, 8)).shape
        torch.Size([2, 1024])
    """

    def __init__(
        self, shape: tuple[int, ...], patches: Literal["whitened", "random"] = "random", vote: float = 0.0
    ) -> None:
        whitened = patches == "whitened" and suits_patches(shape)
        super().__init__(quick_patches(shape) if whitened else PatchFeatures(shape, RANDOM_FILTERS, 4), vote * whitened)


class _Layers(nn.Module):
    """What the blocks of a frozen network give, side by side. Of a large one, only the first blocks count."""

    def __init__(self, network: nn.Sequential, shape: tuple[int, ...], grid: int) -> None:
        super().__init__()
        self.network, self._grid = copy.deepcopy(network).eval().requires_grad_(False), grid
        weighted = [i for i, block in enumerate(network) if any(True for _ in block.parameters())]
        self._read = [-1] * (len(shape) == 1) + weighted  # -1 is the input, if that is a vector already
        with torch.no_grad():
            widths = [part.shape[1] for part in self._parts(torch.zeros(1, *shape))]
        while sum(widths) > MAX_LAYER_FEATURES and widths[1:]:
            self._read, widths = self._read[:-1], widths[:-1]
        self.network, self.out_features = self.network[: self._read[-1] + 1], sum(widths)

    def _pooled(self, x: Tensor) -> Tensor:
        if x.ndim == 4 and min(x.shape[2:]) > self._grid:
            return functional.adaptive_avg_pool2d(x, self._grid).flatten(1)
        return x.mean(1) if x.ndim == 3 else x.flatten(1)

    def _parts(self, x: Tensor) -> list[Tensor]:
        parts = [x] if -1 in self._read else []
        for i, block in enumerate(self.network):
            x = block(x)
            parts += [self._pooled(x)] if i in self._read else []
        return parts

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat(self._parts(x), 1)


class _Gaussians(GaussianClassifier):
    """Layers keep much in their weak directions, so the covariance is shrunk only as far as few samples call for."""

    def _solve(self) -> Any:
        if not self.solved:
            ratio = len(self.products) / max(float(self.counts.sum()), len(self.products) / 4)
            self.shrinkage = max(0.001, ratio**2 / 50)
        return super()._solve()


class LayerRouter(Router):
    """A `Router` on the layers of a method's own network, as that stood after the first experience.

    Args:
        network: A sequence of blocks, such as `networks.encoder` gives. The router keeps a frozen copy.
        shape: The shape of one input.
        grid: The side to which each map of features is pooled.
        vote: The weight in `votes` of a linear classifier for each experience.

    Examples:
        >>> body, zeros = networks.encoder("mlp-2x100", (2,))[0], torch.zeros(20).long()
        >>> router = networks.LayerRouter(body, (2,))
        >>> for centre in (0, 9):
        ...     router.learn(data.tensor_dataset(torch.randn(20, 2) + centre, zeros, zeros), body)
        >>> router(torch.tensor([[9.0, 9], [0, 0]]))
        tensor([1, 0])
    """

    def __init__(self, network: nn.Sequential, shape: tuple[int, ...], grid: int = 3, vote: float = 0.0) -> None:
        with evaluating(network):
            super().__init__(_Layers(network, shape, grid), vote)
        self.gaussians = _Gaussians(self.features.out_features)

    def learn(self, dataset: Any, network: nn.Module | None = None) -> None:
        """Add the next experience. With the first, the copy takes the weights that `network` has been trained to."""
        if network is not None and not len(self.owners):
            self.features.network.load_state_dict(network.state_dict(), strict=False)
        super().learn(dataset)


def make_router(
    kind: Literal["layers", "patches", "random-patches"], network: nn.Module, shape: tuple[int, ...], vote: float | None
) -> Router:
    """The router that an option names.

    Args:
        kind: `layers` for a `LayerRouter`, or the features of a `FeatureRouter`.
        network: The sequence of blocks for `layers`.
        shape: The shape of one input.
        vote: The weight of its linear classifiers. By default only those on `patches` have one, of 0.15.

    Examples:
        >>> type(networks.make_router("layers", networks.encoder("mlp", (2,))[0], (2,), None)).__name__
        'LayerRouter'
    """
    if kind == "layers":
        return LayerRouter(cast(nn.Sequential, network), shape, vote=vote or 0.0)
    return FeatureRouter(shape, "whitened" if kind == "patches" else "random", 0.15 if vote is None else vote)


def dispatch(x: Tensor, parts: Tensor, ask: Callable[[int, Tensor], Tensor], count: int | None = None) -> Tensor:
    """Send each row to its part, and put the answers back in the order of the rows.

    Args:
        x: The rows.
        parts: The number of the part for each row.
        ask: `ask(part, its rows)` returns their answers.
        count: The number of parts, without which the model cannot be exported.

    Examples:
        >>> networks.dispatch(torch.tensor([1, 2, 3]), torch.tensor([1, 0, 1]), lambda part, rows: rows + 10 * part)
        tensor([11,  2, 13])
    """
    if count is not None and torch.compiler.is_exporting():  # a graph cannot branch, so every part answers
        return torch.stack([ask(part, x) for part in range(count)], 1)[torch.arange(len(x)), parts]
    chosen, counts = parts.unique(return_counts=True)
    order = parts.argsort(stable=True)
    return torch.cat(list(map(ask, chosen.tolist(), x[order].split(counts.tolist()))))[order.argsort()]
