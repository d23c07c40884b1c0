"""OpenVAE's figures for the report: Figures 2 and 3 of Mundt et al. (2022)."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

import cl_bench

from .model import OpenVAE

SHOWN = 10


def samples(model: OpenVAE) -> Iterator[cl_bench.Artifact]:
    replayed = model.draw(SHOWN * len(model.labels))[0][: 20 * SHOWN]
    shown = {"replay": ("Replay", replayed), "prior": ("Unfiltered draws", torch.randn_like(replayed[: 3 * SHOWN]))}
    for name, (title, z) in shown.items():
        pairs = zip(model.label_of(z).tolist(), model.outlier_probability(z).tolist(), strict=True)
        yield cl_bench.Artifact(
            name=name,
            title=f"{title} (label: outlier probability)",
            values=model.decoder.sample(z).cpu().numpy(),
            inputs=True,
            captions=[f"{label}: {probability:.1%}" for label, probability in pairs],
        )


def posteriors(stages: Sequence[tuple[Tensor, Tensor]]) -> Iterator[cl_bench.Artifact]:
    for z, y in stages:
        order = y.argsort(stable=True)
        yield cl_bench.Artifact(
            name="posterior",
            title=f"The posterior with {len(y.unique())} classes (the old ones from replay)",
            values=z[order].cpu().numpy(),
            captions=[str(label) for label in y[order].tolist()],
            axes=("z1", "z2"),
            scatter=True,
        )
