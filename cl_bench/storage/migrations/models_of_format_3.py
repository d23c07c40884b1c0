"""The checkpoints of the methods in `methods_of_format_3`. Features that a model held move to the transform."""

import json
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ...data.preprocessing import Preprocessing
from ...plugin.state import KIND
from ..record import Record
from .methods_of_format_3 import GENERATIVE, members

_MOVED_MODULES = {
    "cl_bench.networks.whitened": "cl_bench.encoders.patch_features",
    "cl_bench.networks.whitening": "cl_bench.encoders.pca_whitening",
    "cl_bench.networks.patches": "cl_bench.encoders.random_patches",
}


def from_format_3(content: dict[str, Any], record: Record) -> Record:
    """Change `content` in place, and return a record that fits it."""
    record, trainee = record.model_copy(deep=True), content["trainee"]
    _rename_scorer(content, "evt", "evt-plus")
    for layer in trainee.get("structure") or ():
        module, name = layer["class"]
        layer["class"] = [
            "cl_bench.encoders.timm_models" if name == "Timm" else _MOVED_MODULES.get(module, module),
            name,
        ]
    for name, _, config in members(record):
        if name == "analytic":
            trainee["model"]["falls_back"] = torch.tensor(False)
        if name in ("limix", "limix-plus"):
            _mixture(trainee, is_plus=name == "limix-plus")
        if name in ("limix-plus", "batch-ensemble"):
            _router(trainee)
        has_features = any(key.startswith("space.") for key in trainee["model"])
        if name == "open-limix" and has_features:
            config["whiten"] = True
            _move_features(content, record, "patches", _unprojected_features(trainee))
        elif name in ("openvae-plus", *GENERATIVE) and has_features:
            _move_features(content, record, *_feature_space(trainee))
            _drop_pixel_errors(content, record)
    return record


def _by_scorer(content: dict[str, Any]) -> list[dict[str, Any]]:
    past = [content["past"]["held_out"]["scores"]] if content["past"] else []
    return [content["trainee"]["scorers"], content["calibration"], content["usual_scores"], *past]


def _rename_scorer(content: dict[str, Any], old: str, new: str | None) -> None:
    """Without a `new` name, it is dropped."""
    history = json.loads(content["history"])
    for table in (*_by_scorer(content), *(exam["open_set"] for exam in history["exams"])):
        entries = [(new if name == old else name, value) for name, value in table.items()]
        table.clear()
        table.update((name, value) for name, value in entries if name is not None)
    content["history"] = json.dumps(history)


def _rename_weights(trainee: dict[str, Any], rename: Callable[[str], str | None]) -> None:
    """Those for which `rename` gives None are dropped. The built-in models grow by themselves as they load."""

    def table(values: dict[str, Any]) -> dict[str, Any]:
        return {new: value for name, value in values.items() if (new := rename(name))}

    optimizer = trainee["optimizer"]
    trainee |= {"model": table(trainee["model"]), "structure": None}
    optimizer["state"] = table(optimizer["state"])
    if "frozen" in trainee:
        trainee["frozen"] = list(filter(None, map(rename, trainee["frozen"])))
    if "members" in optimizer:
        optimizer["members"] = [list(filter(None, map(rename, names))) for names in optimizer["members"]]


def _mixture(trainee: dict[str, Any], *, is_plus: bool) -> None:
    """A component had a list of heads, and the gate measured in units of each one's loss."""
    model, assignments = trainee["model"], trainee["model"]["_extra_state"]
    prefixes, evidence = {}, next(state["evidence"] for state in trainee["plugins"] if state and "evidence" in state)
    for experience, (component, entry) in enumerate(zip(assignments, evidence, strict=True)):
        number = assignments[:experience].count(component)
        number *= f"components.{component}.heads.{number}.counts" in model
        old = f"components.{component}.heads.{number}."
        prefixes[old] = f"heads.{experience}." if number else f"components.{component}.head."
        entry["own_k"] = float(model[f"{old}own_loss"])
        if "raw_k" in entry:
            entry["threshold"] *= min(entry["raw_k"]) / max(min(entry["k"]), 1e-9)
            entry["k"] = entry.pop("raw_k")

    def rename(name: str) -> str | None:
        if name.endswith(".own_loss") or (name.startswith("router.") and not is_plus):
            return None
        return next((new + name.removeprefix(old) for old, new in prefixes.items() if name.startswith(old)), name)

    _rename_weights(trainee, rename)


