"""What LIMix adds to a report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import cl_bench

from .mixture import Mixture

SHOWN = 10


def figures(model: Mixture, evidence: Sequence[dict[str, Any]]) -> Iterator[cl_bench.Artifact]:
    k = np.full((len(model.components) + 1, len(evidence)), np.nan)
    for t, entry in enumerate(evidence):
        k[: len(entry.get("k", ())), t] = entry.get("k", ())
    k[-1] = model.config.threshold
    yield cl_bench.Artifact(
        name="gate",
        title="The gate's evidence: how far each new task is from each component",
        values=k,
        captions=[*(f"component {i}" for i in range(len(model.components))), "V"],
        axes=("experience", "mean K"),
        log_scale=True,
    )
    chosen = np.array([route.component for route in model.routes])
    yield cl_bench.Artifact(
        name="growth",
        title="Component growth",
        values=np.stack([np.maximum.accumulate(chosen) + 1, chosen]),
        captions=["components", "the one chosen"],
        axes=("experience", ""),
    )
    x, y = model.sample(SHOWN * len(chosen))
    if x.ndim == 4:
        labels = [f": {label}" if model.num_labels else "" for label in y.tolist()]
        captions = [f"c{owner}{label}" for owner, label in zip(chosen.repeat(SHOWN), labels, strict=True)]
        title = f"Samples for each experience (component{': label' if model.num_labels else ''})"
        yield cl_bench.Artifact(name="samples", title=title, values=x[:200].cpu().numpy(), captions=captions[:200])
