"""The conformance kit: does a plugin keep to the protocol?"""

import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path

from ..common.console import quiet
from ..common.process import import_avalanche
from ..planning.catalogue import find
from ..planning.plan import Request
from ..plugin.registry import Registry, as_spec
from ..plugin.specs import Backbone, Dataset, Encoder, Metric, Policy, Scenario, Scorer, Spec, Strategy
from ..plugin.stock import PREFIX
from ..training import devices
from ..training.launch import Decorated, PathLike, data_arguments, several
from .findings import Finding

__all__ = ["Finding", "check", "examine"]


def examine(
    plugin: str | Spec | Decorated,
    *,
    options: Mapping[str, object] | None = None,
    data: Sequence[PathLike] = (),
    plugins: PathLike | Sequence[PathLike] = (),
    data_dir: PathLike | None = None,
) -> list[Finding]:
    registry = Registry(several(plugins))
    specs = (
        [entry.spec for entry in find(registry, plugin if plugin.startswith(PREFIX) else plugin.partition(":")[0])]
        if isinstance(plugin, str)
        else [as_spec(plugin)]
    )
    import_avalanche()
    from . import bench, learners, metrics, networks, policies, streams

    findings: list[Finding] = []
    with tempfile.TemporaryDirectory() as scratch, quiet(), redirect_stdout(sys.stderr), devices.tuned(1):
        request = Request(
            strategy=bench.HOST,
            scenario=bench.scenario(),
            preset="smoke",
            scorers=[],
            data=data_arguments(data),
            options=options or {},
            data_dir=None if data_dir is None else Path(data_dir),
            out=Path(scratch),
            device="cpu",
        )
        for spec in specs:
            if isinstance(spec, Strategy | Scorer):
                findings += learners.examine(spec, request, registry)
            elif isinstance(spec, Scenario):
                findings += streams.examine_scenario(spec, request, registry)
            elif isinstance(spec, Policy):
                findings += policies.examine(spec, request, registry)
            elif isinstance(spec, Metric):
                findings += metrics.examine(spec, request, registry)
            elif isinstance(spec, Dataset):
                findings += streams.examine_dataset(spec, request, registry)
            elif isinstance(spec, Backbone | Encoder):
                findings += networks.examine(spec, plugin if isinstance(plugin, str) else spec.name)
    return findings


def check(
    plugin: str | Spec | Decorated,
    *,
    options: Mapping[str, object] | None = None,
    data: Sequence[PathLike] = (),
    plugins: PathLike | Sequence[PathLike] = (),
    data_dir: PathLike | None = None,
) -> list[Finding]:
    """Do what `cl-bench plugin check` does, for a test: raise AssertionError if any check fails.

    Args:
        plugin: A name, a spec, or a decorated class or function.
        options: The keys and values of `--set`.
        data: Your own data, for a scenario that takes it.
        plugins: Files to load plugins from, or specs of any kind.
        data_dir: Where the named data sets are.

    Examples:
        >>> [(finding.check, finding.status) for finding in cl_bench.check("digits")][0]
        ('loads', 'ok')
    """
    findings = examine(plugin, options=options, data=data, plugins=plugins, data_dir=data_dir)
    for finding in findings:
        if finding.status == "warning":
            warnings.warn(f"{finding.check}: {finding.advice}", stacklevel=2)
    failures = [f"{finding.check}: {finding.advice}" for finding in findings if finding.status == "FAIL"]
    if failures:
        raise AssertionError("\n".join(failures))
    return findings
