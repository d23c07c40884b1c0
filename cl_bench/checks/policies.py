"""The checks for a policy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..planning.plan import Request, resolve
from ..plugin.registry import Registry
from ..plugin.specs import Policy
from ..storage.record import Record
from ..training import execution
from ..training.job import prepare
from . import bench
from .findings import Finding, attempt


def examine(spec: Policy[Any], request: Request, registry: Registry) -> Iterator[Finding]:
    records: list[Record] = []

    def run(budget: int) -> None:
        own = replace(
            request, scenario=bench.discovery(spec.name, budget), policy=spec, out=request.out / str(len(records))
        )
        records.append(execution.execute(prepare(resolve(own, registry))))

    def repeats() -> str | None:
        run(4)
        same = (records[0].rounds, records[0].accuracy_matrix) == (records[1].rounds, records[1].accuracy_matrix)
        return (
            None
            if same
            else "One seed gave two results. Draw from torch, numpy or random, and keep nothing between runs."
        )

    first = attempt("keeps to its budget, leaves the model alone, and labels the samples", lambda: run(4))
    yield first
    if first.status == "ok":
        yield attempt("repeats", repeats)
        yield attempt("works with one label a round", lambda: run(1))
        yield attempt("works with more labels than samples", lambda: run(10_000))
