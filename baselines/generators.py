"""The generators of deep generative replay. Each owns its optimizers, and takes a weight for each sample."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cl_bench.networks import adam, kl_from_prior, reparameterise, vae_decoder, vae_encoder

GRADIENT_PENALTY = 10.0


class Generator(nn.Module):
    def __init__(self, backbone: Any, shape: tuple[int, ...], latent_size: int) -> None:
        super().__init__()
        self.latent_size = latent_size
        self.decoder = vae_decoder(backbone, latent_size, shape)

    def generate(self, n: int) -> Tensor:
        x: Tensor = self.decoder(torch.randn(n, self.latent_size, device=next(self.parameters()).device))
        return x.sigmoid() if x.ndim == 4 else x

    def make_optimizers(self, lr: float | None) -> list[torch.optim.Optimizer]:
        raise NotImplementedError

    def update(self, x: Tensor, weights: Tensor, optimizers: list[torch.optim.Optimizer]) -> Tensor:
        """Take a step towards `x`, whose `weights` sum to 1, and return the loss."""
        raise NotImplementedError


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


class VAE(Generator):
    def __init__(self, backbone: Any, shape: tuple[int, ...], latent_size: int) -> None:
        super().__init__(backbone, shape, latent_size)
        body, features = vae_encoder(backbone, shape)
        self.encoder = nn.Sequential(body, nn.Linear(features, 2 * latent_size))

    def make_optimizers(self, lr: float | None) -> list[torch.optim.Optimizer]:
        return [adam(self.parameters(), lr or 3e-3)]

    def update(self, x: Tensor, weights: Tensor, optimizers: list[torch.optim.Optimizer]) -> Tensor:
        mean, log_variance = self.encoder(x).chunk(2, 1)
        log_variance = log_variance.clamp(max=10)
        error = functional.binary_cross_entropy_with_logits if x.ndim == 4 else functional.mse_loss
        losses = error(self.decoder(reparameterise(mean, log_variance)), x, reduction="none").flatten(1).sum(1)
        return _descend(optimizers[0], weights @ (losses + kl_from_prior(mean, log_variance).sum(1)))


class WGAN(Generator):
    """A Wasserstein GAN with a gradient penalty (Gulrajani et al. 2017)."""

    def __init__(self, backbone: Any, shape: tuple[int, ...], latent_size: int, critic_steps: int) -> None:
        super().__init__(backbone, shape, latent_size)
        body, features = vae_encoder(backbone, shape)
        for block in body:  # the penalty is for each sample alone, so the critic must not mix them
            for name, layer in block.named_children():
                if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                    setattr(block, name, nn.GroupNorm(1, layer.num_features))
                elif isinstance(layer, nn.ReLU):
                    setattr(block, name, nn.LeakyReLU(0.2))
        self.critic = nn.Sequential(body, nn.Linear(features, 1), nn.Flatten(0))
        self._critic_steps = critic_steps

    def make_optimizers(self, lr: float | None) -> list[torch.optim.Optimizer]:
        return [adam(part.parameters(), lr or 1e-3, betas=(0.5, 0.9)) for part in (self.critic, self.decoder)]

    def update(self, x: Tensor, weights: Tensor, optimizers: list[torch.optim.Optimizer]) -> Tensor:
        for _ in range(self._critic_steps):
            with torch.no_grad():
                fake = self.generate(len(x))
            between = x.lerp(fake, torch.rand(len(x), *[1] * (x.ndim - 1), device=x.device)).requires_grad_()
            (slope,) = torch.autograd.grad(self.critic(between).sum(), between, create_graph=True)
            penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
            _descend(optimizers[0], self.critic(fake).mean() - weights @ self.critic(x) + GRADIENT_PENALTY * penalty)
        return _descend(optimizers[1], -self.critic(self.generate(len(x))).mean())
