"""What `open-limix` adds to a report: when it grew, and why."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

import cl_bench

from .component import FEWEST

Decision = Mapping[str, Any]
RULE = (
    "Samples that every component rejects wait in the short-term memory, and the gate then judges them class by class. "
    "A label gets a new component if none has it, or if its samples have moved away together from all that do. "
    "For any other, K is a sample's squared error under the nearest component, as a multiple of the most that it "
    "accepts, and V is strategy.threshold. Each sample votes for reuse if its K is below V, and for a new component if "
    "not. The further K is from V, the more its vote counts. The K given here is the samples' mean. "
    f"The component is reused whatever K is for fewer than {FEWEST} samples, and for samples that follow the rest of "
    "their domain there."
)


def _why(decision: Decision) -> str:
    homeless = "had moved away from every component that has it" if decision.get("moved") else "had no component"
    reason = homeless if decision["k"] is None else f"had a mean K of {decision['k']:.3g}"
    return f"the {decision['samples']:,} rejected samples of label {decision['label']} {reason}"


def explanations(decisions: Sequence[Decision]) -> list[str]:
    lines = [RULE]
    grown = (decision for decision in decisions if not decision["reused"])
    for (seen, component), group in groupby(grown, lambda decision: (decision["seen"], decision["component"])):
        reasons = list(map(_why, group))
        more = f"; and likewise for {len(reasons) - 5} more labels" if reasons[5:] else ""
        lines.append(f"After {seen:,} samples it added component {component}: {'; '.join(reasons[:5])}{more}.")
    if reused := [decision for decision in decisions if decision["reused"]]:
        forced = sum(decision["full"] for decision in reused)
        limit = f" In {forced:,} of those, strategy.max_components allowed no more." if forced else ""
        lines.append(
            f"In {len(reused):,} of its {len(decisions):,} decisions it reused a component, with a mean K of at most "
            f"{max(decision['k'] for decision in reused):.3g}.{limit}"
        )
    return lines


def moments_of_growth(decisions: Sequence[Decision]) -> list[int]:
    """For each component, how many samples had come when it was added."""
    return list({decision["component"]: decision["seen"] for decision in decisions if not decision["reused"]}.values())


def growth(decisions: Sequence[Decision], seen: int) -> cl_bench.Artifact:
    moments = moments_of_growth(decisions)
    counts = np.searchsorted(moments, np.arange(1, 101) * seen / 100, "right")
    return cl_bench.Artifact(
        name="growth",
        title="Component growth",
        values=counts[None],
        captions=["components"],
        axes=("percent of the samples", ""),
    )


def timeline(handed_over: Sequence[tuple[int, int, int]]) -> cl_bench.Artifact:
    seen, owners, counts = np.array(handed_over).T
    moments, index = np.unique(seen, return_inverse=True)
    samples = np.zeros((owners.max() + 1, len(moments)))
    np.add.at(samples, (owners, index), counts)
    return cl_bench.Artifact(
        name="timeline",
        title="Timeline: which component got the samples",
        values=100 * samples / samples.sum(0),
        captions=[f"component {owner}" for owner in range(len(samples))],
        axes=("time that the short-term memory was emptied", "share of the samples %"),
    )
