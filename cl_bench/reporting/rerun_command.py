"""The options and the command that repeat a record."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..common.wording import text
from ..plugin.registry import Registry
from ..plugin.specs import Policy, Scenario, Scorer, Strategy
from ..storage.migrations.methods_of_format_3 import input_options
from ..storage.migrations.records import removed_options
from ..storage.record import OpenSet, PluginInfo, Record


def options_of(record: Record) -> dict[str, Any]:
    """Every option by its key for `--set`, so that a default which has changed since does not matter."""
    configs = {"strategy": record.strategy.config, "scenario": record.scenario.config, "train": record.train}
    configs |= {f"scorer.{name}": result.config for name, result in record.open_set.items()}
    configs |= {"policy": record.policy.config} if record.policy else {}
    return {f"{prefix}.{key}": value for prefix, config in configs.items() for key, value in config.items()}


def settable_options(record: Record) -> dict[str, Any]:
    """`options_of`, without those that no run takes any more."""
    removed = removed_options(record)
    options = options_of(record) | input_options(record)
    return {key: _without(value, key, removed) for key, value in options.items() if key not in removed}


def _without(value: Any, key: str, removed: set[str]) -> Any:
    """The options of a combination's member are one value."""
    return {k: part for k, part in value.items() if f"{key}.{k}" not in removed} if isinstance(value, dict) else value


def options_to_repeat(record: Record, registry: Registry) -> dict[str, Any]:
    """`settable_options`, and the options that its installed plugins have gained since."""
    parts: list[tuple[type[Any], str, str]]
    parts = [(Strategy, "strategy", record.strategy.name), (Scenario, "scenario", record.scenario.name)]
    parts += [(Scorer, f"scorer.{name}", name) for name in record.open_set]
    parts += [(Policy, "policy", record.policy.name)] if record.policy else []
    gained = {
        f"{prefix}.{key}": value
        for kind, prefix, name in parts
        if registry.has(kind, name)
        for key, value in registry.get(kind, name).spec.config.formerly.items()
    }
    return gained | settable_options(record)


def plugins_of(record: Record) -> list[PluginInfo | OpenSet]:
    return [part for part in (record.strategy, record.scenario, record.policy, *record.open_set.values()) if part]


def as_flags(options: Mapping[str, Any]) -> list[str]:
    return [word for key, value in options.items() for word in ("--set", f"{key}={text(value)}")]


def command(
    record: Record, registry: Registry | None, files: Sequence[str] | None = None, without: Collection[str] = ()
) -> str:
    """Capitals stand for what a record does not say: where a user's data is, and a plugin that came from no file.

    `files` replaces the plugin files that it names. `without` has the keys of the options that the caller will add.
    """
    if record.parent is not None:
        verb, _, flags = (record.changes.latest or "learn --data DATA").partition(" ")
        return f"cl-bench {verb} {shlex.quote(record.parent)} {flags}"
    words = ["cl-bench", "run", "--strategy", record.strategy.name, "--scenario", record.scenario.name]
    words += ["--preset", record.preset, "--seed", str(record.seed)]
    words += ["--policy", record.policy.name] if record.policy else []
    words += ["--probe-every", str(record.probe_every)] if record.probe_every else []
    if record.scenario.own_data:
        words += ["--data", "DATA"]
    uninstalled = any(not part.provider.distribution for part in plugins_of(record))
    if files is None:
        files = record.environment.plugin_files or ["PLUGIN.py"] * uninstalled
    elif not uninstalled:
        files = []
    words += [word for file in files for word in ("--plugin", file)]
    words += [word for name in record.open_set for word in ("--scorer", name)]
    options = options_to_repeat(record, registry) if registry else settable_options(record)
    return shlex.join(words + as_flags({key: value for key, value in options.items() if key not in without}))
