"""One component of the mixture: a conditional VAE (eq. 9, 12) and, if there are labels, a classifier (eq. 10, 11).

As in the authors' code, the classifier reads x alone, since the z of eq. 11 needs the label. Its objective is then the
cross-entropy, which is the strategy's criterion.
"""

from typing import Any, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import blind, encoder, gaussian_head, kl_from_prior, reparameterise, vae_decoder, vae_encoder

CONDITION_SIZE = 16
ABSENT = -1e4


def elbo(x: Tensor, drawn: Tensor, mean: Tensor, log_variance: Tensor, kl_weight: float = 1.0) -> Tensor:
    """Eq. 9 and 12 for each sample. As in the authors' code, the likelihood is the squared error summed over it."""
    return -(drawn - x).square().flatten(1).sum(1) - kl_weight * kl_from_prior(mean, log_variance).sum(1)


class Head(nn.Module):
    """All that concerns the labels: the classifier's last layer, and the code that tells the VAE what to draw."""

    counts: Tensor

    def __init__(self, features: int | None, labels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, labels) if features else nn.Identity()
        self.condition = nn.Embedding(labels, CONDITION_SIZE)
        self.register_buffer("counts", torch.zeros(labels))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.linear(features)
        return logits if self.training else logits.masked_fill(self.counts == 0, ABSENT)


class _Blind(nn.Sequential):
    """Without labels every sample has the label 0, and there is nothing to learn about that."""

    def forward(self, x: Tensor) -> Tensor:
        return x.new_zeros(len(x), 1)


class Component(nn.Module):
    def __init__(
        self,
        backbone: Any,
        shape: tuple[int, ...],
        labels: int | None,
        latent_size: int,
        kl_weight: float,
        normalization: Any = None,
        targets: int = 0,
    ) -> None:
        super().__init__()
        self.features: nn.Sequential
        self.features, features = encoder(backbone, shape, normalization=normalization) if labels else (_Blind(), None)
        self.encoder, encoded = vae_encoder(backbone, shape)
        blind(self.encoder, targets)
        self._given = shape[0] - targets
        self.posterior = nn.Linear(encoded + CONDITION_SIZE, 2 * latent_size)
        self.decoder = vae_decoder(backbone, latent_size + CONDITION_SIZE, shape)
        self.head_size = (features, labels or 1)
        self.head = Head(*self.head_size)
        self.latent_size = latent_size
        self._kl_weight = kl_weight

    def trunk(self) -> list[tuple[nn.Sequential, int]]:
        """The blocks that components can share, as (network, index): the first half of each network."""
        networks = (self.features, self.encoder, self.decoder)
        weighted = [
            [i for i, block in enumerate(network) if any(True for _ in block.parameters())] for network in networks
        ]
        return [(net, i) for net, blocks in zip(networks, weighted, strict=True) for i in blocks[: len(blocks) // 2]]

    def share_trunk(self, other: "Component") -> None:
        for (network, i), (source, _) in zip(self.trunk(), other.trunk(), strict=True):
            network[i] = source[i]

    def classify(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.head(self.features(x)))

    def encode(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        return gaussian_head(self.posterior(torch.cat([self.encoder(x), condition], 1)))

    def decode(self, z: Tensor, condition: Tensor) -> Tensor:
        x: Tensor = self.decoder(torch.cat([z, condition], 1))
        return x.sigmoid() if x.ndim == 4 else x

    def autoencode(self, x: Tensor, condition: Tensor, *, exam: bool = False) -> tuple[Tensor, Tensor]:
        """The reconstruction and the ELBO. Outside training, z is the posterior's mean.

        In translation, the ELBO of an exam is that of the given channels alone.
        """
        mean, log_variance = self.encode(x, condition)
        drawn = self.decode(reparameterise(mean, log_variance) if self.training else mean, condition)
        judged = self._given if exam else None
        return drawn, elbo(x[:, :judged], drawn[:, :judged], mean, log_variance, self._kl_weight)

    def explain(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, and the reconstruction and the ELBO given the label that they predict."""
        logits = self.classify(x)
        return logits, *self.autoencode(x, self.head.condition(logits.argmax(1)), exam=True)

    def elbo(self, x: Tensor, y: Tensor) -> Tensor:
        return self.autoencode(x, self.head.condition(y))[1]

    def generate(self, n: int) -> tuple[Tensor, Tensor]:
        """Samples from the prior, with labels as frequent as they were in its data."""
        y = self.head.counts.multinomial(n, replacement=True)
        return self.decode(torch.randn(n, self.latent_size, device=y.device), self.head.condition(y)), y
