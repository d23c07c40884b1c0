"""From `--set` and `--config` to validated configs."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..common.errors import UsageError
from ..common.wording import suggest
from ..plugin.config import Config
from . import values

MAX_CONFIG_BYTES = 1_000_000

C = TypeVar("C", bound=Config)


def parse_assignments(assignments: Iterable[str], flag: str = "--set") -> dict[str, str]:
    pairs: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"{flag} takes KEY=VALUE, such as strategy.lr=0.001, not {assignment!r}.")
        key, value = key.strip(), value.strip()
        if pairs.setdefault(key, value) != value:
            raise UsageError(f"{flag} names {key} twice, with {pairs[key]} and with {value}. Give it once.")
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
    """Write nested tables as dotted keys. An empty one is a value where it stands for an option."""
    flat: dict[str, object] = {}
    for key, value in table.items():
        path = f"{prefix}{key}"
        is_option = path.count(".") > path.startswith("scorer.")
        flat |= flatten(value, f"{path}.") if isinstance(value, Mapping) and (value or not is_option) else {path: value}
    return flat


def _names(config: type[BaseModel]) -> dict[str, str]:
    """Each field's name, by that name and by any alias."""
    names: dict[str, str] = {}
    for name, field in config.model_fields.items():
        aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
        names |= {alias: name for alias in (*aliases, field.alias, name) if isinstance(alias, str)}
    return names


def has_key(config: type[BaseModel], key: str) -> bool:
    """`key` is a field's name, or the dotted path to a part of a field that has parts."""
    first, dot, _ = key.partition(".")
    name = _names(config).get(first)
    return name is not None and (not dot or values.has_parts(config.model_fields[name].annotation))


def check_keys(options: Mapping[str, object], configs: Mapping[str, type[Config]]) -> None:
    """Refuse a key that none of `configs`, each under its prefix, has a field for."""
    known = [f"{prefix}.{name}" for prefix, config in configs.items() for name in config.model_fields]
    for key in options:
        if any(key.startswith(f"{p}.") and has_key(config, key[len(p) + 1 :]) for p, config in configs.items()):
            continue
        prefix, _, name = key.rpartition(".")
        if prefix.startswith("scorer.") and prefix not in configs:
            scorer = prefix.removeprefix("scorer.")
            raise UsageError(f"{key} is for a scorer that this run does not use. Add --scorer {scorer}.")
        if prefix in configs and name in configs[prefix].removed:
            raise UsageError(f"There is no option {key} any more. {configs[prefix].removed[name]}")
        same_name = [other for other in known if other.endswith(f".{name}")]
        hint = f" Did you mean {same_name[0]}?" if same_name else suggest(key, known)
        raise UsageError(f"There is no option {key}.{hint} `cl-bench describe NAME` lists the options.")


def _gather(config: type[BaseModel], prefix: str, options: Mapping[str, object]) -> dict[str, Any]:
    names, given = _names(config), dict[str, Any]()
    for key, value in options.items():
        first, dot, rest = key.removeprefix(f"{prefix}.").partition(".")
        if not key.startswith(f"{prefix}.") or first not in names:
            continue
        name, field = names[first], config.model_fields[names[first]]
        if not dot:
            given[name] = values.from_text(value, field.annotation)
            continue
        usual = None if field.is_required() else field.get_default(call_default_factory=True)
        start = given.get(name, usual if isinstance(usual, BaseModel) else None)
        given[name] = values.with_part(start, rest, value, field.annotation)
    return given


def configure(config: type[C], prefix: str, options: Mapping[str, object]) -> C:
    """Build `config` from the options under `prefix`."""
    try:
        return config.model_validate(_gather(config, prefix, options), by_name=True)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
        if not problem["loc"]:
            raise UsageError(f"The {prefix} options do not fit together: {reason}.") from error
        path = ".".join([prefix, *map(str, problem["loc"])])
        key = path if path in options or problem["type"] == "missing" else f"{prefix}.{problem['loc'][0]}"
        if problem["type"] == "missing":
            raise UsageError(f"{key} has no default. Give it with --set {key}=VALUE.") from error
        raise UsageError(f"{key}={options.get(key, problem['input'])} is not allowed: {reason}.") from error


def as_recorded(model: type[Config], values: Mapping[str, Any]) -> dict[str, Any]:
    """A record's options, with those that were added since at the values that stand for how it was run."""
    return {**model.formerly, **values}
