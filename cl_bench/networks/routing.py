"""For a model with a part for each experience: which part answers a sample, decided from that sample alone."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..common.errors import UsageError
from ..data.batching import labels_of
from .gaussian import GaussianClassifier
from .patches import PatchFeatures
from .space import Patches
from .whitening import quick_patches, suits_patches

BATCH = 250
MAX_FEATURES = 16_384  # the covariance then takes 2 GiB


def _discriminants(products: Tensor, sums: Tensor, counts: Tensor) -> Tensor:
    """(groups, features + 1): the weights and the bias of LDA. Its covariance is shrunk more if samples are few."""
    means, total = sums / counts[:, None], counts.sum()
    covariance, centre = (products - sums.T @ means) / total, sums.sum(0) / total
    shrinkage = (0.01 * (3 * len(products) / total).square()).clamp(0.01, 10)
    covariance.diagonal().add_(shrinkage * covariance.diagonal().mean() + 1e-6)
    weights = torch.linalg.solve(covariance, (means - centre).T).T
    return torch.cat([weights, -(weights * (means + centre)).sum(1, keepdim=True) / 2], 1).float()


class FeatureRouter(nn.Module):
    """A Gaussian on fixed features for each (experience, label). It keeps sums, and no sample.

    Args:
        shape: The shape of one input.
        patches: `whitened` for `WhitenedPatches`, on images from 16 x 16 up, or `random` for `PatchFeatures`.
        vote: On whitened patches, the weight in `votes` of a linear classifier for each experience.

    Examples:
        >>> router, zeros = networks.FeatureRouter((2,)), torch.zeros(20).long()
        >>> for centre in (0, 9):
        ...     router.learn(data.tensor_dataset(torch.randn(20, 2) + centre, zeros, zeros))
        >>> router(torch.tensor([[9.0, 9], [0, 0]]))
        tensor([1, 0])
    """

    owners: Tensor
    labels: Tensor
    weights: Tensor

    def __init__(self, shape: tuple[int, ...], patches: Patches = "random", vote: float = 0.0) -> None:
        super().__init__()
        whitened = patches == "whitened" and suits_patches(shape)
        self.features = quick_patches(shape) if whitened else PatchFeatures(shape, filters=64, grid=4)
        self._vote = vote if whitened else 0.0
        # For each Gaussian: its label, and its linear discriminant under the covariance of its experience alone.
        self.register_buffer("labels", torch.zeros(0, dtype=torch.long), persistent=whitened)
        self.register_buffer("weights", torch.zeros(0, self.features.out_features + 1), persistent=whitened)
        if self.features.out_features > MAX_FEATURES:
            raise UsageError(
                f"The router would get {self.features.out_features:,} features, and its limit is {MAX_FEATURES:,}. "
                "Use shorter vectors."
            )
        self.gaussians = GaussianClassifier(self.features.out_features)
        self.register_buffer("owners", torch.zeros(0, dtype=torch.long))  # the experience of each Gaussian

    @torch.no_grad()
    def learn(self, dataset: Any) -> None:
        """Add the next experience, from its Avalanche data set. Without labels it gets one Gaussian."""
        experience = int(self.owners[-1]) + 1 if len(self.owners) else 0
        labels = self.labels.new_tensor(labels_of(dataset))
        self.owners = torch.cat([self.owners, torch.full_like(labels, experience)])
        self.labels = torch.cat([self.labels, labels])
        before = self.gaussians.products.clone() if self._vote else None
        self.gaussians.add_classes(dataset, self.features, BATCH)
        if before is not None:
            sums, counts = (part[-len(labels) :] for part in (self.gaussians.sums, self.gaussians.counts))
            self.weights = torch.cat([self.weights, _discriminants(self.gaussians.products - before, sums, counts)])

    def forward(self, x: Tensor) -> Tensor:
        """The most probable experience for each input, summed over its labels."""
        posterior = self.gaussians(self.features(x)).softmax(1)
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
        return logits + self._vote * (evidence @ by_label + lacking)

    def votes_of_each(self, x: Tensor, logits: Sequence[Tensor]) -> Tensor:
        """`votes` for the logits of every experience's part: (n, experiences, labels)."""
        return torch.stack([self.votes(x, self.owners.new_full((len(x),), i), one) for i, one in enumerate(logits)], 1)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        self.weights = self.weights.new_zeros(len(state_dict.get(f"{prefix}weights", ())), self.weights.shape[1])
        self.labels = self.labels.new_zeros(len(state_dict.get(f"{prefix}labels", ())))
        self.owners = self.owners.new_zeros(len(state_dict.get(f"{prefix}owners", ())))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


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
