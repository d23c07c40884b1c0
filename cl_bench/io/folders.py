"""Finding the samples in a folder of classes."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import UsageError
from ..common.wording import listed
from . import limits
from .labels import check_text, class_name, in_order
from .media import MEDIA, Medium

# Clearly meant as samples, so passing over them would lose data.
_UNREADABLE = {".heic", ".heif", ".dng", ".cr2", ".nef", ".arw", ".svg", ".dcm", ".m4a", ".aac", ".wma", ".amr"}
_SYSTEM = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
_SYSTEM |= {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= {"val": "val", "valid": "val", "validation": "val", "dev": "val", "eval": "val"}
_MASK = re.compile(r"[/_ .-](images?|imgs?|masks?|seg|segmentations?|gt|annotations?)(?=/|$)")
LEVELS = ("outer", "inner")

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


def split_role(name: str) -> str | None:
    """`train`, `test` or `val`, from names such as seg_train, TestSet and val2017."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    roles = {_SPLITS.get(re.sub("(set|data)$", "", word)) for word in words} - {None}
    return roles.pop() if len(roles) == 1 else None


def role_of_path(file: Path, root: Path) -> str | None:
    """The split of a file below `root`. The outermost folder that is named like a split tells it, or else its name."""
    parts = Path(os.path.relpath(file, root)).parts
    return next(filter(None, map(split_role, parts[:-1] if file.suffix.lower() in MEDIA else parts)), None)


def file_order(path: Path) -> list[tuple[bool, str, str]]:
    """The key by which the files of a folder are ordered, at any depth."""
    return [(i < len(path.parts), class_name(Path(p).stem).casefold(), p) for i, p in enumerate(path.parts, 1)]


def children(folder: Path) -> tuple[list[Path], list[Path]]:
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
    folders, files = children(folder)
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


def media_below(folder: Path, depth: int) -> Iterator[Path]:
    """The images and sounds down to `depth` folders below. A folder that cannot be read is passed over."""
    level, seen, count = [folder], set[Path](), 0
    for _ in range(depth + 1):
        below = []
        for one in level:
            if one.resolve() not in seen and count < limits.MAX_FILES:
                seen.add(one.resolve())
                with suppress(UsageError):
                    folders, files = children(one)
                    below += folders
                    count += len(files)
                    yield from (file for file in files if file.suffix.lower() in MEDIA)
        level = below


def medium_of(files: list[Path]) -> Medium:
    examples = {MEDIA[file.suffix.lower()]: file for file in files}
    if len(examples) > 1:
        raise UsageError(
            f"There are both images and sounds: {examples['image']} and {examples['audio']}. Keep one kind."
        )
    return next(iter(examples))


def _check_no_masks(samples: list[Path]) -> None:
    """Files whose paths differ only in their ending, or in a word such as mask, are a picture and its annotation."""
    first: dict[str, Path] = {}
    twins = [(first.setdefault(_MASK.sub("", file.with_suffix("").as_posix().lower()), file), file) for file in samples]
    pairs = [(one, other) for one, other in twins if one != other]
    if len(pairs) >= max(3, len(samples) / 4):  # and not a few names that are alike by chance
        raise UsageError(
            f"There are {len(pairs):,} pairs of files, such as {pairs[0][0]} and {pairs[0][1]}, so one of each may be "
            "a mask or a copy.\nMove those away, or add a table that names the files to learn, with their labels."
        )


def _by_class(root: Path, *, certain: bool = False) -> ByClass:
    """With `certain`, the subfolders are classes whatever they are called."""
    folders, files = children(root)
    loose = [file for file in files if _is_sample(file)]
    if loose:
        raise UsageError(f"{loose[0]} is in no class. Put each sample in a subfolder of {root} named for its class.")
    if not folders:
        raise UsageError(f"{root} holds no classes. Give it a subfolder of images or sounds for each class.")
    named = [folder.name for folder in folders if split_role(folder.name)]
    # One alone is a class, as train is beside car and bus.
    if not certain and len({split_role(name) for name in named}) > 1 and len(folders) - len(named) < 3:
        raise UsageError(
            f"In {root}, {listed(named)} are splits, not classes, and no table labels their files.\nSort them "
            "into a subfolder for each class, or add such a table. If they are classes, set "
            "scenario.label_column=outer."
        )
    classes: ByClass = {}
    room = limits.MAX_FILES
    for folder in folders:
        samples = samples_in(folder, room)
        if not samples:
            raise UsageError(
                f"The class {folder.name!r} is empty: {folder} has no image or sound. Fill it, or remove it."
            )
        _check_no_masks(samples)
        room -= len(samples)
        classes.setdefault(class_name(check_text(folder.name, f"the folder {folder}")), []).extend(samples)
    return {name: classes[name] for name in in_order(classes)}


