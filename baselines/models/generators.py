"""What the generators of replay have in common, and those of deep and of variational generative replay."""

import functools
from typing import Any, NamedTuple, Self, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import (
    PixelDecoder,
    adam,
    dispatch,
    frozen_copy,
    gaussian_head,
    kl_from_prior,
    reconstruction_loss,
    reparameterise,
    vae_decoder,
    vae_encoder,
)

GRADIENT_PENALTY = 10.0
CODE_SIZE = 16

Optimizers = list[torch.optim.Optimizer]
Norm = nn.BatchNorm1d | nn.BatchNorm2d


class ReplayBatch(NamedTuple):
    """The data of one step: the real samples, and after them the replay."""

    x: Tensor
    weights: Tensor
    """For each row of `x`. They sum to 1."""
    y: Tensor
    """The labels of the real rows."""
    codes: Tensor
    """What the replay was decoded from."""
    previous: Any
    """The generator that made the replay, or None."""


class Generator(nn.Module):
    """It owns its optimizers, as a GAN has two."""

    slow = False
    """True if it draws too slowly to do so at every step."""

    def __init__(self, backbone: Any, shape: tuple[int, ...], latent_size: int, condition_size: int = 0) -> None:
        super().__init__()
        self.latent_size = latent_size
        self.decoder = vae_decoder(backbone, latent_size + condition_size, shape)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def begin(self, labels: list[int]) -> None:
        """An experience with these labels starts."""

    def end(self) -> None:
        """It is over."""

    def draw(self, n: int) -> Tensor:
        """Codes for `decode`, from all that has been learned."""
        return torch.randn(n, self.latent_size, device=self.device)

    def decode(self, codes: Tensor) -> Tensor:
        x: Tensor = self.decoder(codes)
        return x.sigmoid() if x.ndim == 4 else x

    def generate(self, n: int) -> Tensor:
        return self.decode(self.draw(n))

    def make_optimizers(self, lr: float | None) -> Optimizers:
        return [adam(self.parameters(), lr or 3e-3)]

    def update(self, batch: ReplayBatch, optimizers: Optimizers) -> Tensor:
        """Take a step, and return the loss."""
        raise NotImplementedError


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


def squared_error(drawn: Tensor, x: Tensor) -> Tensor:
    return (drawn - x).square().flatten(1).sum(1)


@functools.lru_cache(8)
def category_codes(count: int, device: torch.device) -> Tensor:
    """A fixed random vector for each category. Unlike a one-hot code, it leaves room for any number more."""
    rows = [torch.randn(CODE_SIZE, generator=torch.Generator().manual_seed(i)) for i in range(count)]
    return torch.stack(rows).to(device)


class VAE(Generator):
    def __init__(
        self, backbone: str, shape: tuple[int, ...], latent_size: int, kl_weight: float = 1.0, noise: float = 0.0
    ) -> None:
        super().__init__(backbone, shape, latent_size)
        body, features = vae_encoder(backbone, shape)
        self.encoder = nn.Sequential(body, nn.Linear(features, 2 * latent_size))
        self._kl_weight, self._noise = kl_weight, noise

    def reconstruct(self, x: Tensor) -> Tensor:
        return self.decode(gaussian_head(self.encoder(x))[0])

    def error(self, z: Tensor, x: Tensor) -> Tensor:
        return reconstruction_loss(self.decoder(z), x, logits=True)

    def update(self, batch: ReplayBatch, optimizers: Optimizers) -> Tensor:
        x = batch.x
        mean, log_variance = gaussian_head(self.encoder(x + self._noise * torch.randn_like(x) if self._noise else x))
        kl = self._kl_weight * kl_from_prior(mean, log_variance).sum(1)
        return descend(optimizers[0], batch.weights @ (self.error(reparameterise(mean, log_variance), x) + kl))


class PixelVAE(VAE):
    slow = True
    decoder: PixelDecoder  # type: ignore[assignment]

    def __init__(self, backbone: str, shape: tuple[int, ...], latent_size: int, **sizes: int) -> None:
        super().__init__(backbone, shape, latent_size)
        self.decoder = PixelDecoder(backbone, latent_size, shape, **sizes)

    def error(self, z: Tensor, x: Tensor) -> Tensor:
        return self.decoder.loss(z, x)

    def decode(self, codes: Tensor) -> Tensor:
        return self.decoder.sample(codes)


