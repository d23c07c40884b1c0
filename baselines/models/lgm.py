"""The generator of LGM (Ramapuram et al. 2020)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cl_bench.networks import gaussian_head, kl_from_prior, reparameterise, vae_encoder

from .generators import CODE_SIZE, Generator, Optimizers, ReplayBatch, category_codes, descend, squared_error

TEMPERATURE = 0.67  # of the Gumbel-softmax


def inconsistency(student: Tensor, teacher: Tensor) -> Tensor:
    """KL(teacher || student) from log-probabilities. The student's further categories have none under the teacher.

    The paper writes the other direction, which is infinite as soon as the student has a category more.
    """
    return (teacher.exp() * (teacher - student[:, : teacher.shape[1]])).sum(1)


class CategoricalVAE(Generator):
    """Its latent is a Gaussian part and a discrete one, which gains categories with every experience."""

    def __init__(self, backbone: Any, shape: tuple[int, ...], config: Any, *, labelled: bool) -> None:
        latent_size, self.kl_weight = config.vae(labelled=labelled)
        super().__init__(backbone, shape, latent_size, CODE_SIZE)
        body, features = vae_encoder(backbone, shape)
        self.encoder = nn.Sequential(body, nn.Linear(features, 2 * latent_size + CODE_SIZE))
        self.config = config
        self.categories = 0

    def begin(self, labels: list[int]) -> None:
        self.categories += self.config.categories

    @property
    def _codes(self) -> Tensor:
        return category_codes(self.categories, self.device)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The Gaussian's mean and log-variance, and the log-probability of each category."""
        gaussian, query = self.encoder(x).split([2 * self.latent_size, CODE_SIZE], 1)
        return *gaussian_head(gaussian), (query @ self._codes.T / math.sqrt(CODE_SIZE)).log_softmax(1)

    def draw(self, n: int) -> Tensor:
        return torch.cat([super().draw(n), self._codes[torch.randint(self.categories, (n,))]], 1)

    def reconstruct(self, x: Tensor) -> Tensor:
        mean, _, log_q = self.encode(x)
        return self.decode(torch.cat([mean, self._codes[log_q.argmax(1)]], 1))

    def update(self, batch: ReplayBatch, optimizers: Optimizers) -> Tensor:
        x, real = batch.x, len(batch.y)
        mean, log_variance, log_q = self.encode(x)
        category = functional.gumbel_softmax(log_q, TEMPERATURE, hard=True) @ self._codes
        drawn = self.decode(torch.cat([reparameterise(mean, log_variance), category], 1))
        # The Gaussian's KL bounds what it tells about x. Restricting that leaves more to the category.
        kl = (1 + self.config.information) * kl_from_prior(mean, log_variance).sum(1)
        kl = kl + (log_q.exp() * log_q).sum(1) + math.log(self.categories)
        loss = batch.weights @ (squared_error(drawn, x) + self.kl_weight * kl)
        if batch.previous is not None:
            teacher = batch.previous.encode(x[real:])[2]
            loss = loss + self.config.consistency * batch.weights[real:] @ inconsistency(log_q[real:], teacher)
        return descend(optimizers[0], loss)

    def get_extra_state(self) -> int:
        return self.categories

    def set_extra_state(self, state: int) -> None:
        self.categories = state
