"""The hooks of the entry-point group `cl_bench`. Each yields specs, and should import nothing heavy."""

from collections.abc import Iterable
from typing import Any

import pluggy

from .specs import Backbone, Dataset, Encoder, Metric, Policy, Scenario, Scorer, Strategy

GROUP = "cl_bench"
hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def cl_bench_strategies() -> Iterable[Strategy[Any]]:  # type: ignore[empty-body]
    """Yield continual-learning methods."""


@hookspec
def cl_bench_scenarios() -> Iterable[Scenario[Any]]:  # type: ignore[empty-body]
    """Yield streams of experiences."""


@hookspec
def cl_bench_scorers() -> Iterable[Scorer[Any]]:  # type: ignore[empty-body]
    """Yield ways to tell known from unknown."""


@hookspec
def cl_bench_policies() -> Iterable[Policy[Any]]:  # type: ignore[empty-body]
    """Yield ways to choose which unlabelled samples to ask about."""


@hookspec
def cl_bench_datasets() -> Iterable[Dataset]:  # type: ignore[empty-body]
    """Yield named data sets."""


@hookspec
def cl_bench_backbones() -> Iterable[Backbone]:  # type: ignore[empty-body]
    """Yield networks for `train.backbone`."""


@hookspec
def cl_bench_encoders() -> Iterable[Encoder]:  # type: ignore[empty-body]
    """Yield frozen networks for `scenario.encoder`."""


@hookspec
def cl_bench_metrics() -> Iterable[Metric]:  # type: ignore[empty-body]
    """Yield figures that follow from a record."""
