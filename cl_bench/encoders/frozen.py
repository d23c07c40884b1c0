"""Running the frozen network of `scenario.encoder`."""

import copy
import functools
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from ..common.arithmetic import full_precision
from ..common.errors import UsageError, one_line
from ..common.hashing import digest
from ..common.process import using_threads
from ..io.media import Array
from ..lazy import torch
from ..plugin import specs
from ..plugin.learner import Normalization
from ..plugin.provenance import DISTRIBUTION
from ..plugin.registry import active_registry
from .cache import cached_features, encode_all
from .language import is_english
from .precision import has_bfloat16

AUTO = "auto"
"""In place of an encoder's name: the default for text and for photographs, and none for anything else."""
_WEIGHT_FILES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt")
_CACHED_PIXELS = 4 * 224 * 224  # the activations of so many stay in a processor's cache


class _Encoding(NamedTuple):
    device: Callable[[], Any] = lambda: "cpu"
    rounded: bool = False
    threads: int | None = None


_USUAL = _Encoding()
_ENCODING: ContextVar[_Encoding] = ContextVar("encoding", default=_USUAL)


def is_file(name: str) -> bool:
    return name.lower().endswith(_WEIGHT_FILES)


def _parts(name: str) -> tuple[str, str]:
    """An encoder's kind with its colon, which may be missing, and what follows it."""
    kind, argument = re.fullmatch(r"([a-z][a-z0-9_-]+:)?(.*)", name, re.DOTALL).groups("")  # type: ignore[union-attr]
    return kind, argument


def with_whole_path(name: str) -> str:
    """The name of an image encoder, by which its weights file is found from any folder."""
    kind, argument = _parts(name)
    file = Path(argument).expanduser()
    return f"{kind}{file.absolute()}" if is_file(name) and (not kind or file.exists()) else name


@contextmanager
def encoding_on(device: Callable[[], Any], precision: str | None = None, threads: int | None = None) -> Iterator[None]:
    """`device` is called only if there is something to encode, as choosing one imports torch."""
    token = _ENCODING.set(_Encoding(device, precision == "bfloat16", threads))
    try:
        yield
    finally:
        _ENCODING.reset(token)


def encoding_device() -> Any:
    return _ENCODING.get().device()


class FrozenEncoder:
    """A network that a plugin has built, with the hashes that tell it from any other."""

    def __init__(self, name: str, build: Callable[[str], Any], code: str | None) -> None:
        self.name = name
        self._model = model = build(name).eval().requires_grad_(False)
        values = model.state_dict().values()
        weights = (value.contiguous().view(-1).view(torch.uint8).numpy().tobytes() for value in values)
        self.hash = digest(weights) if code is None else digest([code.encode(), *weights])
        self.counts: int = getattr(model, "counts", 0)

    @cached_property
    def settings(self) -> str:
        """A hash of all besides the weights that shapes its features: its name, its layers and its config."""
        layers = re.sub(" at 0x[0-9a-f]+", "", repr(self._model))
        return digest([repr((self.name, layers, getattr(self._model, "settings", None))).encode()])

    @property
    def cache_key(self) -> str:
        """A GPU adds in another order, so its features are kept apart from the CPU's."""
        kind = torch.device(encoding_device()).type
        return self.settings + " bfloat16" * _ENCODING.get().rounded + f" {kind}" * (kind != "cpu")

    @cached_property
    def _rounded_model(self) -> Any:
        return copy.deepcopy(self._model).to(torch.bfloat16)

    @contextmanager
    def _working(self) -> Iterator[Any]:
        """The network, on the device and the threads that `encoding_on` has set, and in its precision if possible."""
        device, wanted = torch.device(encoding_device()), _ENCODING.get()
        rounded = wanted.rounded and has_bfloat16(device)
        threads = using_threads(wanted.threads) if wanted.threads else nullcontext()
        precision = torch.autocast(device.type, torch.bfloat16, enabled=rounded)
        with threads, full_precision(device), torch.no_grad(), precision:
            yield _moved(self._rounded_model if rounded else self._model, device)


def _moved(model: Any, device: Any) -> Any:
    weight = next(model.parameters(), None)
    return model if weight is not None and weight.device == device else model.to(device)


