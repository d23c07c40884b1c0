"""How close reconstructions are to their inputs."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..data.batching import as_floats, eval_batch_size
from ..data.streams import Experience
from ..io.media import Array
from ..networks import reconstruction_loss
from ..plugin.learner import Artifact
from ..storage.record import PerExperience

SSIM_WINDOW = 11
SHOWN = 5
LOSS_SAMPLES = 500


def reconstruction_metrics(x: Tensor, drawn: Tensor) -> dict[str, float | None]:
    """Means over the samples. `mse` is the squared error summed over one sample, as in Ye and Bors (2021)."""
    from torchmetrics.functional import image

    result: dict[str, float | None] = {"mse": float((x - drawn).square().flatten(1).sum(1).mean())}
    result["psnr"] = result["ssim"] = None
    if x.ndim == 4:
        psnr = float(image.peak_signal_noise_ratio(drawn, x, data_range=1.0, dim=(1, 2, 3)))
        result["psnr"] = psnr if math.isfinite(psnr) else None
    if x.ndim == 4 and min(x.shape[2:]) >= SSIM_WINDOW:
        parts = [
            image.structural_similarity_index_measure(ours, theirs, data_range=1.0, reduction="none")
            for ours, theirs in zip(drawn.split(256), x.split(256), strict=True)
        ]
        result["ssim"] = float(torch.cat([torch.as_tensor(part).reshape(-1) for part in parts]).mean())
    return result


def reconstruction_losses(experiences: Sequence[Experience], reconstruct: Callable[[Tensor], Tensor]) -> PerExperience:
    """The mean loss on up to 500 evenly spaced test inputs of each experience, which are shown as one shuffled pool."""
    parts = [
        torch.from_numpy(np.asarray(e.test.x[:: max(1, math.ceil(len(e.test) / LOSS_SAMPLES))])) for e in experiences
    ]
    if not any(map(len, parts)):
        return [None] * len(parts)
    pool = torch.cat([part for part in parts if len(part)])
    order = torch.randperm(len(pool))
    inputs = map(as_floats, pool[order].split(eval_batch_size(pool.shape[1:])))
    losses = torch.cat([reconstruction_loss(reconstruct(x), x) for x in inputs])[order.argsort()]
    means = [float(part.mean()) for part in losses.split([len(part) for part in parts])]
    return [value if math.isfinite(value) else None for value in means]


def side_by_side(tests: Sequence[tuple[str, Array, Tensor]], targets: int = 0) -> Artifact:
    """From each experience's name, test samples and reconstructions. The last `targets` channels were not shown."""
    images: list[Tensor] = []
    captions = []
    for name, x, drawn in tests:
        for real, made in zip(as_floats(x[: 3 if targets else SHOWN]), drawn, strict=False):
            images += (real[:1].expand(targets, -1, -1), made[-targets:], real[-targets:]) if targets else (real, made)
            captions += [name, "as drawn", "target"] if targets else [name, "as drawn"]
    title = f"Test inputs, each beside its {'translation and its target' if targets else 'reconstruction'}"
    return Artifact(name="reconstructions", title=title, values=torch.stack(images).numpy(), captions=captions)
