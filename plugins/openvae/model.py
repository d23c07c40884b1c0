"""The joint model of eq. 1: one encoder, and on its z a decoder and a linear classifier."""

import functools
import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torchvision.transforms.v2.functional import gaussian_blur

from cl_bench.networks import MonteCarlo, PixelDecoder, kl_from_prior, reparameterise, vae_encoder

from ..evt import weibull
from . import sampling
from .config import OpenVAEConfig
from .decoder import PlainDecoder
from .introspection import introspection, untracked
from .loss import joint_loss

MARGIN = 1.25  # of introspection, times the KL of the real data


class OpenVAE(nn.Module):
    """The kind of `config` chooses the variant: plain, with a pixel decoder, or introspective.

    Args:
        input_shape: The shape of one input.
        num_labels: The number of labels.
        config: Its options.
        backbone: A value of `train.backbone`.
        normalization: The mean and standard deviation of each channel, as in `context.normalization`.
        whitened: Whether the inputs are whitened features, which call for more noise.

    Examples:
        >>> OpenVAE((1, 8, 8), 10).eval().embed(torch.rand(2, 1, 8, 8)).shape
        torch.Size([2, 60])
    """

    config: Any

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
        self.input_shape, self.whitened = tuple(input_shape), whitened
        self.encoder, features = vae_encoder(backbone, self.input_shape, normalization=normalization)
        self.posterior = nn.Linear(features, 2 * config.latent_size)
        self.decoder: PlainDecoder | PixelDecoder
        if config.kind == "pixel":
            sizes = {name.removeprefix("pixel_"): value for name, value in config if name.startswith("pixel_")}
            self.decoder = PixelDecoder(backbone, config.latent_size, self.input_shape, **sizes)
        else:
            self.decoder = PlainDecoder(backbone, config.latent_size, self.input_shape)
        self.classifier = nn.Linear(config.latent_size, num_labels, bias=False)
        self._initialise()
        self.bounds: dict[int, tuple[Tensor, Tensor]] = {}
        """The mean latent and the Weibull tail of each label that it has learned."""
        self.last: tuple[Tensor, Tensor, Tensor] | None = None
        """The mean, log-variance and z of the latest training pass, for `loss`."""
        self._noise, self._blur = config.perturbation(self.input_shape, whitened=whitened)
        self._passes = MonteCarlo(self, config.dropout, config.passes)

    def _initialise(self) -> None:
        """As in the authors' code, no linear layer has a bias, and the weights start as in He et al. (2015)."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                layer.register_parameter("bias", None)
            if type(layer) in (nn.Linear, nn.Conv2d, nn.ConvTranspose2d):
                nn.init.kaiming_normal_(cast(Tensor, layer.weight))

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The posterior's mean and log-variance. As in the authors' code, the deviation is a plain linear output."""
        mean, deviation = self.posterior(self.encoder(x)).chunk(2, -1)
        return mean, (deviation.float().square() + 1e-8).log()

    def perturb(self, x: Tensor) -> Tensor:
        if self._blur:
            side = 2 * min(math.ceil(2 * self._blur), min(x.shape[2:]) - 1) + 1
            blurred = gaussian_blur(gaussian_blur(x, [side, 1], [self._blur] * 2), [1, side], [self._blur] * 2)
            x = x.lerp(blurred.to(x.dtype), torch.rand(len(x), 1, 1, 1, device=x.device))
        return torch.randn_like(x).mul_(self._noise).add_(x) if self._noise else x

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self._passes.logits(self._classify, x)
        mean, log_variance = self.encode(self.perturb(x))
        self.last = (mean, log_variance, reparameterise(mean, log_variance))
        return cast(Tensor, self.classifier(self.last[2]))

    def _classify(self, x: Tensor) -> Tensor:
        """The classifier is linear, so its logits at the posterior's mean are their expectation."""
        return cast(Tensor, self.classifier(self.encode(x)[0]))

    def loss(
        self, x: Tensor, classification: Tensor, posterior: Sequence[Tensor], batch_size: int | None = None
    ) -> Tensor:
        """The whole loss of a batch, given what `last` held for it. Introspection takes `batch_size` samples."""
        config, (mean, log_variance, z) = self.config, posterior
        reconstruction = self.decoder.loss(z, x).sum() / x.numel()
        loss = joint_loss(reconstruction, classification, mean, log_variance, config.kl_weight, config.class_weight)
        if config.kind != "intro":
            return loss
        with untracked(self):
            some = torch.randperm(len(z), device=z.device)[:batch_size]
            fake = self.decoder.expected(z.detach()[some], x[some])
            usual = MARGIN * kl_from_prior(mean, log_variance).mean().detach()
            margin, weights = (
                usual if config.margin is None else config.margin,
                (config.encoder_weight, config.decoder_weight),
            )
            contest = introspection(lambda x: self.encode(self.perturb(x)), fake, margin, *weights)
        return loss + float(config.kl_weight / config.class_weight) * contest

    def embed(self, x: Tensor) -> Tensor:
        return self._passes.mean(lambda x: self.encode(x)[0], x)

    def reconstruct(self, x: Tensor) -> Tensor:
        return self._passes.mean(lambda x: self.decoder.expected(self.encode(x)[0], x), x)

    @property
    def labels(self) -> list[int]:
        """Those that it has learned."""
        return sorted(self.bounds)

    def label_of(self, z: Tensor, labels: list[int] | None = None) -> Tensor:
        """The classifier's choice among `labels`, by default those that it has learned."""
        allowed = torch.tensor(labels or self.labels, device=z.device)
        return allowed[self.classifier(z)[:, allowed].argmax(1)]

    def draw(self, n: int) -> tuple[Tensor, Tensor]:
        """About `n` latents and their labels. Within the bounds, each class gets as many."""
        config, device = self.config, self.classifier.weight.device
        if config.sampler == "prior":
            return sampling.draw_from_prior(n, config.latent_size, self.label_of, device)
        each = -(-n // len(self.bounds))
        z = torch.cat([self._draw_within_bound(label, each) for label in self.labels])
        return z, torch.tensor(self.labels, device=device).repeat_interleave(each)

    def _draw_within_bound(self, label: int, n: int) -> Tensor:
        mean, tail = self.bounds[label]
        bound = weibull.Tail(*tail.tolist()).bound(self.config.rejection_prior)
        propose = functools.partial(sampling.draw_in_cone, mean.to(self.classifier.weight.device), bound)
        return sampling.draw_accepted(n, propose, lambda z: self.label_of(z) == label, f"openvae: class {label}")

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        z, y = self.draw(n)
        return self.decoder.sample(z), y

    def outlier_probability(self, z: Tensor) -> Tensor:
        means, tails = (torch.stack(column).to(z.device) for column in zip(*self.bounds.values(), strict=True))
        return weibull.outlier_probability(z, means, tails)

    def get_extra_state(self) -> Any:
        return [[label, *bound] for label, bound in self.bounds.items()]

    def set_extra_state(self, state: Any) -> None:
        self.bounds = {label: (mean, tail) for label, mean, tail in state}
