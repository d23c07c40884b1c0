"""The arrays that a run leaves beside its record, as `.npz` files."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import RunError, UsageError
from ..common.files import atomic
from ..plugin.learner import Artifact
from .record import ArtifactInfo


def save_arrays(folder: Path, number: int, name: str, kind: str, title: str, arrays: Mapping[str, Any]) -> ArtifactInfo:
    file = f"artifacts/{number:02}-{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')[:60]}.npz"
    with atomic(folder / file) as stream:
        np.savez_compressed(stream, **arrays)
    return ArtifactInfo(name=name, kind=kind, file=file, title=title)


def save_artifact(folder: Path, number: int, artifact: Artifact) -> ArtifactInfo:
    values = np.asarray(artifact.values, dtype=np.float32)
    if values.ndim == 4:
        kind, stored = "images", np.round(np.nan_to_num(values).clip(0, 1) * 255).astype(np.uint8)
    elif artifact.scatter and values.shape[1:] == (2,) and len(artifact.captions) in (0, len(values)):
        kind, stored = "points", values
    elif values.ndim in (1, 2) and not artifact.scatter:
        kind, stored = "lines", np.atleast_2d(values)
    else:
        raise RunError(
            f"The artifact {artifact.name} has the shape {values.shape}. "
            "Give (n, channels, height, width) for images, (series, points) for lines, or (n, 2) and n captions "
            "for a scatter."
        )
    arrays = {"values": stored, "captions": np.array(artifact.captions, dtype=str)}
    arrays |= {"axes": np.array(artifact.axes, dtype=str), "log_scale": np.array(artifact.log_scale)}
    return save_arrays(folder, number, artifact.name, kind, artifact.title, arrays)


def read_artifact(folder: Path, info: ArtifactInfo) -> dict[str, Any]:
    path = folder / info.file
    if not path.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"The artifact {info.file} lies outside its run folder.")
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"The artifact {info.file} is missing or damaged ({type(error).__name__}).") from error
