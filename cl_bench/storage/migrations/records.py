"""Stored records, from each format to the next. A record keeps the `format` that it was stored in."""

from pathlib import Path
from typing import Any

from ...plugin.provenance import DISTRIBUTION
from . import methods_of_format_3

_OWN_DATA = ("split", "domains", "open-world", "online", "blurry", "discover")


def removed_options(record: Any) -> set[str]:
    """Those that a record has, and that no run takes any more."""
    scenario = {"scenario.spare_labels"} if record.scenario.provider.distribution == DISTRIBUTION else set()
    return scenario | methods_of_format_3.retired_options(record)


def needs_every_field(record: Any) -> bool:
    """True if a record that was read in brief cannot be migrated."""
    return bool(record.protocol == 1 or (record.format <= 3 and not _is_a_built_in_benchmark(record.scenario)))


def counts_returning_classes_once(record: Any) -> bool:
    """Before format 3, the accuracy was the mean of the matrix's row, even where classes came again."""
    return bool(record.format >= 3)


def weighs_by_classes(record: Any) -> bool:
    """In protocol 1, each experience counted alike."""
    return bool(record.protocol > 1)


def has_a_whole_fingerprint(record: Any) -> bool:
    """That of protocol 1 left out some of the scenario's options."""
    return bool(record.protocol > 1)


def migrate_record(record: Any) -> None:
    if record.protocol == 1:
        _record_from_protocol_1(record)
    if record.format <= 2:
        _record_from_format_2(record)
    if "encoder" not in record.scenario.model_fields_set:
        record.scenario.encoder = _encoder_of(record.scenario)
    if record.format <= 3:
        if _is_a_built_in_benchmark(record.scenario) and record.scenario.encoder is None:
            record.scenario.medium = "audio" if record.scenario.name.endswith(("fsdd", "audiomnist")) else "image"
        methods_of_format_3.migrate(record)
    if record.strategy.provider.distribution == DISTRIBUTION and record.strategy.name in ("analytic", "ncm"):
        record.strategy.config.setdefault("half_life", None)


def _is_a_built_in_benchmark(scenario: Any) -> bool:
    return bool(scenario.provider.distribution == DISTRIBUTION and scenario.name not in _OWN_DATA)


def _encoder_of(scenario: Any) -> str | None:
    """Where a record does not name it, its options tell, unless it was chosen for the user's own data."""
    name = scenario.config.get("encoder") or ("all-MiniLM-L6-v2" if scenario.name.endswith("-clinc150") else None)
    return None if name in (None, "auto") else Path(name).name


def _record_from_protocol_1(record: Any) -> None:
    record.train = {"lr": 1e-3, "schedule": "constant"} | record.train  # which every learner got
    if "past_data" in record.strategy.privileges:  # which was not counted
        record.cost.stored_samples = sum(experience.train for experience in record.scenario.experiences)


def _record_from_format_2(record: Any) -> None:
    config, built_in = record.strategy.config, record.strategy.provider.distribution == DISTRIBUTION
    if "one_cycle" in config and (built_in or "schedule" in config):
        config.setdefault("schedule", "one-cycle" if config["one_cycle"] else "constant")
        del config["one_cycle"]
    if "beta1" in config and built_in:
        config.setdefault("momentum", config.pop("beta1"))
