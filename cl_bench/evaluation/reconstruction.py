"""How close reconstructions are to their inputs, for a scenario without labels."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..data.arrays import Array
from ..data.tensors import as_floats
from ..learner import Artifact

SSIM_WINDOW = 11
SHOWN = 5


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


def side_by_side(tests: Sequence[tuple[str, Array, Tensor]]) -> Artifact:
    """From each experience's name, test inputs and reconstructions."""
    images: list[Tensor] = []
    captions = []
    for name, x, drawn in tests:
        for pair in zip(as_floats(torch.from_numpy(x[:SHOWN])), drawn, strict=False):
            images += pair
            captions += [name, "as drawn"]
    title = "Test inputs, each beside its reconstruction"
    return Artifact(name="reconstructions", title=title, values=torch.stack(images).numpy(), captions=captions)
