"""For a model with a part for each experience: which part answers a sample, decided from that sample alone."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..common.errors import UsageError
from ..data.batching import labels_of
from .gaussian import GaussianClassifier
from .patches import PatchFeatures

BATCH = 250
MAX_FEATURES = 16_384  # the covariance then takes 2 GiB


class FeatureRouter(nn.Module):
    """A Gaussian on fixed features for each (experience, label). It keeps sums, and no sample.

    Args:
        shape: The shape of one input.

    Examples:
        >>> router, zeros = networks.FeatureRouter((2,)), torch.zeros(20).long()
        >>> for centre in (0, 9):
        ...     router.learn(data.tensor_dataset(torch.randn(20, 2) + centre, zeros, zeros))
        >>> router(torch.tensor([[9.0, 9], [0, 0]]))
        tensor([1, 0])
    """

    owners: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.features = PatchFeatures(shape, filters=64, grid=4)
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
        self.owners = torch.cat([self.owners, self.owners.new_full((len(labels_of(dataset)),), experience)])
        self.gaussians.add_classes(dataset, self.features, BATCH)

    def forward(self, x: Tensor) -> Tensor:
        """The most probable experience for each input, summed over its labels."""
        posterior = self.gaussians(self.features(x)).softmax(1)
        # Each Gaussian gets the total of its experience.
        return self.owners[(posterior @ (self.owners[:, None] == self.owners).to(posterior)).argmax(1)]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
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
