"""The generator of MeRGAN (Wu et al. 2018)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .generators import CODE_SIZE, WGAN, Optimizers, ReplayBatch, category_codes, descend, squared_error


class ConditionalWGAN(WGAN):
    """A category is one label of one experience, since a label may look quite different when it comes again."""

    def __init__(self, backbone: Any, shape: tuple[int, ...], config: Any) -> None:
        super().__init__(backbone, shape, config.latent_size, config.critic_steps, 2 * CODE_SIZE)
        self.config = config
        self.labels: list[list[int]] = []
        """Those of each experience."""
        self._categories = torch.zeros(0, 2, dtype=torch.long)  # experience, label

    def begin(self, labels: list[int]) -> None:
        self.set_extra_state([*self.labels, labels])

    def _conditions(self) -> Tensor:
        return category_codes(int(self._categories.max()) + 1, self.device)[self._categories].flatten(1)

    def _codes(self, categories: Tensor) -> Tensor:
        return torch.cat([super().draw(len(categories)), self._conditions()[categories]], 1)

    def draw(self, n: int) -> Tensor:
        """Every experience equally often."""
        shares = torch.tensor([1 / len(labels) for labels in self.labels for _ in labels])
        return self._codes(shares.multinomial(n, replacement=True))

    def _category_of(self, codes: Tensor) -> Tensor:
        return torch.cdist(codes[:, self.latent_size :], self._conditions()).argmin(1)

    def label_of(self, codes: Tensor) -> Tensor:
        return self._categories[:, 1].to(codes.device)[self._category_of(codes)]

    def _judge(self, x: Tensor, categories: Tensor) -> tuple[Tensor, Tensor]:
        """The critic's score, and the auxiliary classifier's loss."""
        outputs = self.critic(x)
        logits = outputs[:, 1:] @ self._conditions().T / CODE_SIZE**0.5
        return outputs[:, 0], functional.cross_entropy(logits, categories, reduction="none")

    def update(self, batch: ReplayBatch, optimizers: Optimizers) -> Tensor:
        """`joint` trains the GAN on the replay as on real data. `align` holds each replayed image to its code."""
        x, weights, y, codes, previous = batch
        real, newest = len(y), self.labels[-1]
        categories = len(self._categories) - len(newest) + torch.searchsorted(y.new_tensor(newest), y)
        aligning = previous is not None and self.config.replay == "align"
        if aligning:
            x, weights = x[:real], torch.full_like(weights[:real], 1 / real)
        elif previous is not None:
            categories = torch.cat([categories, self._category_of(codes)])

        def generate() -> Tensor:  # in one batch, so that batch norm sees the old categories too
            return self.decode(torch.cat([self._codes(categories), *[codes] * aligning]))

        drawn = generate()
        for step in range(self.critic_steps):
            with torch.no_grad():
                fake = (generate() if step else drawn)[: len(x)].detach()
            score, mistake = self._judge(x, categories)
            descend(optimizers[0], weights @ (self.critic(fake)[:, 0] - score + mistake) + self.penalty(x, fake))
        score, mistake = self._judge(drawn[: len(x)], categories)
        loss = weights @ (mistake - score)
        if aligning:
            loss = loss + self.config.alignment * squared_error(drawn[real:], batch.x[real:]).mean()
        return descend(optimizers[1], loss)

    def get_extra_state(self) -> list[list[int]]:
        return self.labels

    def set_extra_state(self, state: list[list[int]]) -> None:
        self.labels = state
        self._categories = torch.tensor([[i, label] for i, labels in enumerate(state) for label in labels])
