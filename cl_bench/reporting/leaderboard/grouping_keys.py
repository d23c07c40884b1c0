"""Which runs share a table, which share a row, and how those of one name are told apart."""

import json
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from ...common.hashing import digest
from ...common.wording import text
from ...plugin.config import Train
from ...storage.migrations.records import has_a_whole_fingerprint
from ...storage.record import Record

# A key that a later release adds to `train.` has a default that leaves the earlier runs as they were.
_DEFAULTS = {name: field.default for name, field in Train.model_fields.items()}
_HASHED = ("code", "data")


def _key(*parts: object) -> str:
    return json.dumps(parts, sort_keys=True)


def setting(record: Record) -> dict[str, Any]:
    """What a run was given, by the keys of `--set` where it has them."""
    scenario = record.scenario
    return {
        **{f"scenario.{key}": value for key, value in scenario.config.items()},
        **{f"train.{key}": value for key, value in record.train.items()},
        "protocol": record.protocol,
        "version": scenario.version,
        "data": [scenario.fingerprint, record.backbone],
    }


def table_key(record: Record) -> str:
    """What is taught and tested, and on what terms. The scenario's name and options count only through the data."""
    scenario = record.scenario
    if not has_a_whole_fingerprint(record):
        return _key(scenario.name, setting(record))
    labelled = record.accuracy_matrix is not None
    return _key(
        record.protocol, scenario.version, scenario.fingerprint, labelled, _DEFAULTS | record.train, record.backbone
    )


def method(record: Record) -> dict[str, Any]:
    strategy, scorers, policy = record.strategy, record.open_set, record.policy
    return {
        **strategy.config,
        **(
            {"policy": policy.name} | {f"policy.{key}": value for key, value in policy.config.items()} if policy else {}
        ),
        **{f"{name}.{key}": value for name, result in scorers.items() for key, value in result.config.items()},
        "scorers": list(scorers),
        "parent": record.parent,
        "code": [strategy.version, strategy.privileges, strategy.provider.code]
        + [[result.version, result.provider.code] for result in scorers.values()]
        + ([[policy.version, policy.provider.code]] if policy else []),
    }


def row_key(record: Record) -> str:
    return _key(record.strategy.name, method(record))


def differing(settings: Sequence[dict[str, Any]]) -> list[str]:
    """The keys that tell the settings apart. Hashes of code and data count only where nothing else does."""
    shared = [key for key in settings[0] if all(key in other for other in settings)]
    keys = [key for key in shared if len({_key(one[key]) for one in settings}) > 1]
    plain = [key for key in keys if key not in _HASHED]
    return plain if len({_key([one[key] for key in plain]) for one in settings}) == len(settings) else keys


def spelled(settings: dict[str, Any], keys: Iterable[str]) -> str:
    def value(key: str) -> str:
        return digest([_key(settings[key]).encode()])[:6] if key in _HASHED else text(settings[key])

    return ", ".join(f"{key}={value(key)}" for key in keys if key in settings)


def tell_apart(
    names: Sequence[str], settings: Sequence[dict[str, Any]], places: Sequence[Hashable] | None = None
) -> list[str]:
    """Add to each name that occurs more than once in one place the settings in which its holders there differ."""
    groups: dict[tuple[str, Hashable], list[dict[str, Any]]] = {}
    for name, own, place in zip(names, settings, places or [None] * len(names), strict=True):
        groups.setdefault((name, place), []).append(own)
    keys: dict[str, dict[str, None]] = {}
    for (name, _), members in groups.items():
        keys.setdefault(name, {}).update(dict.fromkeys(differing(members)))
    remarks = (spelled(own, keys[name]) for name, own in zip(names, settings, strict=True))
    return [f"{name} ({remark})" if remark else name for name, remark in zip(names, remarks, strict=True)]
