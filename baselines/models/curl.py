"""The generator of CURL (Rao et al. 2019)."""

import copy
import math
from typing import Any, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import adam, gaussian_head, reparameterise, vae_encoder

from .generators import Generator, Optimizers, ReplayBatch, descend, squared_error

POOR_SAMPLES = 100  # that a new component waits for
WAIT_STEPS = 100  # after the start, and after each expansion
SETTLING_STEPS = 10
SETTLING_LR = 1e-3
MEMORY = 0.99  # of the running mean of the loss


def kl_between(mean: Tensor, log_variance: Tensor, prior_mean: Tensor, prior_log_variance: Tensor) -> Tensor:
    """KL between diagonal Gaussians, summed over the last axis."""
    log_ratio = log_variance - prior_log_variance
    return (log_ratio.exp() + (mean - prior_mean).square() / prior_log_variance.exp() - 1 - log_ratio).sum(-1) / 2


class Cluster(nn.Module):
    """One value of y: its logit in q(y | x), its q(z | x, y) and its p(z | y)."""

    usage: Tensor

    def __init__(self, features: int, latent_size: int) -> None:
        super().__init__()
        self.posterior = nn.Linear(features, 1 + 2 * latent_size)
        self.prior = nn.Parameter(torch.zeros(2, latent_size))
        self.register_buffer("usage", torch.zeros(()))


class MixtureVAE(Generator):
    typical: Tensor

    def __init__(self, backbone: Any, shape: tuple[int, ...], config: Any, *, labelled: bool) -> None:
        latent_size, self.kl_weight = config.vae(labelled=labelled)
        super().__init__(backbone, shape, latent_size)
        self.encoder, features = vae_encoder(backbone, shape)
        self.clusters = nn.ModuleList([Cluster(features, latent_size)])
        self.config = config
        self.register_buffer("typical", torch.zeros(()))
        self._wait = WAIT_STEPS
        self._poor: list[Tensor] = []

    def _all(self) -> list[Cluster]:
        return cast(list[Cluster], list(self.clusters))

    def _priors(self) -> tuple[Tensor, ...]:
        return torch.stack([cluster.prior for cluster in self._all()]).unbind(1)

    def infer(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """log q(y | x): (n, clusters); and the mean and log-variance of z for each: (n, clusters, latent)."""
        outputs = torch.stack([cluster.posterior(features) for cluster in self._all()], 1)
        return outputs[:, :, 0].log_softmax(1), *gaussian_head(outputs[:, :, 1:])

    def _costs(self, x: Tensor, mean: Tensor, log_variance: Tensor, y: Tensor) -> Tensor:
        kl = kl_between(mean, log_variance, *(part[y] for part in self._priors()))
        costs: Tensor = squared_error(self.decode(reparameterise(mean, log_variance)), x) + self.kl_weight * kl
        return costs

    def losses(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The negative ELBO with y summed out, and q(y | x). A y that is unlikely for a sample is not decoded."""
        log_q, mean, log_variance = self.infer(self.encoder(x))
        q = log_q.exp()
        kept = q >= self.config.min_share * q.amax(1, keepdim=True)
        rows, y = kept.nonzero().T
        shares = (q * kept / (q * kept).sum(1, keepdim=True))[rows, y]
        costs = shares * self._costs(x[rows], mean[rows, y], log_variance[rows, y], y)
        kl = (q * log_q).sum(1) + math.log(q.shape[1])
        return (self.kl_weight * kl.float()).index_add(0, rows, costs.float()), q

    def reconstruct(self, x: Tensor) -> Tensor:
        log_q, mean, _ = self.infer(self.encoder(x))
        return self.decode(mean[torch.arange(len(x), device=x.device), log_q.argmax(1)])

    def draw(self, n: int) -> Tensor:
        """Mixture generative replay: each cluster as often as real data has used it."""
        y = torch.stack([cluster.usage for cluster in self._all()]).multinomial(n, replacement=True)
        return reparameterise(*(part[y] for part in self._priors()))

    def update(self, batch: ReplayBatch, optimizers: Optimizers) -> Tensor:
        optimizers[0].param_groups[0]["params"] = list(self.parameters())
        losses, q = self.losses(batch.x)
        loss = descend(optimizers[0], batch.weights @ losses)
        real = len(batch.y)
        for cluster, share in zip(self._all(), q[:real].detach().sum(0), strict=True):
            cluster.usage += share
        self._watch(batch.x[:real], losses[:real].detach())
        return loss

    def _watch(self, x: Tensor, losses: Tensor) -> None:
        self._wait = max(0, self._wait - 1)
        if not self._wait and len(self.clusters) < self.config.max_components:
            self._poor.append(x[losses > self.config.surprise * self.typical])
        self.typical.copy_(losses.float().mean().lerp(self.typical, MEMORY if self.typical else 0))
        if sum(map(len, self._poor)) >= POOR_SAMPLES:
            self._expand(torch.cat(self._poor))
            self._poor, self._wait = [], WAIT_STEPS

    def _expand(self, x: Tensor) -> None:
        """Copy the cluster that explains `x` best, and train the copy alone to take `x` over."""
        with torch.no_grad():
            features = self.encoder(x)
            new = copy.deepcopy(self._all()[int(self.infer(features)[0].exp().sum(0).argmax())])
        new.usage.zero_()
        self.clusters.append(new)
        optimizer = adam(new.parameters(), SETTLING_LR)
        y = torch.full((len(x),), len(self.clusters) - 1, device=x.device)
        for _ in range(SETTLING_STEPS):
            log_q, mean, log_variance = self.infer(features)
            descend(optimizer, (self._costs(x, mean[:, -1], log_variance[:, -1], y) - log_q[:, -1]).mean())

    def end(self) -> None:
        self._poor, self._wait = [], 0

    def details(self) -> dict[str, int]:
        return {"components": len(self.clusters)}

    def get_extra_state(self) -> int:
        return len(self.clusters)

    def set_extra_state(self, state: int) -> None:
        """Grow to the saved shape. torch calls this before it loads the children."""
        self.clusters.extend(copy.deepcopy(self.clusters[0]) for _ in range(state - len(self.clusters)))
        self.end()