def _router(trainee: dict[str, Any]) -> None:
    """One that did not vote kept no labels."""
    model, trainee["structure"] = trainee["model"], None
    model.setdefault("router.labels", torch.full_like(model["router.owners"], -1))
    model.setdefault("router.weights", torch.zeros(0, len(model["router.gaussians.products"]) + 1))


def _under(model: dict[str, Any], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in model.items() if name.startswith(prefix)}


def _feature_space(trainee: dict[str, Any]) -> tuple[str, dict[str, Tensor]]:
    space = _under(trainee["model"], "space.")
    _rename_weights(trainee, lambda name: None if name.startswith("space.") else name)
    if "patches.projection" in space:
        return "patches", _under(space, "patches.")
    projection = space["scale"].reciprocal().diag()
    return "random-patches", {
        "patches.filters": space["patches.filters"],
        "centre": space["centre"],
        "projection": projection,
    }


def _unprojected_features(trainee: dict[str, Any]) -> dict[str, Tensor]:
    """Its router read the patches before their projection, which therefore stays in the model."""
    space = _under(trainee["model"], "space.")
    _rename_weights(
        trainee, lambda name: None if name.startswith("space.patches.") else name.replace("space.", "whitening.")
    )
    return space | {"centre": torch.zeros_like(space["centre"]), "projection": torch.eye(len(space["centre"]))}


def _move_features(content: dict[str, Any], record: Record, encoder: str, weights: dict[str, Tensor]) -> None:
    shape = tuple(content["context"]["input_shape"])
    preprocessing = replace(Preprocessing.from_dict(content["preprocessing"]), shape=shape).with_patches(
        encoder, weights
    )
    content["preprocessing"], width = preprocessing.to_dict(), weights["projection"].shape[1]
    content["context"] |= {"input_shape": (width,), "normalization": None, "encoder": encoder}
    record.scenario.encoder = record.scenario.config["encoder"] = encoder
    record.train |= {"backbone": "mlp", "augment": "none", "normalize": False}
    record.strategy.privileges = [one for one in record.strategy.privileges if one != "own_features"]

    def encode(images: Tensor) -> Tensor:
        return torch.from_numpy(preprocessing.arrays(images.reshape(-1, *shape).numpy(), "the checkpoint"))

    for part in (part for state in content["trainee"]["plugins"] for part in (state or {}).values()):
        if isinstance(part, dict) and part.get(KIND) == "buffer" and part["state"].get("x", torch.zeros(0)).ndim == 4:
            images = part["state"]["x"]
            part["state"]["x"] = encode(images if images.dtype == torch.uint8 else (255 * images).round().byte())
    if content["past"] and content["past"]["summaries"]["classes"]:
        _encode_summaries(content["past"], encode)


def _encode_summaries(past: dict[str, Any], encode: Callable[[Tensor], Tensor]) -> None:
    """A class has a mean image and some directions from it."""
    summaries, rows = past["summaries"], []
    for part in summaries["values"].split([1 + directions for _, _, directions in summaries["classes"]]):
        ends = [encode((part[:1] + sign * part[1:]).round().clamp(0, 255).byte()) for sign in (1, -1)]
        mean = torch.cat(ends).mean(0, keepdim=True) if len(part) > 1 else encode(part.round().clamp(0, 255).byte())
        rows += [mean, (ends[0] - ends[1]) / 2]
    summaries["values"] = torch.cat(rows)


def _drop_pixel_errors(content: dict[str, Any], record: Record) -> None:
    """Reconstructions were drawn as images, and compared with pixels that the model no longer gets."""
    fits = content["trainee"]["scorers"].get("evt-plus", {}).get("fits", [])
    if "reconstruction" in record.open_set or any(len(tails) > 1 for _, _, tails in fits):
        warnings.warn(
            "This run scored unknowns partly by errors in pixels, which its model no longer reads. It gives the same "
            "labels, and rejects fewer samples. Set its threshold again with `cl-bench evaluate "
            "--false-reject-rate 0.05 --keep`.",
            stacklevel=1,
        )
    if any(len(tails) > 1 for _, _, tails in fits):
        fits[:] = [(label, mean, tails[:1]) for label, mean, tails in fits]
        record.open_set["evt-plus"].config["reconstruction"] = False
    if record.open_set.pop("reconstruction", None):
        _rename_scorer(content, "reconstruction", None)
        record.scorers = list(record.open_set)
