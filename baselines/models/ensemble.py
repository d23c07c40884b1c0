"""The networks of BatchEnsemble: one set of slow weights, and two vectors a layer for each experience."""

import copy
from collections.abc import Callable
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import (
    Router,
    dispatch,
    gaussian_head,
    kl_from_prior,
    reparameterise,
    vae_decoder,
    vae_encoder,
)

from .generators import squared_error

Layer = nn.Linear | nn.Conv2d | nn.ConvTranspose2d


class RankOne(nn.Module):
    """A layer whose weight is the slow one times, element by element, the outer product of r and s."""

    def __init__(self, slow: Layer, speed: float) -> None:
        super().__init__()
        self.slow, self.speed = slow, speed
        self.r, self.s = (nn.Parameter(torch.zeros(size)) for size in slow.weight.shape[:2])
        self.bias, slow.bias = slow.bias, None

    def weight(self) -> Tensor:
        # Adam moves each value by about its rate a step, and these have much further to go than a slow weight.
        fast = (1 + self.speed * self.r).outer(1 + self.speed * self.s)
        return self.slow.weight * fast.view(*fast.shape, *[1] * (self.slow.weight.ndim - 2))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.func.functional_call(self.slow, {"weight": self.weight()}, (x,))
        return y if self.bias is None else y + self.bias.view(-1, *[1] * (y.ndim - 2))


def make_rank_one(network: nn.Module, speed: float) -> None:
    for name, child in list(network.named_children()):
        if isinstance(child, Layer):
            setattr(network, name, RankOne(child, speed))
        else:
            make_rank_one(child, speed)


class MemberVAE(nn.Module):
    """Returns the negative ELBO."""

    def __init__(self, backbone: Any, shape: tuple[int, ...], latent_size: int, kl_weight: float) -> None:
        super().__init__()
        body, features = vae_encoder(backbone, shape)
        self.encoder = nn.Sequential(body, nn.Linear(features, 2 * latent_size))
        self.decoder = vae_decoder(backbone, latent_size, shape)
        if len(shape) == 3:
            self.decoder.append(nn.Sigmoid())
        self.kl_weight = kl_weight

    def reconstruct(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.decoder(gaussian_head(self.encoder(x))[0]))

    def forward(self, x: Tensor) -> Tensor:
        mean, log_variance = gaussian_head(self.encoder(x))
        error = squared_error(self.decoder(reparameterise(mean, log_variance)), x)
        return error + self.kl_weight * kl_from_prior(mean, log_variance).sum(1)


class Ensemble(nn.Module):
    """Members share the slow weights, which only the first trains. Biases, norms and the last layer are their own."""

    def __init__(self, first: nn.Module, router: Router) -> None:
        super().__init__()
        self.members = nn.ModuleList([first])
        self.router = router
        self.begun = 0

    def begin(self) -> None:
        if self.begun:
            first = self.members[0]
            slow = {id(layer.slow): layer.slow for layer in first.modules() if isinstance(layer, RankOne)}
            new = copy.deepcopy(first, dict(slow)).requires_grad_(True)
            self.members.requires_grad_(False).append(new)
            if isinstance(getattr(new, "head", None), nn.Linear):
                new.head.reset_parameters()  # type: ignore[operator, union-attr]
        self.begun += 1
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        """Only the newest member leaves eval mode, so the batch-norm statistics of the rest stay as they are."""
        super().train(False)
        self.training = mode
        self.members[-1].train(mode)
        return self

    def _ask(self, x: Tensor, task: Tensor | None, ask: Callable[[Any, Tensor], Tensor]) -> Tensor:
        if self.training:
            return ask(self.members[-1], x)
        return dispatch(
            x, self.router(x) if task is None else task, lambda i, part: ask(self.members[i], part), len(self.members)
        )

    def forward(self, x: Tensor, task: Tensor | None = None) -> Tensor:
        return self._ask(x, task, lambda member, part: member(part))

    def get_extra_state(self) -> int:
        return self.begun

    def set_extra_state(self, state: int) -> None:
        """Grow to the saved shape. torch calls this before it loads the children."""
        while self.begun < state:
            self.begin()


class Autoencoders(Ensemble):
    def reconstruct(self, x: Tensor) -> Tensor:
        return self._ask(x, None, MemberVAE.reconstruct)


class Classifiers(Ensemble):
    def forward(self, x: Tensor, task: Tensor | None = None) -> Tensor:
        if self.training:
            return super().forward(x)
        task = self.router(x) if task is None else task
        return self.router.votes(x, task, super().forward(x, task))

    def embed(self, x: Tensor) -> Tensor:
        """The router's features: the one space that all members have in common."""
        return cast(Tensor, self.router.features(x))

    def answer_by_component(self, x: Tensor) -> Tensor:
        return self.router.votes_of_each(x, [member(x) for member in self.members])
