"""What LIMix adds to a report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import cl_bench

from .mixture import Mixture

SHOWN = 10


def _rule(threshold: float, *, relative: bool) -> str:
    unit = ", as a multiple of its loss on its own data" if relative else ""
    return (
        "K is a sample's distance from a component: how far that component's ELBO on it lies from its ELBO on a sample "
        f"of its own making{unit}. V, here {threshold:.3g}, is the distance that a new component is given. Each sample "
        "gives each option a probability in proportion to about exp(1 / distance), and the gate takes the option with "
        "the highest mean. Close samples count most, so a component can win although its mean K is above V."
    )


def _decision(index: int, entry: dict[str, Any]) -> str:
    did = f"Experience {index + 1} {'reused' if entry['reused'] else 'added'} component {entry['component']}"
    if "k" not in entry:
        return f"{did}, as {'strategy.assignments says' if entry.get('forced') else 'there was none yet'}."
    *old, new = entry["probabilities"]
    if entry.get("forced"):
        reason = "strategy.assignments says"
    elif entry["reused"] and new > max(old):
        reason = "strategy.max_components allows no more"
    else:
        reason = "that was the most probable option"
    options = [f"component {i}, {p:.1%} (mean K {k:.3g})" for i, (p, k) in enumerate(zip(old, entry["k"], strict=True))]
    return f"{did}, as {reason}. The options: {'; '.join(options)}; a new component, {new:.1%}."


def explanations(evidence: Sequence[dict[str, Any]], *, relative: bool) -> list[str]:
    """The gate's rule, if it was asked, and why it did what it did with each experience."""
    rule = [_rule(entry["threshold"], relative=relative) for entry in evidence if "k" in entry][:1]
    return [*rule, *(_decision(index, entry) for index, entry in enumerate(evidence))]


def figures(model: Mixture, evidence: Sequence[dict[str, Any]]) -> Iterator[cl_bench.Artifact]:
    k = np.full((len(model.components) + 1, len(evidence)), np.nan)
    for t, entry in enumerate(evidence):
        k[: len(entry.get("k", ())), t] = entry.get("k", ())
    k[-1] = model.config.threshold
    yield cl_bench.Artifact(
        name="gate",
        title="The gate's evidence: how far each new task is from each component",
        values=k,
        captions=[*(f"component {i}" for i in range(len(model.components))), "V, a new component"],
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
