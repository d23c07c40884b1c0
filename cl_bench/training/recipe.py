"""Where a learner departs from the scenario's recipe and backbone. It is read off the learner, not taken on trust."""

from typing import Any

import torch
from torch import nn

from ..networks import Schedule
from ..plugin.config import Train
from ..plugin.learner import Learner
from .template import Watched

OWN = "its own"
_OPTIMIZERS = {torch.optim.AdamW: "adamw", torch.optim.SGD: "sgd"}


def _uses_backbone(model: nn.Module, name: str, *, labelled: bool) -> bool:
    names = {getattr(part, "backbone_name", None) for part in model.modules()}
    # Without labels, a convolutional backbone stands for the encoder of a VAE.
    return name in names or (not labelled and name.startswith("conv") and f"strided {name}" in names)


def departures(learner: Learner, template: Watched, train: Train, *, labelled: bool) -> dict[str, Any]:
    """The `train.` keys for which `learner` has other values."""
    used: dict[str, Any] = {}
    if not _uses_backbone(learner.model, train.backbone, labelled=labelled):
        used["backbone"] = OWN
    if learner.step is None or learner.optimizer is not None:
        optimizer = template.optimizer
        group = optimizer.param_groups[0]
        used["optimizer"] = _OPTIMIZERS.get(type(optimizer), type(optimizer).__name__.lower())
        used |= {key: float(group[key]) for key in ("lr", "momentum", "weight_decay") if key in group}
        used |= {"momentum": float(group["betas"][0])} if "betas" in group else {}
        unscheduled = "constant" if not template.scheduled and learner.optimizer is None else OWN
        used["schedule"] = next(
            (plugin.kind for plugin in template.plugins if isinstance(plugin, Schedule)), unscheduled
        )
    elif any(parameter.requires_grad for parameter in learner.model.parameters()):
        used["optimizer"] = OWN
    if labelled and learner.step is None:
        used["label_smoothing"] = getattr(template._criterion, "label_smoothing", OWN if train.label_smoothing else 0)
    return {key: value for key, value in used.items() if value != getattr(train, key)}


def has_own_weights(model: nn.Module, train: Train) -> bool:
    """True if it holds a pretrained backbone that the scenario does not give to everybody."""
    return any(
        getattr(part, "pretrained", None) is True and getattr(part, "backbone_name", train.backbone) != train.backbone
        for part in model.modules()
    )
