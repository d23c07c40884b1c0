"""Which head answers a sample, decided from that sample alone."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cl_bench.networks import GaussianClassifier, PatchFeatures

from .component import Component


class Route(NamedTuple):
    component: int
    head: int


class FeatureRouter(nn.Module):
    """A Gaussian on fixed features for each (experience, label). It keeps sums, and no sample."""

    owners: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.features = PatchFeatures(shape, filters=64, grid=4)
        self.gaussians = GaussianClassifier(self.features.out_features)
        self.register_buffer("owners", torch.zeros(0, dtype=torch.long))  # the experience of each Gaussian

    def add_experience(self, experience: int, labels: Tensor) -> Tensor:
        """Make room for `labels`, and return a table from label to Gaussian."""
        groups = labels.new_zeros(int(labels.max()) + 1)
        groups[labels] = torch.arange(len(labels), device=labels.device) + len(self.owners)
        self.owners = torch.cat([self.owners, torch.full_like(labels, experience)])
        return groups

    def forward(self, x: Tensor) -> Tensor:
        """The most probable experience for each input, summed over its labels."""
        posterior = self.gaussians(self.features(x)).softmax(1)
        totals = posterior.new_zeros(len(x), int(self.owners[-1]) + 1).index_add_(1, self.owners, posterior)
        return totals.argmax(1)  # type: ignore[no-any-return]


def elbos(components: Sequence[Component], routes: Sequence[Route], x: Tensor) -> Tensor:
    """Each route's ELBO, given the label that its own classifier predicts: (n, routes)."""
    values = {}
    for route in dict.fromkeys(routes):
        component = components[route.component]
        values[route] = component.elbo(x, component.classify(x, route.head).argmax(1), route.head)
    return torch.stack([values[route] for route in routes], 1)
