"""For a model with a part for each experience: which part answers a sample, decided from that sample alone."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..data.tensors import batches
from .gaussian import GaussianClassifier
from .patches import PatchFeatures

BATCH = 250


class FeatureRouter(nn.Module):
    """A Gaussian on fixed features for each (experience, label). It keeps sums, and no sample."""

    owners: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.features = PatchFeatures(shape, filters=64, grid=4)
        self.gaussians = GaussianClassifier(self.features.out_features)
        self.register_buffer("owners", torch.zeros(0, dtype=torch.long))  # the experience of each Gaussian

    @torch.no_grad()
    def learn(self, dataset: Any) -> None:
        """Add the next experience, from its Avalanche data set. Without labels it gets one Gaussian."""
        first = len(self.owners)
        labels = self.owners.new_tensor(sorted(map(int, dataset.targets.uniques)))
        self.owners = torch.cat([self.owners, torch.full_like(labels, int(self.owners[-1]) + 1 if first else 0)])
        for x, y, _ in batches(dataset, BATCH, labels.device):
            self.gaussians.update(self.features(x), first + torch.searchsorted(labels, y))

    def forward(self, x: Tensor) -> Tensor:
        """The most probable experience for each input, summed over its labels."""
        posterior = self.gaussians(self.features(x)).softmax(1)
        totals = posterior.new_zeros(len(x), int(self.owners[-1]) + 1).index_add_(1, self.owners, posterior)
        return totals.argmax(1)  # type: ignore[no-any-return]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        self.owners = self.owners.new_zeros(len(state_dict.get(f"{prefix}owners", ())))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


def dispatch(x: Tensor, parts: Tensor, ask: Callable[[int, Tensor], Tensor]) -> Tensor:
    """Call `ask(part, its rows of x)` for each number in `parts`, and put the answers back in the order of `x`."""
    chosen, counts = parts.unique(return_counts=True)
    order = parts.argsort(stable=True)
    return torch.cat(list(map(ask, chosen.tolist(), x[order].split(counts.tolist()))))[order.argsort()]
