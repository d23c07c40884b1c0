"""A frozen, pretrained timm model that turns images into feature vectors."""

import functools
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..common.errors import UsageError, one_line
from ..common.hashing import digest
from .arrays import Array

_WEIGHT_FILES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")


def is_file(name: str) -> bool:
    return name.lower().endswith(_WEIGHT_FILES)


class Encoder:
    def __init__(self, name: str) -> None:
        try:
            import timm
        except ImportError as error:
            raise UsageError(
                'scenario.encoder needs timm. In the checkout, run: pip install ".[pretrained]"'
            ) from error
        with torch.random.fork_rng([]):
            self._model = (_from_file(Path(name), timm) if is_file(name) else _from_hub(name, timm)).eval()
        settings = self._model.pretrained_cfg
        self.side: int = settings["input_size"][-1]
        self._mean, self._std = (torch.tensor(settings[key]).view(-1, 1, 1) for key in ("mean", "std"))
        self.hash = digest(value.numpy().tobytes() for value in self._model.state_dict().values())
        self._name = name

    @torch.no_grad()
    def encode(self, parts: Iterable[Array]) -> Array:
        """From batches of uint8 (n, 3, height, width) to float32 (all n, features)."""
        features = [np.zeros((0, getattr(self._model, "head_hidden_size", self._model.num_features)), np.float32)]
        for part in parts:
            x = (torch.from_numpy(part) / 255 - self._mean) / self._std
            try:
                features.append(self._model(x.contiguous(memory_format=torch.channels_last)).numpy())
            except (AssertionError, RuntimeError) as error:
                raise UsageError(
                    f"{self._name} cannot take images of {part.shape[2]} x {part.shape[3]} ({one_line(error)}). "
                    f"Set scenario.image_size={self.side}."
                ) from error
        return np.concatenate(features)


@functools.lru_cache(maxsize=1)
def _cached(name: str, modified: int) -> Encoder:
    return Encoder(name)


def load_encoder(name: str) -> Encoder:
    if is_file(name) and not Path(name).is_file():
        raise UsageError(f"The weights file {name} does not exist. Put it there, or correct scenario.encoder.")
    return _cached(name, Path(name).stat().st_mtime_ns if is_file(name) else 0)


def _from_hub(name: str, timm: Any) -> Any:
    if not timm.is_model(name):
        from ..common.wording import suggest

        raise UsageError(f"timm has no model {name!r}.{suggest(name, timm.list_pretrained())} Or give a weights file.")
    try:
        return timm.create_model(name, pretrained=True, num_classes=0)
    except (OSError, RuntimeError, ValueError) as error:
        raise UsageError(
            f"Cannot get the weights of {name} ({one_line(error)}).\n"
            f"Download them elsewhere, and set scenario.encoder to the file, named {name}.safetensors."
        ) from error


def _architecture(path: Path, timm: Any) -> str:
    """From the file's name, or from the `config.json` that a model hub puts beside it."""
    name = path.stem
    if not timm.is_model(name):
        try:
            config = json.loads(path.with_name("config.json").read_bytes())
            name = ".".join(filter(None, [config["architecture"], config.get("pretrained_cfg", {}).get("tag")]))
        except (OSError, ValueError, KeyError, TypeError):
            name = ""
    if not name or not timm.is_model(name):
        raise UsageError(f"Name {path} after its timm model, as in resnet18{path.suffix}, so that it can be built.")
    return name


def _from_file(path: Path, timm: Any) -> Any:
    from safetensors.torch import load_file

    name = _architecture(path, timm)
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
