"""Bringing a stored record or checkpoint up to date as it is read. No other module knows an older format.

The files stay as they are, and a record keeps the `format` that it was stored in.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..plugin.provenance import DISTRIBUTION

# In format 1, the whole state of these built-in plugins was what is now one of their attributes.
_WHOLE_STATE = {"agem": "memory", "er-ace": "memory", "gdumb": "memory", "replay": "memory", "si": "paths"}
_WHOLE_STATE_OF_SCORERS = {"mahalanobis": "gaussians"}


def removed_options(record: Any) -> set[str]:
    """Those that a record has, and that no run takes any more."""
    return {"scenario.spare_labels"} if record.scenario.provider.distribution == DISTRIBUTION else set()


def needs_every_field(record: Any) -> bool:
    """True if a record that was read in brief cannot be migrated."""
    return bool(record.protocol == 1)


def migrate_record(record: Any) -> None:
    if record.protocol == 1:
        _record_from_protocol_1(record)
    if record.format <= 2:
        _record_from_format_2(record)
    if "encoder" not in record.scenario.model_fields_set:
        record.scenario.encoder = _encoder_of(record.scenario)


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


def migrate_checkpoint(content: dict[str, Any], record: Any) -> None:
    """`record` is that of the checkpoint's run."""
    if content["format"] == 1:
        _checkpoint_from_format_1(content, record)
    if content["format"] <= 2:
        _checkpoint_from_format_2(content, record)


def _checkpoint_from_format_1(content: dict[str, Any], record: Any) -> None:
    history = json.loads(content["history"])
    history["exams"] = history.pop("marks")
    content["history"] = json.dumps(history)
    plugins, scorers, name = content["trainee"]["plugins"], content["trainee"]["scorers"], record.strategy.name
    if record.strategy.provider.distribution == DISTRIBUTION:
        if name in _WHOLE_STATE and _WHOLE_STATE[name] not in plugins[0]:
            plugins[0] = {_WHOLE_STATE[name]: plugins[0]}
        if name == "vcl":
            plugins[0] = {key.replace("before_coreset", "without_coreset"): part for key, part in plugins[0].items()}
    for scorer, attribute in _WHOLE_STATE_OF_SCORERS.items():
        if scorer in scorers and attribute not in scorers[scorer]:
            scorers[scorer] = {attribute: scorers[scorer]}
    if encoder := content["preprocessing"]["encoder"]:
        content["preprocessing"]["normalization"] = _normalization_of(encoder)


def _normalization_of(encoder: str) -> Any:
    """Format 1 took it from timm's own list, by the name of the model or of its file."""
    try:
        import timm
    except ImportError:  # which loading the encoder will say
        return None
    name = next((one for one in (encoder, Path(encoder).stem) if timm.is_model(one)), None)
    settings = name and timm.get_pretrained_cfg(name if timm.is_model_pretrained(name) else name.partition(".")[0])
    return (settings.mean, settings.std) if settings else None


def _checkpoint_from_format_2(content: dict[str, Any], record: Any) -> None:
    content |= {"refitted": False, "usual_scores": {}, "past": None}
    content["context"].setdefault("online", record.scenario.online)
    history = json.loads(content["history"])
    found, rounds = history.pop("found", []), history.pop("rounds", [])
    content["protocol"] = {"found": found, "rounds": rounds, "guesses": content.pop("guesses", [])} if found else {}
    content["history"] = json.dumps(history)
    preprocessing = content["preprocessing"]
    preprocessing["pixel_max"] = preprocessing.pop("white", None)
    columns = [_column_of(column) for column in preprocessing.get("columns", ())]
    preprocessing["schema"] = {"columns": columns, "header": True, "encoding": None} if columns else None
    if preprocessing["medium"] in ("image", "audio"):  # whose one column, of the files, the schema now has
        preprocessing["columns"] = ()


def _column_of(column: Mapping[str, Any]) -> dict[str, Any]:
    """There was no schema. Each file was judged by itself, and NA was a gap among categories too."""
    result = {"name": column["name"], "kind": column["kind"]}
    if column["kind"] == "category":
        return result | {"gaps": ("na", "n/a")}
    return result | {"comma": "thousands" if abs(column.get("fill", 0)) >= 100 else "unclear"}
