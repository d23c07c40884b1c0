"""Which files are tables, how each is read, and which of a folder's tables are its splits."""

import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..common.errors import UsageError, one_line
from ..common.wording import some
from . import limits
from .delimited import read_delimited
from .folders import children, role_of_path
from .named_files import FileFinder
from .options import ReadOptions
from .table import Table
from .text_files import suffix_of
from .typed_tables import read_arff, read_json, read_parquet
from .workbooks import read_workbook

READERS: dict[str, Callable[[Path, ReadOptions], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".train", ".test"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    ".parquet": read_parquet,
    ".arff": read_arff,
}
OFTEN_NOT_DATA = (".txt", ".json", ".dat")
_ABOUT = re.compile(r"(?i).*(readme|licen[cs]e|submission|citation|changelog|(dataset|_)[ _-]?(info|dict)).*")


def is_table(path: Path) -> bool:
    return suffix_of(path) in READERS


def read_table(path: Path, options: ReadOptions, finder: FileFinder | None = None) -> Table:
    try:
        limits.check_unpacked(size := path.stat().st_size, size, path)
        table = (read_parquet if path.is_dir() else READERS[suffix_of(path)])(path, options)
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
    return table if finder is None else replace(table, finder=finder)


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
    found = [file for file in found if not _ABOUT.fullmatch(file.stem)]
    plain = [file for file in found if suffix_of(file) not in OFTEN_NOT_DATA]
    # A text file for each image or for each sample is no table.
    return plain or (found if len(found) <= 10 else [])


def _are_parts(files: Sequence[Path]) -> bool:
    """True if they are one table that was cut up, as into train-00000-of-00002.parquet and the next."""
    numbered = all(re.search(r"(?i)part|shard|chunk|-of-", file.name) or file.suffix == ".parquet" for file in files)
    patterns = {(file.parent, re.sub(r"(?i)[0-9a-f]{8,}|\d+", "0", file.name)) for file in files}
    return len(files) == 1 or (numbered and len(patterns) == 1)


def by_split(root: Path, tables: Sequence[Path]) -> dict[str, list[Path]]:
    """The parts of the table of each split, in the order train, val, test."""
    groups: dict[str | None, list[Path]] = {}
    for file in tables:
        groups.setdefault(role_of_path(file, root) if file != root else None, []).append(file)
    if "train" not in groups:  # as adult.data is beside adult.test
        groups["train"] = groups.pop(None, []) or groups.pop("test", []) or groups.pop("val")
    for role, files in groups.items():
        if role is not None and not _are_parts(files):
            names = some([str(file.relative_to(root)) for file in files])
            raise UsageError(f"{root} holds the tables {names}. Give one of them, or call them train and test.")
    return {role: sorted(groups[role]) for role in ("train", "val", "test") if role in groups}
