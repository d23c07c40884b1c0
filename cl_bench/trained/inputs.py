"""Whatever `predict` is given, as batches of a model's inputs with a name for each."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..common.errors import UsageError
from ..data.arrays import Array
from ..data.conversion import convert
from ..data.found import Found
from ..data.preprocessing import NOUN, Faults, Preprocessing
from ..data.readers import folders
from ..data.readers.npz import Part, read_inputs
from ..data.readers.uploads import Upload

FILES_AT_ONCE = 512
ROWS_AT_ONCE = 65_536
_ARRAYS = (".npy", ".npz")


@dataclass(frozen=True)
class Batch:
    names: list[str]
    x: Array
    faults: Faults


def converted(
    made: Preprocessing, inputs: Any, origin: str, names: list[str] | None = None, *, cache: bool = False
) -> Iterator[Batch]:
    """`inputs` is a list of files, an array or a table."""
    names = names or ([str(file) for file in inputs] if isinstance(inputs, list) else None)
    step = FILES_AT_ONCE if made.medium in ("image", "audio") and not isinstance(inputs, np.ndarray) else ROWS_AT_ONCE
    step = len(inputs) if isinstance(inputs, np.ndarray) else step  # a fault names its sample by its index
    for start in range(0, len(inputs), step or 1):
        part, faults = inputs[start : start + step], Faults()
        x = convert(made, part, origin or "the array", cache=cache and made.medium == "text", faults=faults)
        yield Batch(
            names[start : start + step] if names else [f"{origin}[{start + i}]" for i in range(len(part))], x, faults
        )


def batches_of(made: Preprocessing, source: Found, part: Part, *, cache: bool = False) -> Iterator[Batch]:
    """One split of a `--data` argument. With `cache`, the features of texts are kept for a later command."""
    if source.files:
        made.check(source.medium, source.origin)
    if source.named:
        yield Batch([""] * len(part.index), made.arrays(part.inputs, source.origin), Faults())
    else:
        yield from converted(made, part.inputs, source.origin, cache=cache)


def read(made: Preprocessing, inputs: Any) -> Iterator[Batch]:
    if isinstance(inputs, np.ndarray | torch.Tensor):
        yield from _array(made, np.asarray(inputs), "")
        return
    single = isinstance(inputs, str | bytes | bytearray | memoryview | os.PathLike | Image.Image | Mapping | io.IOBase)
    given = [inputs] if single or hasattr(inputs, "read") or _is_frame(inputs) else list(inputs)
    if given and all(isinstance(item, int | float | np.number) for item in given):
        given = [given]
    items = [item for i, one in enumerate(given) for item in _items(made, one, i)]
    for kind, group in groupby(items, lambda item: item[0]):
        while part := list(islice(group, FILES_AT_ONCE)):
            names, values = [item[1] for item in part], [item[2] for item in part]
            if kind == "file":
                yield from converted(made, values, "", names)
            elif kind == "row":
                yield from converted(made, _table(values), "the rows", names)
            else:
                for name, value in zip(names, values, strict=True):
                    yield from _whole(made, kind, name, value)


def _is_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _table(rows: Any) -> Any:
    import pandas as pd

    from ..data.readers.tables import Table

    return Table(Path("the input"), pd.DataFrame(rows).rename(columns=str).reset_index(drop=True))


def _items(made: Preprocessing, item: Any, place: int) -> Iterator[tuple[str, str, Any]]:
    """The kind, the name and the value of each thing that `item` stands for."""
    name = f"[{place}]"
    if isinstance(item, str) and made.medium == "text" and not _names_a_file(item):
        yield (
            "row",
            item,
            dict.fromkeys((column["name"] for column in made.columns), "") | {made.columns[0]["name"]: item},
        )
    elif isinstance(item, str | os.PathLike):
        yield from _paths(made, Path(item).expanduser())
    elif isinstance(item, Mapping):
        yield "row", name, item
    elif _is_frame(item):
        yield "frame", "", item
    elif isinstance(item, bytes | bytearray | memoryview | Image.Image) or hasattr(item, "read"):
        if made.medium not in ("image", "audio"):
            raise UsageError(f"This run is on {NOUN[made.medium]}, so it takes no image, sound or bytes.")
        own = getattr(item, "filename", None) or getattr(item, "name", None)
        name = own if isinstance(own, str) and own else name
        content = item.read() if hasattr(item, "read") else item
        if isinstance(content, str):
            raise UsageError(f"The file {name} is open as text. Open it with the mode rb.")
        yield "file", name, content if isinstance(content, Image.Image) else Upload(name, bytes(content))
    else:
        yield "sample", name, item


def _names_a_file(text: str) -> bool:
    return os.path.isfile(text) or (" " not in text and text.lower().endswith((*folders.TABLES, *_ARRAYS)))  # noqa: PTH113


def _paths(made: Preprocessing, path: Path) -> Iterator[tuple[str, str, Any]]:
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    pictured = made.medium in ("image", "audio")
    found = [path] if not path.is_dir() else folders.samples_in(path) if pictured else folders.tables_in(path)
    if not found:
        raise UsageError(f"{path} holds no {'image or sound' if pictured else 'table'}.")
    for file in found:
        suffix = file.suffix.lower()
        if suffix in (*_ARRAYS, *folders.TABLES):
            yield "array" if suffix in _ARRAYS else "table", str(file), file
        else:  # a file with another ending is tried as what this run takes
            made.check(folders.MEDIA.get(suffix, made.medium if pictured else "image"), file)
            yield "file", str(file), file


def _whole(made: Preprocessing, kind: str, name: str, value: Any) -> Iterator[Batch]:
    if kind == "array":
        yield from _array(made, read_inputs(value), name)
    elif kind == "frame":
        yield from converted(made, _table(value), name)
    elif kind == "table":
        from ..data.labelled_tables import read_for

        yield from converted(made, read_for(value, made), name)
    else:
        try:
            yield from converted(made, np.array(value)[None], name, [name])
        except (UsageError, ValueError) as error:
            faults = Faults()
            faults[0] = f"{name}: {error}"
            yield Batch([name], np.zeros((1, 0)), faults)


def _array(made: Preprocessing, x: Array, file: str) -> Iterator[Batch]:
    pictured = made.medium in ("image", "audio")
    if not pictured and x.shape == tuple(made.shape):
        x = x[None]
    if pictured and x.ndim == 3 and x.shape[2] <= 4:
        raise UsageError(
            f"{file or 'The array'} has the shape {x.shape}, as one colour image has. Give it a first axis: x[None]."
        )
    if x.ndim < 2 or not len(x):
        raise UsageError(f"{file or 'The array'} has the shape {x.shape}. It needs a row for each sample.")
    yield from converted(made, x, file)
