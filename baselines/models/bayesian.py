"""Mean-field Gaussian layers, and the classifier that is made of them."""

import math
from collections.abc import Iterator
from typing import Any, Self, cast

import torch
from avalanche.models import avalanche_forward
from torch import Tensor, nn
from torch.nn import functional

# Adam moves every parameter by about its rate a step. A log deviation has much further to go than a mean, and
# would not get there within a short budget, so it is stored divided by this.
SPREAD_SCALE = 10.0


class Gaussian(nn.Module):
    """A factorised posterior over one tensor of weights, and its prior."""

    prior_mean: Tensor
    prior_log_std: Tensor

    def __init__(self, mean: Tensor, std: float, prior_std: float) -> None:
        super().__init__()
        self.mean = nn.Parameter(mean.detach().clone())
        self.spread = nn.Parameter(torch.full_like(mean, math.log(std) / SPREAD_SCALE))
        self._first_precision = prior_std**-2
        self.register_buffer("prior_mean", torch.zeros_like(mean))
        self.register_buffer("prior_log_std", torch.full_like(mean, math.log(prior_std)))

    @property
    def log_std(self) -> Tensor:
        return SPREAD_SCALE * self.spread

    def variance(self) -> Tensor:
        return (2 * SPREAD_SCALE * self.spread).exp()

    @torch.no_grad()
    def kl(self, gradient_weight: float = 0.0, stiffness: float = 1.0) -> Tensor:
        """KL(posterior || prior). Its gradient, times `gradient_weight`, is added to the parameters' own.

        By hand, as autograd would take several times as many passes over the weights. `stiffness` multiplies the
        precision that data has added to the first prior's, in the term for the means (Loo et al. 2021).
        """
        log_ratio = self.log_std - self.prior_log_std
        ratio = (2 * log_ratio).exp_()
        shift = self.mean - self.prior_mean
        precision = (-2 * self.prior_log_std).exp_()
        if stiffness != 1:
            precision.add_((precision - self._first_precision).clamp_(min=0), alpha=stiffness - 1)
        pull = precision.mul_(shift)
        value = (ratio.sum() + shift.flatten() @ pull.flatten() - ratio.numel()) / 2 - log_ratio.sum()
        if gradient_weight and self.mean.grad is not None and self.spread.grad is not None:
            self.mean.grad.add_(pull, alpha=gradient_weight)
            self.spread.grad.add_(ratio.sub_(1), alpha=gradient_weight * SPREAD_SCALE)
        return value

    @torch.no_grad()
    def become_prior(self) -> None:
        self.prior_mean.copy_(self.mean)
        self.prior_log_std.copy_(self.log_std)


class Bayesian(nn.Module):
    """A dense or convolutional layer with Gaussian weights.

    In training it samples its outputs (the local reparameterisation of Kingma et al. 2015). Otherwise it uses the
    weights in `drawn`, which the whole batch shares, or their means if there are none.
    """

    def __init__(self, layer: nn.Linear | nn.Conv2d, std: float, prior_std: float) -> None:
        super().__init__()
        self.weight = Gaussian(layer.weight, std, prior_std)
        self.bias = None if layer.bias is None else Gaussian(layer.bias, std, prior_std)
        self._convolution: dict[str, Any] | None = None
        if isinstance(layer, nn.Conv2d):
            self._convolution = {"stride": layer.stride, "padding": layer.padding}
        self.drawn: list[Tensor] | None = None

    @property
    def parts(self) -> list[Gaussian]:
        return [self.weight] if self.bias is None else [self.weight, self.bias]

    def _map(self, x: Tensor, weights: list[Tensor]) -> Tensor:
        weight, bias = weights[0], weights[1] if len(weights) > 1 else None
        if self._convolution is None:
            return functional.linear(x, weight, bias)
        return functional.conv2d(x, weight, bias, **self._convolution)

    def forward(self, x: Tensor) -> Tensor:
        mean = self._map(x, self.drawn or [part.mean for part in self.parts])
        if not self.training:
            return mean
        variance = self._map(x.square(), [part.variance() for part in self.parts])
        # Drawn flat: on a CPU, `randn_like` is many times slower where the channels are adjacent in memory.
        noise = torch.randn(mean.numel(), dtype=mean.dtype, device=mean.device).as_strided(mean.shape, mean.stride())
        return mean.addcmul((variance + 1e-12).sqrt(), noise)

    def draw(self, generator: torch.Generator) -> list[Tensor]:
        noise = [torch.randn(part.mean.shape, generator=generator).to(part.mean.device) for part in self.parts]
        return [part.mean + part.log_std.exp() * values for part, values in zip(self.parts, noise, strict=True)]


def make_bayesian(model: nn.Module, std: float, prior_std: float) -> None:
    """Replace every dense and convolutional layer of `model`, in place."""
    for name, child in list(model.named_children()):
        if isinstance(child, nn.Linear | nn.Conv2d):
            setattr(model, name, Bayesian(child, std, prior_std))
        else:
            make_bayesian(child, std, prior_std)


def layers(model: nn.Module) -> Iterator[Bayesian]:
    return (module for module in model.modules() if isinstance(module, Bayesian))


def gaussians(model: nn.Module) -> Iterator[Gaussian]:
    return (module for module in model.modules() if isinstance(module, Gaussian))


def total_kl(model: nn.Module, weight: float, stiffness: float = 1.0) -> Tensor:
    """`weight` times the KL of all the layers from their priors. Its gradient is added to their own."""
    return weight * torch.stack([part.kl(weight, stiffness) for part in gaussians(model)]).sum()


class BayesianNet(nn.Module):
    """Outside training, the log of the mean probability over fixed draws of the weights."""

    def __init__(self, network: Any, config: Any) -> None:
        super().__init__()
        self.network = network
        self.config = config
        self._draws: list[list[list[Tensor]]] = []  # draw, layer, weight and bias
        self.convert()

    def convert(self) -> None:
        """Make any plain layer Bayesian, such as the head of a new task."""
        make_bayesian(self.network, self.config.initial_std, self.config.prior_std)

    def train(self, mode: bool = True) -> Self:
        self._draws = []  # the weights may change, or may have
        return super().train(mode)

    def forward(self, x: Tensor, task: Tensor | None = None) -> Tensor:
        if self.training:
            return cast(Tensor, avalanche_forward(self.network, x, task))
        bayesian = list(layers(self.network))
        if not self._draws:
            noise = torch.Generator().manual_seed(0)
            self._draws = [[layer.draw(noise) for layer in bayesian] for _ in range(self.config.test_samples)]
        answers = []
        for draw in self._draws:
            for layer, weights in zip(bayesian, draw, strict=True):
                layer.drawn = weights
            answers.append(avalanche_forward(self.network, x, task).log_softmax(1))
        for layer in bayesian:
            layer.drawn = None
        return torch.stack(answers).logsumexp(0) - math.log(len(answers))

    def adaptation(self, experience: Any) -> None:
        """With task ids, the network gains a plain head for each task."""
        self.network.adaptation(experience)
        self.convert()

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.network.embed(x))