class _Bias(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.linspace(-0.2, 0.2, channels))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.bias.view(-1, *[1] * (x.ndim - 2))


class WGAN(Generator):
    """A Wasserstein GAN with a gradient penalty (Gulrajani et al. 2017)."""

    def __init__(
        self, backbone: Any, shape: tuple[int, ...], latent_size: int, critic_steps: int, condition_size: int = 0
    ) -> None:
        super().__init__(backbone, shape, latent_size, condition_size)
        body, features = vae_encoder(backbone, shape)
        first = next(layer for layer in body.modules() if isinstance(layer, Norm))
        for block in list(body.modules()):  # the penalty is for each sample alone, so the critic must not mix them
            for name, layer in block.named_children():
                if layer is first:  # a norm here would hide how bright the whole image is
                    setattr(block, name, _Bias(layer.num_features))
                elif isinstance(layer, Norm):
                    setattr(block, name, nn.GroupNorm(1, layer.num_features))
                elif isinstance(layer, nn.ReLU):
                    setattr(block, name, nn.LeakyReLU(0.2))
        self.critic = nn.Sequential(body, nn.Linear(features, 1 + condition_size))
        """The score, and then a guess at the condition."""
        self.critic_steps = critic_steps

    def make_optimizers(self, lr: float | None) -> Optimizers:
        return [adam(part.parameters(), lr or 1e-3, betas=(0.5, 0.9)) for part in (self.critic, self.decoder)]

    def penalty(self, x: Tensor, fake: Tensor) -> Tensor:
        between = (
            x.float().lerp(fake.float(), torch.rand(len(x), *[1] * (x.ndim - 1), device=x.device)).requires_grad_()
        )
        (slope,) = torch.autograd.grad(self.critic(between)[:, 0].sum(), between, create_graph=True)
        penalty: Tensor = GRADIENT_PENALTY * (slope.flatten(1).norm(dim=1) - 1).square().mean()
        return penalty

    def update(self, batch: ReplayBatch, optimizers: Optimizers) -> Tensor:
        x = batch.x
        for _ in range(self.critic_steps):
            with torch.no_grad():
                fake = self.generate(len(x))
            gap = self.critic(fake).mean() - batch.weights @ self.critic(x)[:, 0]
            descend(optimizers[0], gap + self.penalty(x, fake))
        return descend(optimizers[1], -self.critic(self.generate(len(x))).mean())


class GeneratorPerTask(Generator):
    """Each experience's generator learns its real data alone, and its decoder is then put away for good."""

    def __init__(self, working: Generator) -> None:
        nn.Module.__init__(self)
        self.working = working
        self.kept = nn.ModuleList()
        self.slow = working.slow

    def make_optimizers(self, lr: float | None) -> Optimizers:
        return self.working.make_optimizers(lr)

    def update(self, batch: ReplayBatch, optimizers: Optimizers) -> Tensor:
        real = len(batch.y)
        weights = batch.weights.new_full((real,), 1 / real)
        return self.working.update(ReplayBatch(batch.x[:real], weights, batch.y, weights[:0], None), optimizers)

    def end(self) -> None:
        finished = frozen_copy(self.working)
        for name in dict(finished.named_children()).keys() - {"decoder"}:
            delattr(finished, name)
        self.kept.append(finished)

    def draw(self, n: int) -> Tensor:
        """z, and after it the experience whose decoder is meant."""
        return torch.cat([self.working.draw(n), torch.randint(len(self.kept), (n, 1), device=self.device)], 1)

    def decode(self, codes: Tensor) -> Tensor:
        return dispatch(codes[:, :-1], codes[:, -1].long(), lambda i, z: cast(Generator, self.kept[i]).decode(z))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.kept.eval()
        return self

    def details(self) -> dict[str, int]:
        return {"generators": len(self.kept)}

    def get_extra_state(self) -> int:
        return len(self.kept)

    def set_extra_state(self, state: int) -> None:
        """Grow to the saved shape. torch calls this before it loads the children."""
        while len(self.kept) < state:
            self.end()
