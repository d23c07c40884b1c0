"""The checks for a metric."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real

from ..planning.plan import Request, resolve
from ..plugin.registry import Registry
from ..plugin.specs import Metric, Scorer
from ..training import execution
from ..training.job import prepare
from . import bench
from .findings import Finding, attempt


def examine(spec: Metric, request: Request, registry: Registry) -> Iterator[Finding]:
    scorers = [entry.spec for entry in registry.entries(Scorer) if set(entry.spec.needs) == {"classify"}][:1]
    requests = replace(request, scorers=scorers, probe_every=5), replace(request, scenario=bench.scenario(labels=False))
    labelled, unlabelled = (execution.execute(prepare(resolve(one, registry))) for one in requests)

    def gives_a_number() -> str | None:
        value = spec.compute(labelled)
        if value is None or (
            isinstance(value, Real) and math.isfinite(value) and spec.bounds[0] <= value <= spec.bounds[1]
        ):
            return None
        return f"It returned {value!r}. Return a finite number within its bounds, or None."

    def only_reads() -> str | None:
        before = labelled.model_dump()
        if spec.compute(labelled) == spec.compute(labelled) and labelled.model_dump() == before:
            return None
        return "It changes the record, or gives another value each time. Work it out from the record alone."

    def bears_no_labels() -> str | None:
        try:
            spec.compute(unlabelled)
        except Exception:  # whatever it has assumed
            return "It fails on a run without labels, whose accuracy_matrix is None. Return None for such a run."
        return None

    yield (first := attempt("gives a number or None", gives_a_number))
    if first.status == "ok":
        yield attempt("only reads the record", only_reads)
        last = attempt("bears a run without labels", bears_no_labels)
        yield last if last.status == "ok" else replace(last, status="warning")
