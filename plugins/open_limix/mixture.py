"""The model: the components, and the Gaussians that route a sample to one of them."""

import math
from typing import Any, cast

import torch
from torch import Tensor, nn

import cl_bench
from cl_bench.networks import GaussianClassifier, Whitening

from .component import Component
from .config import OpenLIMixConfig

WAITING = -1
"""In place of a component, for the samples in the short-term memory."""
MAX_FEATURES = 16_384  # the router's covariance then takes 2 GiB
_ABSENT = -1e30


class OpenMixture(nn.Module):
    def __init__(self, shape: tuple[int, ...], labels: int, config: OpenLIMixConfig, *, whitened: bool = False) -> None:
        """`whitened` says that the inputs are whitened features already."""
        super().__init__()
        self.config, self._labels = config, labels
        features, self._whitened = math.prod(shape), whitened or config.whiten
        if features > MAX_FEATURES:
            raise cl_bench.UsageError(f"open-limix takes up to {MAX_FEATURES:,} features, not {features:,}.")
        self.whitening = Whitening(features) if config.whiten else None
        self._width = features if self.whitening is None else self.whitening.out_features
        self.router = GaussianClassifier(features)
        self.groups: list[tuple[int, int]] = []
        """The component and the label of each of the router's Gaussians."""
        self.components = nn.ModuleList()

    def component(self, index: int) -> Component:
        return cast(Component, self.components[index])

    def grow(self) -> int:
        new = Component(self._width, self._labels, self.config, whitened=self._whitened)
        self.components.append(new.to(self.router.sums.device).train(self.training))
        return len(self.components) - 1

    def embed(self, x: Tensor) -> Tensor:
        """What the router reads, and the short-term memory holds."""
        return x.flatten(1)

    def for_components(self, features: Tensor) -> Tensor:
        """What the components read."""
        return features if self.whitening is None else self.whitening.project(features)

    def _groups_of(self, owner: int, y: Tensor) -> Tensor:
        labels, index = y.unique(return_inverse=True)
        self.groups += [(owner, label) for label in labels.tolist() if (owner, label) not in self.groups]
        return y.new_tensor([self.groups.index((owner, label)) for label in labels.tolist()])[index]

    def receive(self, features: Tensor, y: Tensor) -> None:
        """The router knows a sample at once, so that a class is answered while it waits for a component."""
        self.router.update(features, self._groups_of(WAITING, y))

    def hand_over(self, features: Tensor, y: Tensor, owner: int) -> None:
        """Let a component learn samples that were received."""
        own = self._groups_of(owner, y)
        self.router.move(features, self._groups_of(WAITING, y), own)
        groups = own.unique()
        means = self.for_components((self.router.sums[groups] / self.router.counts[groups, None]).float())
        centres = {self.groups[group][1]: mean for group, mean in zip(groups.tolist(), means, strict=True)}
        self.component(owner).learn(self.for_components(features), y, centres)

    def classes_of(self, owner: int) -> tuple[Tensor, Tensor]:
        """For each label, the mean and the number of the samples that a component has got."""
        sums, counts = (
            self.router.sums.new_zeros(self._labels, self.router.sums.shape[1]),
            self.router.counts.new_zeros(self._labels),
        )
        for group, (other, label) in enumerate(self.groups):
            if other == owner:
                sums[label], counts[label] = self.router.sums[group], self.router.counts[group]
        return (sums / counts.clamp(min=1)[:, None]).float(), counts.float()

    def forward(self, x: Tensor) -> Tensor:
        """The router gives each component its probability, which the component shares out among its labels."""
        if not self.groups:
            return x.new_zeros(len(x), self._labels)
        if not self.router.solved:  # a covariance is poorly known from few samples
            self.router.shrinkage = max(0.01, 0.1 * len(self.router.products) / float(self.router.counts.sum()))
        features = self.embed(x)
        evidence, u = self.router(features).clamp(min=_ABSENT), self.for_components(features)
        evidence = self.config.vote * evidence if self.config.vote else evidence
        parts, order = [], []
        for owner in sorted({owner for owner, _ in self.groups}):
            own = [group for group, (other, _) in enumerate(self.groups) if other == owner]
            labels, part = [self.groups[group][1] for group in own], evidence[:, own]
            if owner != WAITING:
                logits = self.component(owner).vae(u)[:, labels] + (part if self.config.vote else 0)
                part = part.logsumexp(1, keepdim=True) + logits.log_softmax(1)
            parts.append(part)
            order += labels
        scores, labels_of_groups = torch.cat(parts, 1), torch.tensor(order, device=x.device)
        lowest = scores.new_full((len(x), self._labels), _ABSENT)
        return lowest.scatter_reduce(1, labels_of_groups.expand_as(scores), scores, "amax")

    def novelty(self, x: Tensor) -> Tensor:
        """The EVT score under the component that fits best. Until there is one, nothing is unknown."""
        u = self.for_components(self.embed(x))
        scores = [self.component(index).novelty(u) for index in range(len(self.components))]
        return torch.stack(scores).amin(0) if scores else u.new_zeros(len(u))

    def get_extra_state(self) -> list[Any]:
        return [len(self.components), [list(group) for group in self.groups]]

    def set_extra_state(self, state: list[Any]) -> None:
        """Grow to the saved shape. torch calls this before it loads the children."""
        self.groups = [(owner, label) for owner, label in state[1]]
        while len(self.components) < state[0]:
            self.grow()
