"""Which files are tables, how each is read, and which of a folder's tables are its splits."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..common.errors import UsageError, one_line
from ..common.wording import some
from . import limits
from .delimited import read_delimited
from .folders import children, role_of_path
from .label_files import labels_beside, with_labels
from .labels import LABEL_TIERS
from .libsvm import is_libsvm, read_libsvm
from .media import MEDIA
from .named_files import FileFinder
from .options import ReadOptions
from .table import Table
from .text_files import suffix_of
from .typed_tables import read_arff, read_columnar, read_json, read_statistics
from .workbooks import read_workbook

READERS: dict[str, Callable[[Path, ReadOptions], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".train", ".test"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".parquet", ".feather", ".orc"), read_columnar),
    **dict.fromkeys((".dta", ".sas7bdat"), read_statistics),
    ".arff": read_arff,
}
_ARRAYS = "Save it with numpy as an .npz of x and y"
_UNREAD = {
    ".ts": f"the .ts format of aeon and sktime. {_ARRAYS}, with x as (n, time, channels)",
    ".mat": f"MATLAB's format. {_ARRAYS}",
    **dict.fromkeys((".h5", ".hdf5"), f"HDF5. {_ARRAYS}"),
    **dict.fromkeys((".pkl", ".pickle", ".pt"), f"a pickle, which is not safe to load. {_ARRAYS}, or as CSV"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "R's format. Save it with write.csv"),
    ".sav": "SPSS's format. Save it as CSV",
}
OFTEN_NOT_DATA = (".txt", ".json", ".dat")
_ABOUT = re.compile(r"(?i).*(readme|licen[cs]e|submission|citation|changelog|(dataset|_)[ _-]?(info|dict)).*")


def _reader(path: Path) -> Callable[[Path, ReadOptions], Table] | None:
    reader = READERS.get(suffix := suffix_of(path))
    return read_libsvm if reader in (None, read_delimited) and suffix not in MEDIA and is_libsvm(path) else reader


def is_table(path: Path) -> bool:
    return suffix_of(path) in READERS or _reader(path) is not None


def refuse_unread_formats(files: Sequence[Path]) -> None:
    for file in (file for file in files if suffix_of(file) in _UNREAD):
        raise UsageError(f"{file} cannot be read, as it is in {_UNREAD[suffix_of(file)]}.")


def read_table(path: Path, options: ReadOptions, finder: FileFinder | None = None) -> Table:
    table, heading = _read_file(path, options), options.label_column or "label"
    has_label = table.find(heading) is not None or table.named(LABEL_TIERS[0])
    if options.labelled and not has_label and (labels := labels_beside(path)):
        column = _read_file(labels, replace(options, schema=None, header=False))
        table = with_labels(table, column[1:] if len(column) == len(table) + 1 and table.header else column, heading)
    return table if finder is None else replace(table, finder=finder)


def _read_file(path: Path, options: ReadOptions) -> Table:
    try:
        limits.check_unpacked(size := path.stat().st_size, size, path)
        return (read_columnar if path.is_dir() else _reader(path) or read_delimited)(path, options)
    except (
        OSError,
        ValueError,
        KeyError,
        EOFError,
        OverflowError,
        RecursionError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise UsageError(f"Cannot read the table {path} ({one_line(error)}). Mend it, or save it again.") from error


def _is_partitioned(folder: Path) -> bool:
    """True for a Parquet data set whose subfolders are named as year=2024 is."""
    inner = children(folder)[0]
    return bool(inner) and all("=" in one.name for one in inner) and any(folder.rglob("*.parquet"))


def tables_in(root: Path) -> list[Path]:
    """The tables in a folder and directly below it, but for those that only describe the data."""
    if _is_partitioned(root):
        return [root]
    folders, files = children(root)
    found = [file for part in (files, *(children(folder)[1] for folder in folders)) for file in part if is_table(file)]
    labels = set(map(labels_beside, found))
    found = [file for file in found if not _ABOUT.fullmatch(file.stem) and file not in labels]
    plain = [file for file in found if suffix_of(file) not in OFTEN_NOT_DATA]
    # A text file for each image or for each sample is no table.
    return plain or (found if len(found) <= 10 else [])


def _are_parts(files: Sequence[Path]) -> bool:
    """True if they are one table that was cut up, as into train-00000-of-00002.parquet and the next."""
    numbered = all(
        re.search(r"(?i)part|shard|chunk|batch|-of-", file.name) or file.suffix == ".parquet" for file in files
    )
    patterns = {(file.parent, re.sub(r"(?i)[0-9a-f]{8,}|\d+", "0", file.name)) for file in files}
    return len(files) == 1 or (numbered and len(patterns) == 1)


def by_split(root: Path, tables: Sequence[Path]) -> dict[str, list[Path]]:
    """The parts of the table of each split, in the order train, val, test."""
    groups: dict[str | None, list[Path]] = {}
    for file in tables:
        groups.setdefault(role_of_path(file, root) if file != root else None, []).append(file)
    formats = Counter(map(suffix_of, tables))
    for role in groups.keys() - {None}:  # of one split in several formats, that which most splits have
        if len({(file.parent, file.stem) for file in groups[role]}) == 1:
            groups[role] = [min(groups[role], key=lambda file: (-formats[suffix_of(file)], suffix_of(file)))]
    if "train" not in groups:  # as adult.data is beside adult.test
        groups["train"] = groups.pop(None, []) or groups.pop("test", []) or groups.pop("val")
    for role, files in groups.items():
        if role is not None and not _are_parts(files):
            names = some([str(file.relative_to(root)) for file in files])
            raise UsageError(f"{root} holds the tables {names}. Give one of them, or call them train and test.")
    return {role: sorted(groups[role]) for role in ("train", "val", "test") if role in groups}
