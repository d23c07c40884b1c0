"""Running the frozen network of `scenario.encoder`."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import UsageError, one_line
from ..common.hashing import digest
from ..interface import specs
from ..interface.learner import Normalization
from ..lazy import torch
from ..planning.provenance import DISTRIBUTION
from ..planning.registry import Entry, active_registry
from .arrays import Array

_WEIGHT_FILES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")
_DEVICE: ContextVar[Callable[[], Any]] = ContextVar("device", default=lambda: "cpu")


def is_file(name: str) -> bool:
    return name.lower().endswith(_WEIGHT_FILES)


@contextmanager
def encoding_on(device: Callable[[], Any]) -> Iterator[None]:
    """`device` is called only if there is something to encode, as choosing one imports torch."""
    token = _DEVICE.set(device)
    try:
        yield
    finally:
        _DEVICE.reset(token)


def encoding_device() -> Any:
    return _DEVICE.get()()


def hash_weights(model: Any, code: str | None) -> str:
    values = model.state_dict().values()
    weights = (value.contiguous().view(-1).view(torch.uint8).numpy().tobytes() for value in values)
    return digest(weights) if code is None else digest([code.encode(), *weights])


def code_of(entry: Entry[specs.Encoder]) -> str | None:
    """What tells a third party's encoder from its other versions."""
    if entry.plugin.distribution == DISTRIBUTION:
        return None
    return f"{entry.plugin.provider(entry.spec)['code']} {entry.spec.version}"


def describe_settings(name: str, model: Any) -> str:
    """A hash of all besides the weights that shapes an encoder's features: its name, its layers and its config."""
    layers = re.sub(" at 0x[0-9a-f]+", "", repr(model))
    return digest([repr((name, layers, getattr(model, "settings", None))).encode()])


def modified_times(files: Iterable[Path]) -> tuple[int, ...]:
    """A loaded encoder is used again only while these stay the same."""
    return tuple(file.stat().st_mtime_ns for file in files if file.is_file())


class Encoder:
    def __init__(self, name: str, build: Callable[[str], Any], code: str | None, side: int | None) -> None:
        self._name = name
        self._model = model = build(name).eval().requires_grad_(False)
        # Hashed before its size is set: an interpolated position embedding differs between processors.
        self.hash = hash_weights(model, code)
        self.settings = describe_settings(name, model)
        self.native_side: int = getattr(model, "side", 224)
        self.side = side or self.native_side
        self.normalization: Normalization = (
            tuple(getattr(model, "mean", (0.0,))),
            tuple(getattr(model, "std", (1.0,))),
        )
        self.interpolation: str = getattr(model, "interpolation", "bilinear")
        self.doubt: str | None = getattr(model, "doubt", None)
        with self._fitting():
            getattr(model, "set_input_size", lambda *_: None)(self.side, self.side)

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise
        except (AssertionError, RuntimeError, ZeroDivisionError) as error:
            raise UsageError(
                f"{self._name} cannot take images of {self.side} x {self.side} ({one_line(error)}). "
                f"Set scenario.image_size={self.native_side}."
            ) from error

    def encode(self, images: Array, normalization: Normalization | None) -> Array:
        """From uint8 (n, 3, side, side) to float32 (n, features). A run of format 1 has stored no `normalization`."""
        with torch.no_grad(), self._fitting():
            features = self.features(torch.from_numpy(images).to(encoding_device()), normalization)
        return np.asarray(features.float().cpu())

    def features(self, pixels: Any, normalization: Normalization | None) -> Any:
        """From a tensor of values in 0..255."""
        mean, std = (
            torch.tensor(part, device=pixels.device).view(-1, 1, 1)
            for part in normalization or self._model.format_1_normalization
        )
        if next(self._model.parameters(), pixels).device != pixels.device:
            self._model.to(pixels.device)
        return self._model(((pixels / 255 - mean) / std).contiguous(memory_format=torch.channels_last))


@functools.lru_cache(maxsize=1)
def _cached(name: str, build: Callable[[str], Any], code: str | None, side: int | None, stamps: object) -> Encoder:
    return Encoder(name, build, code, side)


def load_encoder(name: str, side: int | None) -> Encoder:
    entry = active_registry().network(specs.Encoder, name, lambda spec: spec.medium == "image")
    code = code_of(entry)
    files = (Path(name), Path(name).with_name("config.json")) if is_file(name) else ()
    return _cached(name, entry.spec.build, code, side, modified_times(files))
