"""timm's models, from the hub or from a file, with the preprocessing that their weights were trained with."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..common.errors import UsageError, one_line
from ..common.randomness import PrivateRandom
from ..common.wording import suggest
from .frozen import is_file

_SETTINGS = ("mean", "std", "input_size")


class Timm(nn.Module):
    """From normalised images to the features before the last layer."""

    def __init__(self, name: str) -> None:
        super().__init__()
        import timm

        name = name.removeprefix("timm:")
        self.doubt: str | None = None
        """Why its preprocessing is not known, if it is not."""
        with PrivateRandom(0):
            if is_file(name):
                self.model, settings = self._from_file(Path(name).expanduser(), timm)
            else:
                self.model = _from_hub(name, timm)
                settings = self.model.pretrained_cfg
        self.side: int = settings["input_size"][-1]
        self.mean, self.std, self.interpolation = settings["mean"], settings["std"], settings["interpolation"]
        self.crop, self.squash = (
            min(1.0, settings.get("crop_pct") or 1.0),
            settings.get("crop_mode", "center") != "center",
        )
        self.settings = f"timm {timm.__version__}"
        self.features: int = getattr(self.model, "head_hidden_size", self.model.num_features)

    def set_input_size(self, height: int, width: int) -> None:
        """A transformer's position embedding is interpolated."""
        if hasattr(self.model, "set_input_size"):
            self.model.set_input_size(img_size=(height, width))

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = self.model(x)
        return features

    def _from_file(self, path: Path, timm: Any) -> tuple[Any, dict[str, Any]]:
        if not path.is_file():
            raise UsageError(f"The weights file {path} does not exist. Put it there, or correct its name.")
        beside = _config_beside(path)
        name = path.stem
        if not timm.is_model(name):
            name = ".".join(filter(None, [beside.get("architecture"), beside.get("pretrained_cfg", {}).get("tag")]))
        if not timm.is_model(name):
            raise UsageError(f"Name {path} after its timm model, as in resnet18{path.suffix}, so that it can be built.")
        architecture, _, tag = name.partition(".")
        own = beside.get("pretrained_cfg", {}) if beside.get("architecture") == architecture else {}
        own = own if tag in ("", own.get("tag")) else {}
        if not own:
            _check_tag(name, timm)
        model = _load(path, name if timm.is_model_pretrained(name) else architecture, timm)
        settings = {**model.pretrained_cfg, **own}
        if not tag and not own:
            tags = {other: timm.get_pretrained_cfg(other) for other in _tags(architecture, timm)}
            if len({repr([getattr(config, key) for key in _SETTINGS]) for config in tags.values()}) > 1:
                self.doubt = (
                    f"The weights of {architecture} differ in the size and normalisation of their images. Add its tag "
                    f"to the name of {path}, as in {next(iter(tags))}{path.suffix}, or put its config.json beside it."
                )
            if len({config.interpolation for config in tags.values()}) > 1:
                settings["interpolation"] = "bilinear"
        return model, settings


def _config_beside(path: Path) -> dict[str, Any]:
    """The `config.json` that a model hub keeps beside the weights."""
    file = path.with_name("config.json")
    try:
        config = json.loads(file.read_bytes()) if file.exists() else {}
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {file} ({one_line(error)}). Mend it, or move it away.") from error
    return config if isinstance(config, dict) else {}


def _tags(architecture: str, timm: Any) -> list[str]:
    return list(timm.list_pretrained(f"{architecture}.*"))


def _check_tag(name: str, timm: Any) -> None:
    architecture, _, tag = name.partition(".")
    tags = _tags(architecture, timm)
    if tag and name not in tags:
        hint = suggest(name, tags) or f" It has {', '.join(tags) or 'no pretrained weights'}."
        raise UsageError(f"timm has no weights of {architecture} with the tag {tag!r}.{hint}")


def _cached(name: str, timm: Any) -> dict[str, Any]:
    """The weights file, if it has been downloaded. timm itself would ask the hub again on every load."""
    from huggingface_hub import try_to_load_from_cache

    config = timm.get_pretrained_cfg(name)
    if config is None or not config.hf_hub_id or config.hf_hub_filename:
        return {}
    file = try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    return {"file": file, "custom_load": False} if isinstance(file, str) else {}


def _from_hub(name: str, timm: Any) -> Any:
    if not timm.is_model(name):
        raise UsageError(f"timm has no model {name!r}.{suggest(name, timm.list_pretrained())} Or give a weights file.")
    _check_tag(name, timm)
    try:
        return timm.create_model(name, pretrained=True, num_classes=0, pretrained_cfg_overlay=_cached(name, timm))
    except Exception as error:  # each version of the hub's client has errors of its own
        raise UsageError(
            f"Cannot get the weights of {name} ({one_line(error)}).\n"
            f"Go online once; or download them elsewhere, and give the file {name}.safetensors in place of the name; "
            "or, for your own images, set scenario.encoder=none."
        ) from error


def _load(path: Path, name: str, timm: Any) -> Any:
    from safetensors.torch import load_file

    try:
        model = timm.create_model(name, pretrained=False, num_classes=0)
        safe = path.suffix.lower() == ".safetensors"
        state = load_file(path) if safe else torch.load(path, map_location="cpu", weights_only=True)
        missing = model.load_state_dict(state.get("state_dict", state), strict=False).missing_keys
    except Exception as error:  # a damaged file can make its readers raise nearly anything
        raise UsageError(
            f"{path} is no plain state dict of {name} ({type(error).__name__}). Save it as one."
        ) from error
    if missing:
        raise UsageError(f"{path} lacks {len(missing)} of the weights of {name}, such as {missing[0]}. Check its name.")
    return model