def _holds_only_folders(folder: Path) -> bool:
    folders, files = children(folder)
    return bool(folders) and not any(map(_is_sample, files))


def _inside(folder: Path) -> Path:
    """An archive that is unpacked into a folder of its own name has its content one level down."""
    inner = children(folder)[0]
    return inner[0] if len(inner) == 1 and inner[0].name == folder.name and _holds_only_folders(inner[0]) else folder


def _by_role(root: Path, roles: dict[Path, str]) -> dict[str, Path]:
    named = {role: path for path, role in roles.items()}
    if len(named) < len(roles) or "train" not in named:
        found = ", ".join(path.name for path in roles)
        raise UsageError(f"{root} has the splits {found}. It needs one train, and at most one test and one val.")
    return named


def list_folder(root: Path, level: str | None = None) -> FileListing:
    """`level` says whether the classes are the `outer` or the `inner` folders, where both could be."""
    if level not in (None, *LEVELS):
        raise UsageError(f"{root} is a folder of files, so scenario.label_column can only be outer or inner.")
    folders, _ = children(root)
    roles = {f: role for f in folders if (role := split_role(f.name)) and _holds_only_folders(f)}
    if level is None and (len(roles) > 1 or any(f.name.lower() in _SPLITS for f in roles)):
        splits = _splits(root, folders, roles)
    elif folders and _holds_only_folders(root) and all(map(_holds_only_folders, folders)):
        splits = _two_levels(root, folders, level)
    else:
        splits = [_by_class(root, certain=level == "outer")]
    return FileListing(medium_of([file for split in splits for files in split.values() for file in files]), splits)


def _joined(train: ByClass, val: ByClass | None, test: ByClass | None) -> list[ByClass]:
    if val and test:  # the harness sets its own validation data aside
        train = {name: train.get(name, []) + val.get(name, []) for name in train | val}
    return [split for split in (train, test or val) if split]


def _two_levels(root: Path, folders: list[Path], level: str | None) -> list[ByClass]:
    inner = {folder: children(folder)[0] for folder in folders}
    if level == "inner":
        parts = [_by_class(folder) for folder in folders]
        names = in_order(name for part in parts for name in part)
        return [{name: [file for part in parts for file in part.get(name, ())] for name in names}]
    by_class = _by_class(root, certain=level == "outer")
    if all(split_role(child.name) for below in inner.values() for child in below):  # cat/train, cat/test
        splits: dict[str | None, ByClass] = {}
        for name, file in ((name, file) for name, files in by_class.items() for file in files):
            splits.setdefault(split_role(file.relative_to(root).parts[1]), {}).setdefault(name, []).append(file)
        if "train" in splits:
            return _joined(splits["train"], splits.get("val"), splits.get("test"))
    if len(folders) == 1 and level is None:
        raise UsageError(
            f"{root} holds only {folders[0].name}, which holds only folders. If those are the classes, give "
            f"{folders[0]}. If it is one class, move its samples up into it."
        )
    shared = set.intersection(*({child.name for child in below} for below in inner.values()))
    if level is None and len(shared) > 1 and len(folders) <= 3:
        raise UsageError(
            f"In {root}, {listed(f.name for f in folders)} each hold the folders {listed(in_order(shared)[:3])}, so it "
            "is not clear which are the classes.\nIf the outer ones are splits, call them train and test. If not, set "
            "scenario.label_column to outer or inner."
        )
    return [by_class]


def _splits(root: Path, folders: list[Path], roles: dict[Path, str]) -> list[ByClass]:
    for folder in folders:
        if folder not in roles and (folder.name.lower() in _SPLITS or samples_in(folder)):
            raise UsageError(
                f"{folder} lies beside {next(iter(roles)).name}, but is not a split with a subfolder for each class. "
                "Sort its samples into classes within train or test, or move it away."
            )
    found = {role: _by_class(_inside(folder)) for role, folder in _by_role(root, roles).items()}
    return _joined(found["train"], found.get("val"), found.get("test"))
