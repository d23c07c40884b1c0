"""What the plugins and the last exam have to show: details for the record, and artifacts beside it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.streams import Stream
from ..evaluation.exam import Exam
from ..storage.artifacts import save_arrays, save_artifact
from .history import History
from .prober import stability_curves
from .strategy_runner import StrategyRunner


def collect_findings(runner: StrategyRunner, exam: Exam, stream: Stream, history: History, folder: Path | None) -> None:
    runner.model.eval()
    additions: list[str] = []
    for plugin in runner.plugins:
        details = _as_json(getattr(plugin, "details", dict)())
        history.details |= details
        additions += details.get("additions", [])
    history.details |= {"additions": additions} if additions else {}
    if folder is None:
        return
    for plugin in (*runner.plugins, *(scorer.scorer for scorer in runner.scorers)):
        for artifact in getattr(plugin, "artifacts", tuple)():
            if artifact.inputs and artifact.values.ndim == 2:
                if stream.drawing is None:
                    continue
                title = f"{artifact.title}, drawn from features"
                artifact = replace(artifact, values=stream.drawing(artifact.values), title=title)
            history.artifacts.append(save_artifact(folder, len(history.artifacts), artifact))
    for artifact in [*exam.artifacts, *([stability_curves(history.probes, stream)] if history.probes else [])]:
        history.artifacts.append(save_artifact(folder, len(history.artifacts), artifact))
    for scorer in runner.scorers:
        scores = exam.scores[scorer.name]
        for kind, arrays in (("scores", scores), ("probabilities", scorer.probabilities(scores))):
            if arrays:
                history.artifacts.append(save_arrays(folder, len(history.artifacts), scorer.name, kind, "", arrays))


def _as_json(value: Any) -> Any:
    """A plugin's details as plain values. What is not a finite number is undefined."""
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return _as_json(value.tolist())
    if isinstance(value, dict):
        return {str(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(part) for part in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
