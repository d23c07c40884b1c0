"""The joint model of eq. 1: one encoder, and on its z a decoder and a linear classifier."""

import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torchvision.transforms.v2.functional import gaussian_blur

from cl_bench.networks import (
    FeatureSpace,
    MonteCarlo,
    PixelDecoder,
    centred_residuals,
    evaluating,
    gaussian_head,
    reparameterise,
    vae_encoder,
)

from ..evt import weibull
from . import sampling
from .config import OpenPixelVAEConfig, OpenVAEConfig
from .decoder import PlainDecoder
from .sampling import Region


class OpenVAE(nn.Module):
    """The kind of `config` chooses the variant: plain, with a pixel decoder, or introspective.

    Args:
        input_shape: The shape of one input.
        num_labels: The number of labels.
        config: Its options.
        backbone: A value of `train.backbone`.
        normalization: The mean and standard deviation of each channel, as in `context.normalization`.
        whitened: Whether the inputs are `WhitenedFeatures` already.

    Examples:
        >>> OpenVAE((1, 8, 8), 10).eval().embed(torch.rand(2, 1, 8, 8)).shape
        torch.Size([2, 60])
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        num_labels: int,
        config: OpenVAEConfig | None = None,
        *,
        backbone: str = "mlp",
        normalization: tuple[Sequence[float], Sequence[float]] | None = None,
        whitened: bool = False,
    ) -> None:
        super().__init__()
        self.config = config = config or OpenVAEConfig()
        space = "pixels" if config.blur and config.space is None else config.space
        chosen = FeatureSpace.is_chosen(space, input_shape, backbone, config.patches)
        self.space = FeatureSpace(input_shape, config.patches) if chosen else None
        self.whitened = whitened or (self.space is not None and self.space.whitened)
        self.shape = tuple(input_shape) if self.space is None else self.space.shape
        """Of what the encoder reads and the decoder draws."""
        if self.space is not None:
            backbone, normalization = "mlp", None
        self.encoder, features = vae_encoder(backbone, self.shape, normalization=normalization)
        self.posterior = nn.Linear(features, 2 * config.latent_size)
        self.decoder: PlainDecoder | PixelDecoder
        if isinstance(config, OpenPixelVAEConfig):
            self.decoder = PixelDecoder(backbone, config.latent_size, self.shape, **config.pixel_options)
        else:
            self.decoder = PlainDecoder(backbone, config.latent_size, self.shape)
        self.classifier = nn.Linear(config.latent_size, num_labels, bias=False)
        self.regions: list[Region] = []
        self.last: tuple[Tensor, Tensor, Tensor] | None = None
        """The mean, log-variance and z of the latest training pass, for the plugin's part of the loss."""
        self._noise, self._blur = config.perturbation(self.shape, whitened=self.whitened)
        self.residual = float(self.space is not None or whitened) if config.residual is None else config.residual
        self._passes = MonteCarlo(self, config.dropout, config.passes)

    def inner(self, x: Tensor) -> Tensor:
        return x if self.space is None else cast(Tensor, self.space(x))

    def outer(self, drawn: Tensor) -> Tensor:
        """What the decoder has drawn, as an input."""
        return drawn if self.space is None else self.space.draw(drawn)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return gaussian_head(self.posterior(self.encoder(self.inner(x))))

    def perturb(self, x: Tensor) -> Tensor:
        if self._blur:
            side = 2 * min(math.ceil(2 * self._blur), min(x.shape[2:]) - 1) + 1
            blurred = gaussian_blur(gaussian_blur(x, [side, 1], [self._blur] * 2), [1, side], [self._blur] * 2)
            x = x.lerp(blurred.to(x.dtype), torch.rand(len(x), 1, 1, 1, device=x.device))
        return torch.randn_like(x).mul_(self._noise).add_(x) if self._noise else x

    @torch.no_grad()
    def residuals(self, x: Tensor, y: Tensor) -> Tensor:
        with evaluating(self):
            return centred_residuals(x, self.decoder.expected(self.encode(x)[0], x), y)

    def forward(self, x: Tensor) -> Tensor:
        x = self.inner(x)
        if not self.training:
            return self._passes.logits(self._classify, x)
        mean, log_variance = self.encode(self.perturb(x))
        self.last = (mean, log_variance, reparameterise(mean, log_variance))
        return cast(Tensor, self.classifier(self.last[2]))

    def _classify(self, x: Tensor) -> Tensor:
        z = self.encode(x)[0]
        if self.config.denoise:  # old classes were last seen as the decoder draws them, so look at that drawing too
            z = z.lerp(self.encode(self.decoder.expected(z, x))[0], self.config.denoise)
        return cast(Tensor, self.classifier(z))

    def embed(self, x: Tensor) -> Tensor:
        return self._passes.mean(lambda x: self.encode(x)[0], self.inner(x))

    def reconstruct(self, x: Tensor) -> Tensor:
        return self.outer(self._passes.mean(lambda x: self.decoder.expected(self.encode(x)[0], x), self.inner(x)))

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
        return self.outer(self.decoder.sample(z)), y

    def outlier_probability(self, z: Tensor) -> Tensor:
        """Eq. 6 for latents."""
        distances = weibull.cosine_distances(z, torch.stack([region.mean for region in self.regions]))
        tails = distances.new_tensor([region.tail for region in self.regions])
        return weibull.outlier_probability(weibull.outlier_score(distances[:, :, None], tails[:, None]))

    def get_extra_state(self) -> list[list[Any]]:
        return [[*region[:3], list(region.tail), region.centre] for region in self.regions]

    def set_extra_state(self, state: list[list[Any]]) -> None:
        self.regions = [
            Region(label, mean, factor, weibull.Tail(*tail), *centre) for label, mean, factor, tail, *centre in state
        ]
