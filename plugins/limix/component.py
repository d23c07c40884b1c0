"""One component of the mixture: a conditional VAE and a classifier."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import encoder, kl_from_prior, reparameterise, vae_decoder, vae_encoder

CONDITION_SIZE = 16
ABSENT = -1e4


class Head(nn.Module):
    """What a component keeps apart for a task: a last layer, and the code that tells the VAE which label to draw."""

    counts: Tensor
    own_loss: Tensor

    def __init__(self, features: int, labels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, labels)
        self.condition = nn.Embedding(labels, CONDITION_SIZE)
        self.register_buffer("counts", torch.zeros(labels))
        self.register_buffer("own_loss", torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.linear(features)
        if self.training:
            return logits
        return logits.masked_fill(self.counts == 0, ABSENT)


class Component(nn.Module):
    def __init__(self, backbone: Any, shape: tuple[int, ...], labels: int, latent_size: int) -> None:
        super().__init__()
        self.features, features = encoder(backbone, shape)
        self.encoder, encoded = vae_encoder(backbone, shape)
        self.posterior = nn.Linear(encoded + CONDITION_SIZE, 2 * latent_size)
        self.decoder = vae_decoder(backbone, latent_size + CONDITION_SIZE, shape)
        self.heads = nn.ModuleList()
        self.latent_size = latent_size
        self._head_size = (features, labels)

    def head(self, index: int) -> Head:
        return cast(Head, self.heads[index])

    def add_head(self) -> int:
        self.heads.append(Head(*self._head_size).to(self.posterior.weight.device))
        return len(self.heads) - 1

    def trunk(self) -> list[tuple[nn.Sequential, int]]:
        """The blocks that components can share, as (network, index): the first half of each network."""
        networks = (self.features, self.encoder, self.decoder)
        weighted = [
            [i for i, block in enumerate(network) if any(True for _ in block.parameters())] for network in networks
        ]
        return [(net, i) for net, blocks in zip(networks, weighted, strict=True) for i in blocks[: len(blocks) // 2]]

    def classify(self, x: Tensor, head: int) -> Tensor:
        return cast(Tensor, self.heads[head](self.features(x)))

    def decode(self, z: Tensor, condition: Tensor) -> Tensor:
        x: Tensor = self.decoder(torch.cat([z, condition], 1))
        return x.sigmoid() if x.ndim == 4 else x

    def autoencode(self, x: Tensor, condition: Tensor) -> tuple[Tensor, Tensor]:
        """The reconstruction and the ELBO of eq. 12. Outside training, z is the posterior's mean."""
        mean, log_variance = self.posterior(torch.cat([self.encoder(x), condition], 1)).chunk(2, 1)
        log_variance = log_variance.clamp(max=10)
        drawn = self.decode(reparameterise(mean, log_variance) if self.training else mean, condition)
        return drawn, -(drawn - x).square().flatten(1).sum(1) - kl_from_prior(mean, log_variance).sum(1)

    def elbo(self, x: Tensor, y: Tensor, head: int) -> Tensor:
        return self.autoencode(x, self.head(head).condition(y))[1]

    def generate(self, n: int, head: int) -> tuple[Tensor, Tensor]:
        """Samples from the prior, with labels as frequent as they were in the head's data."""
        y = self.head(head).counts.multinomial(n, replacement=True)
        return self.decode(torch.randn(n, self.latent_size, device=y.device), self.head(head).condition(y)), y
