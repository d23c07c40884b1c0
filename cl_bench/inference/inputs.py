"""Whatever `predict` is given, as batches of a model's inputs with a name for each."""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from ..common.errors import UsageError
from ..data.preprocessing import Preprocessing
from ..io import folders
from ..io.arrays import read_inputs
from ..io.dataset import RawDataset, RawSplit
from ..io.in_memory import is_frame
from ..io.media import MEDIA, NOUN, Array
from ..io.table import Table
from ..io.table_files import is_table, read_table, tables_in
from ..io.typed_tables import from_frame, from_rows
from ..io.uploads import Upload
from ..transforms.base import Transform
from ..transforms.sample_errors import SampleErrors

FILES_AT_ONCE = 512
ROWS_AT_ONCE = 65_536
_ARRAYS = (".npy", ".npz")
_GIVEN = Path("the input")
_BYTES = (bytes, bytearray, memoryview)


@dataclass(frozen=True)
class InputBatch:
    names: list[str]
    x: Array
    errors: SampleErrors


def converted(
    transform: Transform, inputs: Any, origin: str, names: list[str] | None = None, *, cache: bool = False
) -> Iterator[InputBatch]:
    """`inputs` is a list of files, an array or a table."""
    names = names or ([str(file) for file in inputs] if isinstance(inputs, list) else None)
    step = FILES_AT_ONCE if transform.takes_files else ROWS_AT_ONCE
    step = len(inputs) if isinstance(inputs, np.ndarray) else step  # an error names its sample by its index
    for start in range(0, len(inputs), step or 1):
        part, errors = inputs if len(inputs) <= step else inputs[start : start + step], SampleErrors()
        x = transform.convert(part, origin or "the array", cache=cache and transform.takes_strings, errors=errors)
        own = names[start : start + step] if names else [f"{origin}[{start + i}]" for i in range(len(part))]
        for remark in errors.remarks:
            warnings.warn(remark, stacklevel=1)
        yield InputBatch(own, x, errors)


def batches_of(
    transform: Transform, dataset: RawDataset, split: RawSplit, *, cache: bool = False
) -> Iterator[InputBatch]:
    """One split of a `--data` argument. With `cache`, the features of texts are kept for a later command."""
    transform.check_files(dataset)
    if dataset.prepared:
        x = transform.convert_prepared(split.inputs, dataset.origin)
        yield InputBatch([""] * len(split.index), x, SampleErrors())
    else:
        yield from converted(transform, split.inputs, dataset.origin, cache=cache)


class _Item(NamedTuple):
    """One thing that the caller has given. Neighbours of one `kind` are converted together."""

    kind: object
    name: str
    value: Any


def read_given(preprocessing: Preprocessing, inputs: Any) -> Iterator[InputBatch]:
    transform = preprocessing.transform
    if isinstance(inputs, np.ndarray | torch.Tensor):
        yield from _array(transform, np.asarray(inputs), "")
        return
    single = isinstance(inputs, (str, *_BYTES, os.PathLike, Image.Image, Mapping)) or hasattr(inputs, "read")
    given = [inputs] if single or is_frame(inputs) else list(inputs)
    if given and all(isinstance(item, int | float | np.number) for item in given):
        given = [given]
    items = [item for i, one in enumerate(given) for item in _items(transform, one, f"[{i}]")]
    start = 0
    for kind, group in groupby(items, lambda item: item.kind):
        while part := list(islice(group, FILES_AT_ONCE)):
            names, values = [item.name for item in part], [item.value for item in part]
            if kind == "file":
                yield from converted(transform, values, "", names)
            elif isinstance(kind, frozenset):  # rows with the same keys
                yield from _rows(transform, from_rows(values, _GIVEN, range(start, start + len(part))), names)
            else:
                for item in part:
                    yield from _whole(preprocessing, item)
            start += len(part)


