"""`sweep --baselines`: the rows of a scenario's reference table, as entries to run on the user's own data."""

from collections import Counter

from ..common.errors import UsageError
from ..common.wording import listed
from ..planning.configfile import FileEntry
from ..planning.options import as_recorded
from ..plugin.config import RecipeConfig
from ..plugin.registry import Registry
from ..plugin.specs import Policy, Scorer, Strategy
from ..reporting.leaderboard import reference
from ..storage.record import Record


def entries(scenario: str, registry: Registry) -> dict[str, FileEntry]:
    """Each has the options that it had in the reference. The preset and the user set the scenario and the budget."""
    shipped = reference.shipped()
    records = [record for record in shipped if record.scenario.name == scenario]
    if not records:
        names = listed(record.scenario.name for record in shipped)
        raise UsageError(f"--baselines needs a scenario that has a reference table: {names}. Name strategies instead.")
    usual, _ = Counter(record.scenario.fingerprint for record in records).most_common(1)[0]
    return {record.name: _entry(record, registry) for record in records if record.scenario.fingerprint == usual}


def _entry(record: Record, registry: Registry) -> FileEntry:
    parts = {"strategy": (registry.get(Strategy, record.strategy.name).spec.config, record.strategy.config)}
    for name, scored in record.open_set.items():
        parts[f"scorer.{name}"] = (registry.get(Scorer, name).spec.config, scored.config)
    if record.policy is not None:
        parts["policy"] = (registry.get(Policy, record.policy.name).spec.config, record.policy.config)
    options = {}
    for prefix, (config, values) in parts.items():
        defaults = config().model_dump(mode="json")
        follows = config.inherited() if issubclass(config, RecipeConfig) else []
        for key, value in as_recorded(config, values).items():
            if key in record.overrides if key in follows else value != defaults.get(key, value):
                options[f"{prefix}.{key}"] = value
    return FileEntry(
        record.strategy.name, list(record.open_set) or None, options, record.policy.name if record.policy else None
    )
