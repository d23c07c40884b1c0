"""Choosing the reader for a path."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import UsageError
from ..common.wording import some
from .arrays import read_array_file
from .dataset import RawDataset, RawSplit
from .folders import LEVELS, FileListing, children, list_folder, media_below, medium_of, samples_in, split_role
from .label_columns import UnclearLabelError
from .labelled_tables import from_tables
from .labels import check_text, class_name
from .libsvm import aligned
from .media import FILE_MEDIA
from .named_files import FileFinder
from .notation import survey_numbers
from .options import ReadOptions
from .schema_inference import medium_named_by
from .table import Table, stacked
from .table_files import OFTEN_NOT_DATA, by_split, is_table, read_table, refuse_unread_formats, tables_in
from .text_files import suffix_of


def read_path(path: Path, options: ReadOptions) -> RawDataset:
    whole = path.resolve()
    name = whole.name if path.is_dir() else Path(whole.name.removesuffix(".gz")).stem
    name = class_name(check_text(name, path))
    if path.is_dir():
        return _read_folder(name, path, options)
    if is_table(path):
        return from_tables(name, str(path), {"train": read_table(path, options)}, options)
    if path.suffix.lower() == ".npz" or (path.suffix.lower() == ".npy" and not options.labelled):
        return read_array_file(name, path, options)
    refuse_unread_formats([path])
    raise UsageError(f"{path} is no folder, table or .npz file. Give a folder of classes, a CSV, or an .npz.")


def from_listing(name: str, origin: str, listing: FileListing, **rest: Any) -> RawDataset:
    splits = [
        RawSplit(
            [file for files in split.values() for file in files],
            list(split),
            np.repeat(np.arange(len(split)), [len(files) for files in split.values()]),
        )
        for split in listing.splits
    ]
    return RawDataset(name, origin, listing.medium, splits, **rest)


def _read_folder(name: str, root: Path, options: ReadOptions) -> RawDataset:
    """A table that names the folder's files labels them. Without one, their folders do."""
    tables, finder = tables_in(root), FileFinder(root)
    has_samples = next(media_below(root, 12), None) is not None
    if tables and (not has_samples or (options.trained and options.medium not in FILE_MEDIA)):
        return _read_splits(name, root, tables, options, finder)
    refuse_unread_formats(() if has_samples else children(root)[1])
    if not options.labelled:
        files = samples_in(root)
        if not files:
            raise UsageError(f"{root} holds no image or sound.")
        return RawDataset(name, str(root), medium_of(files), [RawSplit.unlabelled(files)])
    level = options.label_column if not options.trained or options.label_column in LEVELS else None
    naming = [] if level in LEVELS else [path for path in tables[:30] if _names_files(path, options, finder)]
    sorted_into_classes = bool(tables) and _has_classes(root)
    if naming:
        try:
            return _read_splits(name, root, naming, options, finder, guess=not sorted_into_classes)
        except UnclearLabelError as error:
            if not sorted_into_classes:
                raise
            if not options.trained and not _repeats_the_folders(naming[0], options, finder):
                raise UsageError(f"{error}\nIf the folders are the classes, set it to outer.") from error
    elif tables and not sorted_into_classes and not any(map(split_role, (path.name for path in children(root)[0]))):
        return _read_splits(name, root, tables, options, finder)
    return from_listing(name, str(root), list_folder(root, level), label_column=level)


def _read_splits(
    name: str, root: Path, files: Sequence[Path], options: ReadOptions, finder: FileFinder, *, guess: bool = True
) -> RawDataset:
    splits = by_split(root, files)
    used = [part for parts in splits.values() for part in parts]
    read = dict(zip(used, aligned([read_table(part, options, finder) for part in used]), strict=True))
    tables = {role: stacked([read[part] for part in parts]) for role, parts in splits.items()}
    dataset = from_tables(name, str(root), tables, options, guess=guess)
    if unused := [file.name for file in files if file not in read]:
        note = f"Left out: {some(unused)}, named like no split, or like one that is read in another format."
        return replace(dataset, notes=[*dataset.notes, note])
    return dataset


def _columns_of_files(path: Path, options: ReadOptions, finder: FileFinder) -> tuple[Table, list[str]]:
    table = read_table(path, options, finder)
    return table, [
        name for name in table.names[:50] if medium_named_by(table, name, thorough=True) and _is_varied(table, name)
    ]


def _is_varied(table: Table, name: str) -> bool:
    """A column of a few small numbers does not name the files 1.png and 2.png."""
    return 2 * len(set(table.texts(name))) > len(table) or not survey_numbers(table.column(name)).values.size


def _names_files(path: Path, options: ReadOptions, finder: FileFinder) -> bool:
    try:
        return bool(_columns_of_files(path, options, finder)[1])
    except UsageError:
        if suffix_of(path) in OFTEN_NOT_DATA or _has_classes(finder.root or path.parent):
            return False
        raise


def _repeats_the_folders(path: Path, options: ReadOptions, finder: FileFinder) -> bool:
    """True if the table has no other column, or one that says which folder each file is in."""
    table, names = _columns_of_files(path, options, finder)
    folders = [class_name(file.parent.name) for file in table.files(names[0])]
    return len(table.names) == len(names) or any(table.texts(name) == folders for name in table.names)


def _has_classes(root: Path) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return len(list_folder(root).splits[0]) > 1
    except UsageError:
        return False
