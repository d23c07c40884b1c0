"""Introspective training (Huang et al. 2018): the encoder serves as the decoder's adversary."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from cl_bench.networks import kl_from_prior


@contextmanager
def untracked(model: nn.Module) -> Iterator[None]:
    """Batch norm goes by each batch, and keeps it out of the running statistics that exams use.

    Eval mode would not do: the encoder wins its game by drifting away from those statistics, and then fails in exams.
    """
    layers = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)]
    for layer in layers:
        layer.track_running_stats = False
    try:
        yield
    finally:
        for layer in layers:
            layer.track_running_stats = True


def introspection(
    encode: Callable[[Tensor], tuple[Tensor, Tensor]],
    fake: Tensor,
    margin: Tensor | float,
    encoder_weight: float,
    decoder_weight: float,
) -> Tensor:
    """The added terms of eq. A6 and A7 as one loss, with KL as a mean over the dimensions of z.

    Its gradient makes the encoder push the KL of `fake` up to the margin, and whatever drew `fake` pull it down.
    Neither gets the other's gradient.
    """
    shown = fake.detach().requires_grad_()
    kl = kl_from_prior(*encode(shown)).mean(1)
    (slope,) = torch.autograd.grad(kl.mean(), shown, retain_graph=True)
    fooling = kl.mean().detach() + ((fake - shown.detach()) * slope).sum()
    return encoder_weight * (margin - kl).relu().mean() + decoder_weight * fooling
