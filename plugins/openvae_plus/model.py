"""An OpenVAE that keeps a Gaussian for each class of each experience, and looks at its own reconstruction too."""

from typing import Any, cast

import torch
from torch import Tensor

from cl_bench.networks import centred_residuals, evaluating, gaussian_head

from ..evt import weibull
from ..openvae.model import OpenVAE
from . import regions
from .config import OpenVAEPlusConfig
from .regions import Region


class OpenVAEPlus(OpenVAE):
    """The model of `openvae-plus`. It takes the arguments of an `OpenVAE`, with an `OpenVAEPlusConfig`.

    Examples:
        >>> OpenVAEPlus((1, 8, 8), 10).eval().embed(torch.rand(2, 1, 8, 8)).shape
        torch.Size([2, 60])
    """

    def __init__(
        self, input_shape: tuple[int, ...], num_labels: int, config: OpenVAEPlusConfig | None = None, **design: Any
    ) -> None:
        super().__init__(input_shape, num_labels, config or OpenVAEPlusConfig(), **design)
        self.regions: list[Region] = []
        self.residual = float(self.whitened) if self.config.residual is None else self.config.residual

    def _initialise(self) -> None:
        """Its layers stay as torch makes them."""

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return gaussian_head(self.posterior(self.encoder(x)))

    @torch.no_grad()
    def residuals(self, x: Tensor, y: Tensor) -> Tensor:
        with evaluating(self):
            return centred_residuals(x, self.decoder.expected(self.encode(x)[0], x), y)

    def _classify(self, x: Tensor) -> Tensor:
        z = self.encode(x)[0]
        if self.config.denoise:  # old classes were last seen as the decoder draws them, so look at that drawing too
            z = z.lerp(self.encode(self.decoder.expected(z, x))[0], self.config.denoise)
        return cast(Tensor, self.classifier(z))

    @property
    def labels(self) -> list[int]:
        return sorted({region.label for region in self.regions})

    def draw(self, n: int) -> tuple[Tensor, Tensor]:
        """About `n` latents, as many for every region in turn, and their labels."""
        config, device, each = self.config, self.classifier.weight.device, -(-n // len(self.regions))
        self.regions = [r._replace(mean=r.mean.to(device), factor=r.factor.to(device)) for r in self.regions]
        z = [regions.draw(r, each, config.sampler, config.rejection_prior, self.label_of) for r in self.regions]
        if config.sampler == "prior":
            return torch.cat(z), self.label_of(torch.cat(z))
        return torch.cat(z), torch.tensor([r.label for r in self.regions], device=device).repeat_interleave(each)

    def outlier_probability(self, z: Tensor) -> Tensor:
        tails = torch.tensor([region.tail for region in self.regions], dtype=torch.float64, device=z.device)
        return weibull.outlier_probability(z, torch.stack([region.mean for region in self.regions]), tails)

    def get_extra_state(self) -> Any:
        return [[*region[:3], list(region.tail), region.centre] for region in self.regions]

    def set_extra_state(self, state: Any) -> None:
        self.regions = [
            Region(label, mean, factor, weibull.Tail(*tail), *centre) for label, mean, factor, tail, *centre in state
        ]
