"""What LIMix adds to a report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import cl_bench

from .mixture import Mixture

SHOWN = 10


def explain(index: int, entry: dict[str, Any]) -> str:
    """Why the gate did what it did with an experience."""
    did = f"Experience {index + 1} {'reused' if entry['reused'] else 'added'} component {entry['component']}"
    if entry.get("forced"):
        return f"{did}, as strategy.assignments says."
    if "k" not in entry:
        return f"{did}, as there was none yet."
    nearest, threshold = int(np.argmin(entry["k"])), entry["threshold"]
    evidence = f"its distance K from the nearest one, component {nearest}, is {entry['k'][nearest]:.3g}"
    side = f"{'above' if entry['k'][nearest] > threshold else 'within'} the threshold of {threshold:.3g}"
    if entry["reused"] and int(np.argmax(entry["probabilities"])) == len(entry["k"]):
        return f"{did}, as strategy.max_components allows no more, though {evidence}, {side}."
    chance = entry["probabilities"][entry["component"]]
    return f"{did}: {evidence}, {side}. Weighing each sample by itself, the gate gave that choice {chance:.0%}."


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
        yield cl_bench.Artifact(
            name="samples", title=title, values=x[:200, -model.design[-1] :].cpu().numpy(), captions=captions[:200]
        )
