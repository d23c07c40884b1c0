"""What LIMix adds to a report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import cl_bench

from .mixture import Mixture

SHOWN = 10
RULE = (
    "A component is a classifier with a VAE, and the ELBO says how well that VAE explains a sample. K is a task's "
    "distance from a component: how far that component's mean ELBO on the task lies from its mean ELBO on samples of "
    "its own making. V is the distance that a new component is given. Each option has a probability in proportion to "
    "about exp(1 / distance), so the gate takes the nearest."
)


def _decision(index: int, entry: dict[str, Any]) -> str:
    did = f"Experience {index + 1} {'reused' if entry['reused'] else 'added'} component {entry['component']}"
    if "k" not in entry:
        return f"{did}, as {'strategy.assignments says' if entry.get('forced') else 'there was none yet'}."
    if entry.get("forced"):
        reason = "strategy.assignments says"
    elif entry["reused"] and min(entry["k"]) > entry["threshold"]:
        reason = "strategy.max_components allows no more"
    else:
        reason = "that was the nearest option"
    options = "; ".join(f"component {i}, K = {k:.3g}" for i, k in enumerate(entry["k"]))
    return f"{did}, as {reason}. The options: {options}; a new component, V = {entry['threshold']:.3g}."


def explanations(evidence: Sequence[dict[str, Any]], rule: str) -> list[str]:
    """The gate's rule, if it was asked, and why it did what it did with each experience."""
    asked = any("k" in entry for entry in evidence)
    return [rule] * asked + [_decision(index, entry) for index, entry in enumerate(evidence)]


def figures(model: Mixture, evidence: Sequence[dict[str, Any]]) -> Iterator[cl_bench.Artifact]:
    k = np.full((len(model.components) + 1, len(evidence)), np.nan)
    for t, entry in enumerate(evidence):
        k[: len(entry.get("k", ())), t] = entry.get("k", ())
        k[-1, t] = entry.get("threshold", np.nan)
    yield cl_bench.Artifact(
        name="gate",
        title="The gate's evidence: how far each new task is from each component",
        values=k,
        captions=[*(f"component {i}" for i in range(len(model.components))), "V, a new component"],
        axes=("experience", "K"),
        log_scale=bool((np.nan_to_num(k, nan=1) > 0).all()),
    )
    chosen = np.array(model.assignments)
    yield cl_bench.Artifact(
        name="growth",
        title="Component growth, and the timeline of which one was chosen",
        values=np.stack([np.maximum.accumulate(chosen) + 1, chosen]),
        captions=["components", "the one chosen"],
        axes=("experience", ""),
    )
    x, y = model.sample(SHOWN * len(chosen))
    labels = [f": {label}" if model.num_labels else "" for label in y.tolist()]
    yield cl_bench.Artifact(
        name="samples",
        title=f"Samples for each experience (component{': label' if model.num_labels else ''})",
        values=x[:200, -model.target_channels :].cpu().numpy(),
        captions=[f"c{owner}{label}" for owner, label in zip(chosen.repeat(SHOWN), labels, strict=True)][:200],
        inputs=True,
    )
