"""Running the frozen network that turns a text into features."""

import functools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import UsageError
from ..interface import specs
from ..lazy import torch
from ..planning.registry import active_registry
from .arrays import Array
from .encoders import code_of, describe_settings, encoding_device, hash_weights, modified_times
from .features import cached_features, encode_all
from .preprocessing import Preprocessing


class TextEncoder:
    def __init__(self, name: str, build: Callable[[str], Any], code: str | None, stamps: object) -> None:
        self.name = name
        self._turn = threading.Lock()  # a tokenizer fails when two threads use it at once
        self._model = build(name).eval().requires_grad_(False)
        self.hash = hash_weights(self._model, code)
        self.settings = describe_settings(name, self._model)

    def encode(self, texts: list[str]) -> Array:
        with self._turn, torch.no_grad():
            return np.asarray(self._model.to(encoding_device())(texts).float().cpu())


_cached = functools.lru_cache(maxsize=1)(TextEncoder)


def load_text_encoder(name: str | None) -> TextEncoder:
    """Without a name, it is the default one."""
    registry = active_registry()
    name = name or next((e.spec.default for e in registry.entries(specs.Encoder) if e.spec.default), None)
    if name is None:
        raise UsageError("No encoder of text is installed. Name one with scenario.encoder.")
    name = str(folder.absolute()) if (folder := Path(name).expanduser()).is_dir() else name
    entry = registry.network(specs.Encoder, name, lambda spec: spec.medium == "text")
    return _cached(name, entry.spec.build, code_of(entry), modified_times(sorted(folder.rglob("*"))))


def encode_texts(texts: Sequence[str], made: Preprocessing, *, cache: bool) -> Array:
    order = np.argsort([len(text) for text in texts], kind="stable")  # texts of one length need no padding

    encoder = load_text_encoder(made.encoder)
    made.check_weights(encoder.hash)

    def encode(indices: Sequence[int]) -> Array:
        return encoder.encode([texts[order[i]] for i in indices])

    contents = (texts[i].encode(errors="surrogatepass") for i in order)
    key = f"text {encoder.hash} {encoder.settings}"
    features = cached_features(key, contents, encode) if cache else encode_all(len(order), encode)
    return features[order.argsort()]