def _items(transform: Transform, item: Any, name: str) -> Iterator[_Item]:
    settings = transform.settings
    if isinstance(item, str) and transform.takes_strings and not _names_a_file(item):
        row = {column["name"]: "" for column in settings.columns} | {settings.columns[0]["name"]: item}
        yield _Item(frozenset(row), item, row)
    elif isinstance(item, str | os.PathLike):
        yield from _paths(transform, Path(item).expanduser())
    elif isinstance(item, Mapping):
        yield _Item(frozenset(item), name, item)
    elif is_frame(item):
        yield _Item("frame", "", item)
    elif isinstance(item, (*_BYTES, Image.Image)) or hasattr(item, "read"):
        if not transform.takes_files:
            raise UsageError(f"This run is on {NOUN[settings.medium]}, so it takes no image, sound or bytes.")
        own = getattr(item, "filename", None) or getattr(item, "name", None)
        name = own if isinstance(own, str) and own else name
        content = item.read() if hasattr(item, "read") else item
        if isinstance(content, str):
            raise UsageError(f"The file {name} is open as text. Open it with the mode rb.")
        yield _Item("file", name, content if isinstance(content, Image.Image) else Upload(name, bytes(content)))
    else:
        yield _Item("sample", name, item)


def _names_a_file(text: str) -> bool:
    looks_like_one = " " not in text and (is_table(Path(text)) or text.lower().endswith(_ARRAYS))
    return looks_like_one or os.path.isfile(text)  # noqa: PTH113, as it takes any text for a path


def _paths(transform: Transform, path: Path) -> Iterator[_Item]:
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    found = [path] if not path.is_dir() else folders.samples_in(path) if transform.takes_files else tables_in(path)
    if not found:
        raise UsageError(f"{path} holds no {'image or sound' if transform.takes_files else 'table'}.")
    for file in found:
        suffix = file.suffix.lower()
        if suffix in _ARRAYS:
            yield _Item("array", str(file), file)
        elif is_table(file) or file.is_dir():
            yield _Item("table", str(file), file)
        elif suffix in MEDIA or transform.takes_files:  # a file with another ending is tried as what this run takes
            transform.check_medium(MEDIA.get(suffix, transform.settings.medium), file)
            yield _Item("file", str(file), file)
        else:
            raise UsageError(f"{file} is not named like a table or an array. Give it an ending such as .csv.")


def _rows(transform: Transform, table: Table, names: list[str]) -> Iterator[InputBatch]:
    """A row that lacks a column gets an error of its own, as it would if it came alone."""
    schema = transform.settings.schema
    try:
        if schema is not None and not transform.takes_files:
            schema.headings_in(table)
    except UsageError as error:
        yield _unreadable(names, str(error))
    else:
        yield from converted(transform, table, "the rows", names)


def _unreadable(names: list[str], reason: str) -> InputBatch:
    errors = SampleErrors()
    errors.update(dict.fromkeys(range(len(names)), reason))
    return InputBatch(names, np.zeros((len(names), 0)), errors)


def _whole(preprocessing: Preprocessing, item: _Item) -> Iterator[InputBatch]:
    (kind, name, value), transform = item, preprocessing.transform
    if kind == "array":
        yield from _array(transform, read_inputs(value), name)
    elif kind == "frame":
        yield from converted(transform, from_frame(value, _GIVEN), name) if len(value) else ()
    elif kind == "table":
        table = read_table(value, preprocessing.read_options(labelled=False))
        for note in table.notes:
            warnings.warn(note, stacklevel=1)
        yield from converted(transform, table, name)
    else:
        try:
            yield from converted(transform, np.array(value)[None], name, [name])
        except (UsageError, ValueError) as error:
            yield _unreadable([name], f"{name}: {error}")


def _array(transform: Transform, x: Array, file: str) -> Iterator[InputBatch]:
    if not transform.takes_files and x.shape == tuple(transform.settings.shape):
        x = x[None]
    if transform.takes_files and x.ndim == 3 and x.shape[2] <= 4:
        raise UsageError(
            f"{file or 'The array'} has the shape {x.shape}, as one colour image has. Give it a first axis: x[None]."
        )
    if x.ndim < 2 or not len(x):
        raise UsageError(f"{file or 'The array'} has the shape {x.shape}. It needs a row for each sample.")
    yield from converted(transform, x, file)
