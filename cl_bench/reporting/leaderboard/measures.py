"""The metrics that are loaded, and their values for a record."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from ...common.errors import UsageError, one_line
from ...common.wording import suggest
from ...plugin.provenance import DISTRIBUTION
from ...plugin.registry import Registry
from ...plugin.specs import Metric
from ...storage.record import Record
from ...storage.record_reader import in_full

FAR = ("auroc", "fpr95", "oscr", "detected", "fpr95_unknown")
COSTS = ("train_seconds", "state_bytes", "stored_samples", "parameters", "train_flops", "passes", "labels_asked")
DETAILS = "details."
Measures = Mapping[str, Metric]


@dataclass(frozen=True, kw_only=True)
class _Detail(Metric):
    def __post_init__(self) -> None:
        """Its name is the plugin's own key."""


@dataclass(frozen=True, kw_only=True)
class Added(Metric):
    """One that does not come with cl-bench. It may read any part of a record, and may fail on some."""


def _detail(key: str, record: Record) -> float | None:
    value = record.details.get(key)
    return value if isinstance(value, int | float) else None


def _guarded(metric: Metric, record: Record) -> float | None:
    try:
        value = metric.compute(in_full(record))
        return float(value) if value is not None and math.isfinite(value) else None
    except Exception as error:  # it is a third party's code
        warnings.warn(f"The metric {metric.name} has failed on some runs ({one_line(error)}).", stacklevel=1)
        return None


def load(registry: Registry | None = None, wanted: Iterable[str] = ()) -> dict[str, Metric]:
    """Ours first. Each of `wanted` must be among them, or be `details.` and the key of a number there."""
    registry, measures = registry or Registry(), {}
    for plugin in sorted(registry.plugins, key=lambda plugin: plugin.distribution != DISTRIBUTION):
        for spec in (spec for spec in plugin.specs if isinstance(spec, Metric)):
            if plugin.distribution == DISTRIBUTION:
                measures[spec.name] = spec
            elif spec.name in measures:
                raise UsageError(f"{plugin} provides the metric {spec.name}, which there is already. Rename it.")
            else:
                measures[spec.name] = replace(Added(**vars(spec)), compute=partial(_guarded, spec))
    for name in (name for name in wanted if name not in measures):
        if not name.startswith(DETAILS):
            raise UsageError(
                f"There is no metric {name!r}.{suggest(name, measures)}\nChoose from {', '.join(measures)}, or "
                f"{DETAILS}KEY for a number in the records' details."
            )
        key = name.removeprefix(DETAILS)
        measures[name] = _Detail(
            name=name, title=key, summary="A number that the method reports.", compute=partial(_detail, key)
        )
    return measures


def values_of(record: Record, measures: Measures) -> dict[str, float | None]:
    """A run that has diverged has only its costs."""
    return {
        name: None if record.diverged and name not in COSTS else one.compute(record) for name, one in measures.items()
    }
