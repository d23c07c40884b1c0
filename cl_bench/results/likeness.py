"""Which runs share a table, which share a row, and how those of one name are told apart."""

import json
from collections.abc import Sequence
from typing import Any

from ..common.hashing import digest
from ..common.wording import text
from ..interface.config import Train
from .record import Record

# A key that a later release adds to `train.` has a default that leaves the earlier runs as they were.
_DEFAULTS = {name: field.default for name, field in Train.model_fields.items()}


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
    if record.protocol == 1:  # whose fingerprint does not tell all
        return _key(scenario.name, setting(record))
    labelled = record.accuracy_matrix is not None
    return _key(
        record.protocol, scenario.version, scenario.fingerprint, labelled, _DEFAULTS | record.train, record.backbone
    )


def method(record: Record) -> dict[str, Any]:
    strategy, scorers = record.strategy, record.open_set
    return {
        **strategy.config,
        **{f"{name}.{key}": value for name, result in scorers.items() for key, value in result.config.items()},
        "scorers": list(scorers),
        "parent": record.parent,
        "code": [strategy.version, strategy.privileges, strategy.provider.code]
        + [[result.version, result.provider.code] for result in scorers.values()],
    }


def row_key(record: Record) -> str:
    return _key(record.strategy.name, method(record))


def tell_apart(names: Sequence[str], settings: Sequence[dict[str, Any]]) -> list[str]:
    """Add to each name that occurs more than once the settings in which its holders differ."""
    groups: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        groups.setdefault(name, []).append(i)
    result = list(names)
    for name, members in groups.items():
        shared = [key for key in settings[members[0]] if all(key in settings[i] for i in members)]
        keys = [key for key in shared if len({_key(settings[i][key]) for i in members}) > 1]
        plain = [key for key in keys if key not in ("code", "data")]
        if len({_key([settings[i][key] for key in plain]) for i in members}) == len(members):
            keys = plain
        for i in members if len(members) > 1 else ():
            hashed = {key: digest([_key(settings[i][key]).encode()])[:6] for key in keys if key not in plain}
            result[i] = f"{name} ({', '.join(f'{key}={text(hashed.get(key, settings[i][key]))}' for key in keys)})"
    return result
