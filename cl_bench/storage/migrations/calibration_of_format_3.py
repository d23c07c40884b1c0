"""Format 3 had scores, usual scores, a temperature and a `past`, each in a place of its own."""

import json
from typing import Any

import torch


def as_one_calibration(content: dict[str, Any]) -> None:
    """The scores and the temperature stay as they are, and so do the verdicts."""
    history, past = json.loads(content["history"]), content.pop("past")
    content["calibration"] = {
        "scores": content["calibration"],
        "weights": None,
        "usual": content.pop("usual_scores"),
        "temperature": history.pop("temperature", 1.0),
        "held_out": past and _held_out(past),
        "gaussians": _gaussians(past["summaries"] if past else {"classes": [], "values": torch.zeros(0, 0)}),
        "sizes": past["sizes"] if past else {},
        "learned_level": None,
        "stale": content["refitted"],
    }
    content |= {"history": json.dumps(history), "before_learn": None}


def _held_out(past: dict[str, Any]) -> dict[str, Any]:
    """No logit was stored."""
    rows, sizes = past["held_out"], past["sizes"]
    ones = torch.ones(len(rows["label"]))
    return {name: rows[name] for name in ("label", "answered", "scores", "experience")} | {
        "correct": rows["label"] == rows["answered"],
        "gaps": torch.nan * ones[:, None],
        "stands_for": ones * max(1, sum(sizes.values()) / max(1, len(ones))),
        "class_size": torch.tensor([float(sizes.get(label, 1)) for label in rows["label"].tolist()]),
    }


def _gaussians(summaries: dict[str, Any]) -> dict[str, Any]:
    """A class had its mean, and some vectors that each vary as one row does."""
    values, classes = summaries["values"], summaries["classes"]
    parts = values.split([1 + count for _, _, count in classes]) if classes else ()
    directions = [part[1:] / max(1, len(part) - 1) ** 0.5 for part in parts]
    moments = [torch.stack([part[0], axes.square().sum(0)]) for part, axes in zip(parts, directions, strict=True)]
    return {
        "classes": classes,
        "moments": torch.stack(moments).double() if moments else torch.zeros(0),
        "directions": torch.cat([values[:0], *directions]),
    }
