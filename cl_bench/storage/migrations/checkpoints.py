"""Stored checkpoints, from each format to the next."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...plugin.provenance import DISTRIBUTION
from ..checkpoint import Checkpoint
from ..record import Record
from .calibration_of_format_3 import as_one_calibration
from .models_of_format_3 import from_format_3

# In format 1, the whole state of these built-in plugins was what is now one of their attributes.
_WHOLE_STATE = {"agem": "memory", "er-ace": "memory", "gdumb": "memory", "replay": "memory", "si": "paths"}
_WHOLE_STATE_OF_SCORERS = {"mahalanobis": "gaussians"}


def migrate_checkpoint(content: dict[str, Any], record: Record) -> tuple[Checkpoint, Record]:
    """`record` is that of the checkpoint's run. What is returned beside it describes the model as it is now built."""
    if content["format"] == 1:
        _checkpoint_from_format_1(content, record)
    if content["format"] <= 2:
        _checkpoint_from_format_2(content, record)
    if content["format"] <= 3:
        record = from_format_3(content, record)
        as_one_calibration(content)
    return Checkpoint.from_stored(content), record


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
