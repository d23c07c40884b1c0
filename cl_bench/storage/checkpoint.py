"""`checkpoint.pt`: a run as it stood after its last finished experience. It holds only tensors and plain values."""

import errno
import io
import pickle
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict

import numpy as np
import torch

from ..common.errors import RunError, UsageError, one_line
from ..common.files import atomic
from ..data.streams import Stream
from ..plugin.learner import Normalization

FORMAT = 4
VALIDATION = "validation.npz"
_NO_MEMORY = "(?i)allocate memory|not enough memory|out of memory|bad_alloc"
_KEYS = {"format", "config_hash", "seed", "context", "preprocessing", "trainee", "history", "calibration"}


class SavedContext(TypedDict):
    """The fields of a `Context` that follow from the stream. An older checkpoint lacks some."""

    input_shape: tuple[int, ...]
    num_labels: int | None
    task_labels: NotRequired[bool]
    normalization: NotRequired[Normalization | None]
    online: NotRequired[bool]
    drifts: NotRequired[bool]
    feature_groups: NotRequired[Sequence[tuple[str, int]]]
    encoder: NotRequired[str | None]
    first_samples: NotRequired[int | None]
    refits: NotRequired[bool]


class BeforeLearn(TypedDict):
    """What `forget` needs, besides the rows, to give back the model from before the latest `learn`."""

    contents: list[str]
    """The `content` of each file that was learned."""
    calibration: dict[str, Any]
    """Without its Gaussians, whose difference from the present ones would tell of the rows."""
    preprocessing: dict[str, Any]
    input_shape: tuple[int, ...]
    numbers: dict[str, Any]
    """The single numbers in the state of the model and the scorers, such as a penalty that was searched for."""


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    config_hash: str
    seed: int
    context: SavedContext
    preprocessing: dict[str, Any]
    """As `Preprocessing.to_dict` gives it."""
    trainee: dict[str, Any]
    """The model, the optimizer, the plugins and the scorers, as `StrategyRunner.state_dict` gives them."""
    protocol: dict[str, Any]
    history: str
    """What the run has found so far, as JSON."""
    refitted: bool
    """True if the model has also learned the samples that were held out."""
    calibration: dict[str, Any]
    """As `Calibration.to_dict` gives it."""
    before_learn: BeforeLearn | None

    @classmethod
    def from_stored(cls, content: Mapping[str, Any]) -> Self:
        return cls(**{field.name: content[field.name] for field in fields(cls)})

    def stored(self) -> dict[str, Any]:
        return dict(vars(self))


def save(path: Path, content: dict[str, Any]) -> None:
    """Replace the checkpoint, but only by one that can be read back."""
    with atomic(path) as file:
        try:
            torch.save({"format": FORMAT, **content}, file)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise _unfit(one_line(error)) from error
        file.flush()
        unsafe = torch.serialization.get_unsafe_globals_in_checkpoint(file.name)
        if unsafe:
            raise _unfit(", ".join(sorted(unsafe)))


def to_bytes(content: dict[str, Any]) -> bytes:
    """For a run that has no folder."""
    torch.save({"format": FORMAT, **content}, file := io.BytesIO())
    return file.getvalue()


def from_bytes(stored: bytes) -> dict[str, Any]:
    return dict(torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True))


def _unfit(cause: str) -> RunError:
    return RunError(
        f"A plugin's state_dict holds something that a checkpoint cannot ({cause}). "
        "Return only tensors, Python numbers and strings, in lists and dicts."
    )


def load(path: Path, remedy: str) -> dict[str, Any]:
    """Its tensors are on the CPU, so that no fault of another device is taken for one of the file."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch does not verify the checksums that it writes
            if archive.testzip() is not None:
                raise ValueError("a checksum does not match")
        content = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError as error:
        raise UsageError(f"The checkpoint {path} is missing. {remedy}") from error
    except Exception as error:  # a damaged archive can make its readers raise nearly anything
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or re.search(_NO_MEMORY, str(error)):
            raise UsageError(
                f"There is not enough memory to load {path}. The file is not at fault: keep it, and free some memory."
            ) from error
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # which a bad offset gives
            raise UsageError(f"Cannot read the checkpoint {path}: {error.strerror}. Try again.") from error
        cause = "it holds Python objects" if isinstance(error, pickle.UnpicklingError) else one_line(error)
        raise UsageError(f"The checkpoint {path} is damaged ({cause}). {remedy}") from error
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UsageError(f"The checkpoint {path} has format {version}, from a later cl-bench. Upgrade to read it.")
    if version is None or not set(content) >= _KEYS:
        raise UsageError(f"The checkpoint {path} is damaged (it is not one of cl-bench's). {remedy}")
    return dict(content)


def save_validation(folder: Path, stream: Stream) -> None:
    """With the held-out samples, `learn` can set thresholds without the old data."""
    parts = enumerate(experience.validation for experience in stream.experiences)
    arrays: dict[str, Any] = {f"{axis}{i}": getattr(part, axis) for i, part in parts for axis in "xy"}
    with atomic(folder / VALIDATION) as file:
        np.savez(file, **arrays)
