"""Finding the samples in a folder of classes."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...common.errors import UsageError
from .. import limits
from ..arrays import Medium
from ..labels import class_name, in_order

MEDIA: dict[str, Medium] = {
    **dict.fromkeys(".png .jpg .jpeg .jpe .jfif .bmp .gif .tif .tiff .webp .avif .ppm .pgm .pbm .jp2".split(), "image"),  # noqa: SIM905
    **dict.fromkeys(".wav .flac .ogg .oga .opus .mp3 .aif .aiff .au".split(), "audio"),  # noqa: SIM905
}
# Clearly meant as samples, so passing over them would lose data.
_UNREADABLE = {".heic", ".heif", ".dng", ".cr2", ".nef", ".arw", ".svg", ".dcm", ".m4a", ".aac", ".wma", ".amr"}
_SYSTEM = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
_SYSTEM |= {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= {"val": "val", "valid": "val", "validation": "val"}

ByClass = dict[str, list[Path]]


@dataclass(frozen=True)
class FileListing:
    """A data set as files, which are decoded later at the size that a run wants. A `Dataset`'s `read` may return one.

    Examples:
        >>> files = data.FileListing("image", [{"cat": [Path("a.png")], "dog": [Path("b.png")]}])
        >>> list(files.splits[0])
        ['cat', 'dog']
    """

    medium: Medium
    """`image` or `audio`."""
    splits: list[ByClass]
    """The files of each class in the training split, and then in the test split if there is one."""


def _children(folder: Path) -> tuple[list[Path], list[Path]]:
    """Subfolders and files, in an order that does not depend on the file system or on how a name is spelled."""
    try:
        with os.scandir(folder) as entries:
            shown = [e for e in entries if not e.name.startswith((".", "~$")) and e.name.lower() not in _SYSTEM]
    except OSError as error:
        raise UsageError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    shown.sort(key=lambda entry: (class_name(Path(entry.name).stem).casefold(), entry.name))
    return [Path(e.path) for e in shown if e.is_dir()], [Path(e.path) for e in shown if not e.is_dir()]


def _is_sample(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix in _UNREADABLE:
        raise UsageError(f"{file} is in a format that cannot be read. Convert it to PNG, JPEG, WAV or FLAC.")
    return suffix in MEDIA


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if folder.resolve() in above:
        raise UsageError(f"{folder} is a link to a folder that holds it. Remove the link.")
    folders, files = _children(folder)
    yield from files
    for inner in folders:
        yield from _walk(inner, above | {folder.resolve()})


def samples_in(folder: Path, room: int = limits.MAX_FILES) -> list[Path]:
    """The images and sounds at any depth."""
    samples: list[Path] = []
    others: list[Path] = []
    for count, file in enumerate(_walk(folder)):
        if count >= room:
            raise UsageError(f"With {folder}, there are more files than the limit of {limits.MAX_FILES:,}. Use a part.")
        (samples if _is_sample(file) else others).append(file)
    if others and samples:
        warnings.warn(
            f"Passing over {len(others)} file(s) that are no image or sound, such as {others[0]}.", stacklevel=1
        )
    return samples


def medium_of(files: list[Path]) -> Medium:
    examples = {MEDIA[file.suffix.lower()]: file for file in files}
    if len(examples) > 1:
        raise UsageError(
            f"There are both images and sounds: {examples['image']} and {examples['audio']}. Keep one kind."
        )
    return next(iter(examples))


def _by_class(root: Path) -> ByClass:
    folders, files = _children(root)
    loose = [file for file in files if _is_sample(file)]
    if loose:
        raise UsageError(f"{loose[0]} is in no class. Put each sample in a subfolder of {root} named for its class.")
    if not folders:
        raise UsageError(f"{root} holds no classes. Give it a subfolder of images or sounds for each class.")
    classes: ByClass = {}
    room = limits.MAX_FILES
    for folder in folders:
        samples = samples_in(folder, room)
        if not samples:
            raise UsageError(
                f"The class {folder.name!r} is empty: {folder} has no image or sound. Fill it, or remove it."
            )
        room -= len(samples)
        classes.setdefault(class_name(folder.name), []).extend(samples)
    return {name: classes[name] for name in in_order(classes)}


def _holds_only_folders(folder: Path) -> bool:
    folders, files = _children(folder)
    return bool(folders) and not any(map(_is_sample, files))


def list_folder(root: Path) -> FileListing:
    folders, _ = _children(root)
    # A folder named train that holds the samples themselves is a class, beside car and bus.
    roles = {f: _SPLITS[f.name.lower()] for f in folders if f.name.lower() in _SPLITS and _holds_only_folders(f)}
    if not roles:
        if len(folders) == 1 and _holds_only_folders(root) and _holds_only_folders(folders[0]):
            raise UsageError(
                f"{root} holds only {folders[0].name}, which holds only folders. If those are the classes, give "
                f"{folders[0]}. If it is one class, move its samples up into it."
            )
        splits = [_by_class(root)]
    else:
        splits = _splits(root, folders, roles)
    return FileListing(medium_of([file for split in splits for files in split.values() for file in files]), splits)


def _splits(root: Path, folders: list[Path], roles: dict[Path, str]) -> list[ByClass]:
    for folder in folders:
        if folder not in roles and (folder.name.lower() in _SPLITS or samples_in(folder)):
            raise UsageError(
                f"{folder} lies beside {next(iter(roles)).name}, but is not a split with a subfolder for each class. "
                "Sort its samples into classes within train or test, or move it away."
            )
    named = {role: folder for folder, role in roles.items()}
    if len(named) < len(roles) or "train" not in named:
        found = ", ".join(folder.name for folder in roles)
        raise UsageError(f"{root} has the splits {found}. It needs one train, and at most one test and one val.")
    train = _by_class(named["train"])
    if "test" in named and "val" in named:  # the harness sets its own validation data aside
        for name, files in _by_class(named["val"]).items():
            train.setdefault(name, []).extend(files)
    tested = named.get("test") or named.get("val")
    return [train] if tested is None else [train, _by_class(tested)]
