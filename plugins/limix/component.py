"""One component of the mixture: a conditional VAE and, if there are labels, a classifier."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import blind, encoder, gaussian_head, kl_from_prior, reparameterise, vae_decoder, vae_encoder

CONDITION_SIZE = 16
ABSENT = -1e4


class Head(nn.Module):
    """What a component keeps apart for a task: a last layer, and the code that tells the VAE what to draw."""

    counts: Tensor
    own_loss: Tensor

    def __init__(self, features: int | None, labels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, labels) if features else nn.Identity()
        self.condition = nn.Embedding(labels, CONDITION_SIZE)
        self.register_buffer("counts", torch.zeros(labels))
        self.register_buffer("own_loss", torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.linear(features)
        if self.training:
            return logits
        return logits.masked_fill(self.counts == 0, ABSENT)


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
        self.heads = nn.ModuleList()
        self.latent_size = latent_size
        self._kl_weight = kl_weight
        self._head_size = (features, labels or 1)

    def head(self, index: int) -> Head:
        return cast(Head, self.heads[index])

    def add_head(self) -> int:
        self.heads.append(Head(*self._head_size).to(self.posterior.weight.device))
        return len(self.heads) - 1

    def start_from(self, other: "Component") -> None:
        """Take over all of its weights but the heads'."""
        for name in ("features", "encoder", "posterior", "decoder"):
            self.get_submodule(name).load_state_dict(other.get_submodule(name).state_dict())

    def trunk(self) -> list[tuple[nn.Sequential, int]]:
        """The blocks that components can share, as (network, index): the first half of each network."""
        networks = (self.features, self.encoder, self.decoder)
        weighted = [
            [i for i, block in enumerate(network) if any(True for _ in block.parameters())] for network in networks
        ]
        return [(net, i) for net, blocks in zip(networks, weighted, strict=True) for i in blocks[: len(blocks) // 2]]

    def classify(self, x: Tensor, head: int) -> Tensor:
        return cast(Tensor, self.heads[head](self.features(x)))

    def encode(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        return gaussian_head(self.posterior(torch.cat([self.encoder(x), condition], 1)))

    def decode(self, z: Tensor, condition: Tensor) -> Tensor:
        x: Tensor = self.decoder(torch.cat([z, condition], 1))
        return x.sigmoid() if x.ndim == 4 else x

    def autoencode(self, x: Tensor, condition: Tensor, *, exam: bool = False) -> tuple[Tensor, Tensor]:
        """The reconstruction, and the ELBO of eq. 9 or 12. Outside training, z is the posterior's mean.

        In translation, the ELBO of an exam is that of the given channels alone.
        """
        mean, log_variance = self.encode(x, condition)
        drawn = self.decode(reparameterise(mean, log_variance) if self.training else mean, condition)
        kl = kl_from_prior(mean, log_variance).sum(1)
        errors = (drawn - x)[:, : self._given] if exam else drawn - x
        return drawn, -errors.square().flatten(1).sum(1) - self._kl_weight * kl

    def explain(self, x: Tensor, head: int) -> tuple[Tensor, Tensor]:
        """`autoencode`, given the label that the component itself predicts."""
        return self.autoencode(x, self.head(head).condition(self.classify(x, head).argmax(1)), exam=True)

    def elbo(self, x: Tensor, y: Tensor, head: int) -> Tensor:
        return self.autoencode(x, self.head(head).condition(y))[1]

    def generate(self, n: int, head: int) -> tuple[Tensor, Tensor]:
        """Samples from the prior, with labels as frequent as they were in the head's data."""
        y = self.head(head).counts.multinomial(n, replacement=True)
        return self.decode(torch.randn(n, self.latent_size, device=y.device), self.head(head).condition(y)), y
