"""Finding the images and sounds that the cells of a table name."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ..common.errors import UsageError
from .folders import media_below, role_of_path, split_role
from .labels import class_name

_METADATA = re.compile(r"(?i).*(meta|annot|label|list|split|csv|index|manifest).*")
_DEEP = 12  # levels of folders


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class FileFinder:
    """It walks a folder only when a cell is no path from its table, and then only once.

    `root` is the data's folder, if the user has given one.
    """

    def __init__(self, root: Path | None = None) -> None:
        self.root = root
        self._indexes: dict[tuple[Path, int], dict[str, list[Path]]] = {}

    def _index(self, folder: Path, depth: int) -> dict[str, list[Path]]:
        """The samples below `folder`, each under its name with and without its suffix."""
        if (folder, depth) not in self._indexes:
            index = self._indexes[folder, depth] = {}
            for file in media_below(folder, depth):
                for name in (file.name, file.stem):
                    index.setdefault(_spelling(name), []).append(file)
        return self._indexes[folder, depth]

    def _places(self, table: Path, *, thorough: bool) -> Iterator[tuple[Path, int]]:
        """The folders to look in, each with how deep."""
        own = table.parent
        yield own, _DEEP if thorough or self.root else 2
        if self.root is not None:
            yield self.root, _DEEP
        elif _METADATA.fullmatch(own.absolute().name):
            yield Path(os.path.normpath(own / "..")), 3
        elif thorough and all(path.is_file() for path in own.iterdir()):
            yield Path(os.path.normpath(own / "..")), 1

    def matches(self, table: Path, cell: str, *, thorough: bool = True) -> list[Path]:
        """The files whose paths end as `cell` does, in the nearest place that has any."""
        *folders, name = (_spelling(part) for part in cell.replace("\\", "/").split("/"))
        for place in self._places(table, thorough=thorough) if name else ():
            if found := self._index(*place).get(name):
                for level, folder in enumerate(reversed(folders), 2):
                    found = [f for f in found if _spelling("".join(f.parts[-level:][:1])) == folder] or found
                return found
        return []

    def find(self, table: Path, cell: str, label: str = "") -> Path | None:
        """Of several files with one name, it is the one in the table's split, or in its label's folder."""
        path = cell.replace("\\", "/")
        for spelling in dict.fromkeys([path, f"'{path}", unicodedata.normalize("NFD", path)]):
            if os.path.isfile(table.parent / spelling):  # noqa: PTH113, as it takes any text for a path
                return table.parent / spelling
        found, role = self.matches(table, cell), split_role(table.name)
        if len(found) > 1:
            found = [file for file in found if role and role_of_path(file, self.root or table.parent) == role] or found
            found = [file for file in found if class_name(file.parent.name) == label] or found
        if len(found) > 1:
            raise UsageError(f"In {table}, {cell} may be {found[0]} or {found[1]}. Write its folder and suffix too.")
        if found and "/" in path and _spelling(found[0].parent.name) != _spelling(path.split("/")[-2]):
            # Another folder's file of the same name stands in only if the folder that is named is not there.
            return None if os.path.isdir(table.parent / path.rpartition("/")[0]) else found[0]  # noqa: PTH112
        return found[0] if found else None
