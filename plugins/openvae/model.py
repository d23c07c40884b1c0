"""The joint model of eq. 1: one encoder, and on its z a decoder and a linear classifier."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from cl_bench.networks import reparameterise, vae_decoder, vae_encoder

from ..evt import weibull
from . import sampling
from .sampling import Region
from .spec import OpenVAEConfig


class OpenVAE(nn.Module):
    def __init__(
        self,
        input_shape: tuple[int, ...],
        num_labels: int,
        config: OpenVAEConfig | None = None,
        *,
        backbone: Any = "mlp",
    ) -> None:
        super().__init__()
        self.config = config or OpenVAEConfig()
        latent = self.config.latent_size
        self.encoder, features = vae_encoder(backbone, tuple(input_shape))
        self.posterior = nn.Linear(features, 2 * latent)
        self.decoder = vae_decoder(backbone, latent, tuple(input_shape))
        self.classifier = nn.Linear(latent, num_labels, bias=False)
        self.regions: list[Region] = []
        self.last: tuple[Tensor, Tensor, Tensor] | None = None
        """The mean, log-variance and z of the latest training pass, for the plugin's part of the loss."""

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.posterior(self.encoder(x)).chunk(2, 1)
        return mean, log_variance.clamp(max=10)

    def decode(self, z: Tensor) -> Tensor:
        x: Tensor = self.decoder(z)
        return x.sigmoid() if x.ndim == 4 else x

    def reconstruction_loss(self, z: Tensor, x: Tensor) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits if x.ndim == 4 else functional.mse_loss
        return loss(self.decoder(z), x)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            mean, log_variance = self.encode(torch.randn_like(x).mul_(self.config.noise).add_(x))
            self.last = (mean, log_variance, reparameterise(mean, log_variance))
            return cast(Tensor, self.classifier(self.last[2]))
        z = self.embed(x)
        if self.config.denoise:  # old classes were last seen as the decoder draws them, so look at that drawing too
            z = z.lerp(self.embed(self.decode(z)), self.config.denoise)
        return cast(Tensor, self.classifier(z))

    def embed(self, x: Tensor) -> Tensor:
        return self.encode(x)[0]

    def reconstruct(self, x: Tensor) -> Tensor:
        return self.decode(self.embed(x))

    def label_of(self, z: Tensor, labels: list[int] | None = None) -> Tensor:
        """The classifier's choice among `labels`, by default those that have a region."""
        allowed = torch.tensor(labels or sorted({region.label for region in self.regions}), device=z.device)
        return allowed[self.classifier(z)[:, allowed].argmax(1)]

    def draw(self, each: int) -> tuple[Tensor, Tensor]:
        """`each` latents for every region in turn, and their labels (eq. 3)."""
        config, device = self.config, self.classifier.weight.device
        self.regions = [r._replace(mean=r.mean.to(device), factor=r.factor.to(device)) for r in self.regions]
        z = torch.cat(
            [sampling.draw(r, each, config.sampler, config.rejection_prior, self.label_of) for r in self.regions]
        )
        if config.sampler == "prior":
            return z, self.label_of(z)
        return z, torch.tensor([region.label for region in self.regions], device=device).repeat_interleave(each)

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        z, y = self.draw(-(-n // len(self.regions)))
        return self.decode(z), y

    def outlier_probability(self, z: Tensor) -> Tensor:
        """Eq. 6 for latents."""
        distances = weibull.cosine_distances(z, torch.stack([region.mean for region in self.regions]))
        tails = distances.new_tensor([region.tail for region in self.regions])
        return weibull.outlier_probability(weibull.outlier_score(distances[:, :, None], tails[:, None]))

    def get_extra_state(self) -> list[list[Any]]:
        return [[region.label, region.mean, region.factor, list(region.tail)] for region in self.regions]

    def set_extra_state(self, state: list[list[Any]]) -> None:
        self.regions = [Region(label, mean, factor, weibull.Tail(*tail)) for label, mean, factor, tail in state]
