"""The networks of BiC, DER and FOSTER: a classifier that gains a correction, or further backbones."""

import copy
from typing import Any, Self, cast

import torch
from torch import Tensor, nn


class _Classifier(nn.Module):
    def __init__(self, classifier: Any) -> None:
        super().__init__()
        self.body, self.head = classifier.body, classifier.head

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.body(x))

    def forward(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.head(self.body(x)))


class Corrected(_Classifier):
    slope: Tensor
    shift: Tensor

    def __init__(self, classifier: Any) -> None:
        super().__init__(classifier)
        self.register_buffer("slope", torch.ones(self.head.out_features))
        self.register_buffer("shift", torch.zeros(self.head.out_features))

    def forward(self, x: Tensor) -> Tensor:
        return self.slope * super().forward(x) + self.shift


class Expanding(_Classifier):
    """`body` is the newest backbone. It alone gives `embed`, as a scorer needs features of one size."""

    def __init__(self, classifier: Any) -> None:
        super().__init__(classifier)
        self.frozen = nn.ModuleList()
        self.auxiliary: nn.Linear | None = None
        """During an experience: a last layer on the newest backbone alone."""
        self._features: list[Tensor] = []

    def expand(self, auxiliary_outputs: int) -> None:
        """The backbone goes on from where it is, beside a frozen copy."""
        old, device = self.head, self.head.weight.device
        width = old.in_features // (len(self.frozen) + 1)
        self.frozen.append(copy.deepcopy(self.body).requires_grad_(False).eval())
        self.head = nn.Linear(old.in_features + width, old.out_features).to(device)
        with torch.no_grad():
            self.head.weight[:, : old.in_features] = old.weight
            self.head.bias.copy_(old.bias)
        self.auxiliary = nn.Linear(width, auxiliary_outputs).to(device)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.frozen.eval()
        return self

    def all_features(self, x: Tensor) -> list[Tensor]:
        return [body(x) for body in (*self.frozen, self.body)]

    def take_features(self) -> list[Tensor]:
        """Each backbone's, from the last training pass."""
        features, self._features = self._features, []
        return features

    def forward(self, x: Tensor) -> Tensor:
        features = self.all_features(x)
        if self.training and self.auxiliary is not None:
            self._features = features
        return cast(Tensor, self.head(torch.cat(features, 1)))


class Boosted(_Classifier):
    """While it is `boosting`, an expanded copy answers in its place. That copy is then its teacher."""

    def __init__(self, classifier: Any) -> None:
        super().__init__(classifier)
        self.booster: Expanding | None = None
        self.boosting = False

    def boost(self) -> None:
        self.booster = None
        self.booster, self.boosting = Expanding(copy.deepcopy(self)), True
        self.booster.expand(self.head.out_features)

    def compress(self) -> None:
        self.boosting = False
        self.train(self.training)

    def conclude(self, *, keep_booster: bool) -> None:
        """A booster that is kept answers until the next experience."""
        self.booster, self.boosting = self.booster if keep_booster else None, keep_booster
        if self.booster is not None:
            self.booster.auxiliary = None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.booster is not None:
            self.booster.train(mode and self.boosting)
        return self

    def forward(self, x: Tensor) -> Tensor:
        return self.booster(x) if self.booster is not None and self.boosting else super().forward(x)