class ImageEncoder(FrozenEncoder):
    def __init__(self, name: str, build: Callable[[str], Any], code: str | None, side: int | None) -> None:
        # Hashed before its size is set: an interpolated position embedding differs between processors.
        super().__init__(name, build, code)
        model = self._model
        self.native_side: int = getattr(model, "side", 224)
        self.side = side or self.native_side
        self.normalization: Normalization = tuple(getattr(model, "mean", (0.0,))), tuple(getattr(model, "std", (1.0,)))
        self.interpolation: str = getattr(model, "interpolation", "bilinear")
        self.crop: tuple[float, bool] = getattr(model, "crop", 1.0), getattr(model, "squash", False)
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
                f"{self.name} cannot take images of {self.side} x {self.side} ({one_line(error)}). "
                f"Set scenario.image_size={self.native_side}."
            ) from error

    def encode(self, images: Array, normalization: Normalization | None) -> Array:
        """From uint8 (n, 3, side, side) to float32 (n, features)."""
        pixels = torch.from_numpy(images).to(encoding_device())
        parts = pixels.split(max(1, _CACHED_PIXELS // self.side**2)) if pixels.is_cpu else [pixels]
        with self._working() as model, self._fitting():
            features = torch.cat([model(self._normalized(part, normalization)) for part in parts])
        return np.asarray(features.float().cpu())

    def features(self, pixels: Any, normalization: Normalization | None) -> Any:
        """From a tensor of values in 0..255."""
        return _moved(self._model, pixels.device)(self._normalized(pixels, normalization))

    def _normalized(self, pixels: Any, normalization: Normalization | None) -> Any:
        mean, std = (
            torch.tensor(part, device=pixels.device).view(-1, 1, 1) for part in normalization or self.normalization
        )
        return ((pixels / 255 - mean) / std).contiguous(memory_format=torch.channels_last)


class TextEncoder(FrozenEncoder):
    def __init__(self, name: str, build: Callable[[str], Any], code: str | None) -> None:
        super().__init__(name, build, code)
        self._turn = threading.Lock()  # a tokenizer fails when two threads use it at once

    def encode_all(self, texts: Sequence[str], *, cache: bool, whole: bool = True) -> Array:
        """Without `whole`, a model that can only read so much at once gets the start of each text."""
        order = np.argsort([len(text) for text in texts], kind="stable")  # texts of one length need no padding

        def encode(indices: Sequence[int]) -> Array:
            with self._turn, self._working() as model:
                read = model if whole else getattr(model, "first_window", model)
                return np.asarray(read([texts[order[i]] for i in indices]).float().cpu())

        contents = (texts[i].encode(errors="surrogatepass") for i in order)
        if cache:
            features = cached_features(f"text {self.hash} {self.cache_key} {whole}", contents, encode)
        else:
            features = encode_all(len(order), encode)
        return features[order.argsort()]

    def token_reader(self, *, whole: bool) -> Any:
        """For an export: its tokenizer, and its work from there on. None if the two cannot be taken apart."""
        return self._model.cpu().token_reader(whole=whole) if hasattr(self._model, "token_reader") else None


@functools.lru_cache(maxsize=2)
def _built(kind: Any, arguments: tuple[Any, ...], modified_times: object) -> Any:
    return kind(*arguments)


def _load(kind: Any, medium: str, name: str, files: Iterable[Path], *rest: Any) -> Any:
    """An encoder that has been built is used again for as long as its `files` stay the same."""
    entry = active_registry().network(specs.Encoder, name, lambda spec: spec.medium == medium)
    code = None
    if entry.plugin.distribution != DISTRIBUTION:  # what tells a third party's encoder from its other versions
        code = f"{entry.plugin.provider(entry.spec)['code']} {entry.spec.version}"
    times = tuple(file.stat().st_mtime_ns for file in files if file.is_file())
    return _built(kind, (name, entry.spec.build, code, *rest), times)


def default_encoder(medium: str) -> specs.Encoder | None:
    """The encoder that has a default name for `medium`."""
    found = (entry.spec for entry in active_registry().entries(specs.Encoder))
    return next((spec for spec in found if spec.default and spec.medium == medium), None)


def load_image_encoder(name: str, side: int | None) -> ImageEncoder:
    file = Path(_parts(name)[1])
    files = (file, file.with_name("config.json")) if is_file(name) else ()
    return cast(ImageEncoder, _load(ImageEncoder, "image", name, files, side))


def load_text_encoder(name: str | None, texts: Sequence[str] = ()) -> TextEncoder:
    """Without a name, it is the default one for the language of `texts`."""
    if name in (None, AUTO):
        usual = default_encoder("text")
        english = usual.default_for_english if usual and is_english(texts) else None
        name = english or (usual.default if usual else None)
    if name is None:
        raise UsageError("No encoder of text is installed. Name one with scenario.encoder.")
    kind, argument = _parts(name)
    is_own = not kind and any(entry.spec.name == name for entry in active_registry().entries(specs.Encoder))
    if not is_own and (folder := Path(argument).expanduser()).is_dir():
        return cast(TextEncoder, _load(TextEncoder, "text", f"{kind}{folder.absolute()}", sorted(folder.rglob("*"))))
    return cast(TextEncoder, _load(TextEncoder, "text", name, ()))
