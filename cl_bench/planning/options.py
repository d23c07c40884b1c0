"""From `--set` and `--config` to validated configs."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import ValidationError

from ..common.errors import UsageError
from ..common.wording import suggest
from ..interface.config import Config

MAX_CONFIG_BYTES = 1_000_000

C = TypeVar("C", bound=Config)


def parse_assignments(assignments: Iterable[str], flag: str = "--set") -> dict[str, str]:
    pairs = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"{flag} takes KEY=VALUE, such as strategy.lr=0.001, not {assignment!r}.")
        pairs[key.strip()] = value.strip()
    return pairs


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise UsageError(f"{path} is larger than 1 MB, the limit for a config file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the config file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"The config file {path} is not UTF-8, which TOML requires. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"The config file {path} is not valid TOML: {error}.") from error


def flatten(table: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Write nested tables as dotted keys."""
    flat: dict[str, object] = {}
    for key, value in table.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def check_keys(options: Mapping[str, object], configs: Mapping[str, type[Config]]) -> None:
    """Refuse a key that none of `configs`, each under its prefix, has a field for."""
    known = [f"{prefix}.{name}" for prefix, config in configs.items() for name in config.model_fields]
    for key in options:
        if key in known:
            continue
        prefix, _, name = key.rpartition(".")
        if prefix.startswith("scorer.") and prefix not in configs:
            scorer = prefix.removeprefix("scorer.")
            raise UsageError(f"{key} is for a scorer that this run does not use. Add --scorer {scorer}.")
        same_name = [other for other in known if other.endswith(f".{name}")]
        hint = f" Did you mean {same_name[0]}?" if same_name else suggest(key, known)
        raise UsageError(f"There is no option {key}.{hint} `cl-bench describe NAME` lists the options.")


def configure(config: type[C], prefix: str, options: Mapping[str, object]) -> C:
    """Build `config` from the options under `prefix`."""
    values = {
        name: _from_text(options[key], field.annotation)
        for name, field in config.model_fields.items()
        if (key := f"{prefix}.{name}") in options
    }
    try:
        return config.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
        if not problem["loc"]:
            raise UsageError(f"The {prefix} options do not fit together: {reason}.") from error
        key = f"{prefix}.{problem['loc'][0]}"
        if problem["type"] == "missing":
            raise UsageError(f"{key} has no default. Give it with --set {key}=VALUE.") from error
        raise UsageError(f"{key}={options.get(key)} is not allowed: {reason}.") from error


def _from_text(value: object, annotation: Any) -> object:
    """Read what pydantic does not read from text: none, lists, and choices that are numbers."""
    if not isinstance(value, str):
        return value
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    if type(None) in choices and value.lower() in ("none", "null"):
        return None
    for choice in choices:
        if get_origin(choice) in (list, tuple, Sequence):
            items = (item.strip().strip("'\"") for item in value.strip("[]()").split(","))
            return [_from_text(item, get_args(choice)[0]) for item in items if item]
        if get_origin(choice) is Literal:
            return {str(item).lower(): item for item in get_args(choice)}.get(value.lower(), value)
    return value
