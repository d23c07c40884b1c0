"""The options and the command that repeat a record."""

import shlex
from typing import Any

from ..common.wording import text
from .record import Record


def options_of(record: Record) -> dict[str, Any]:
    """Every option by its key for `--set`, so that a default which has changed since does not matter."""
    configs = {"strategy": record.strategy.config, "scenario": record.scenario.config, "train": record.full_train}
    configs |= {f"scorer.{name}": result.config for name, result in record.open_set.items()}
    configs |= {"policy": record.policy.config} if record.policy else {}
    return {f"{prefix}.{key}": value for prefix, config in configs.items() for key, value in config.items()}


def command(record: Record) -> str:
    """A record does not say where a user's data or plugin file is, so capitals stand for those."""
    if record.parent is not None:
        return f"cl-bench learn {shlex.quote(record.parent)} --data DATA"
    words = ["cl-bench", "run", "--strategy", record.strategy.name, "--scenario", record.scenario.name]
    words += ["--preset", record.preset, "--seed", str(record.seed)]
    words += ["--policy", record.policy.name] if record.policy else []
    words += ["--data", "DATA"] * record.scenario.own_data
    parts = (record.strategy, record.scenario, record.policy, *record.open_set.values())
    words += ["--plugin", "PLUGIN.py"] * any(part and not part.provider.distribution for part in parts)
    words += [word for name in record.open_set for word in ("--scorer", name)]
    words += [word for key, value in options_of(record).items() for word in ("--set", f"{key}={text(value)}")]
    return shlex.join(words)
