"""The lines of a text file, which may be packed by gzip."""

import gzip
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..common.errors import UsageError
from . import limits
from .options import ReadOptions

_BLOCK = 2**22


def suffix_of(path: Path) -> str:
    """In lower case, and without that of gzip."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


class TextFile:
    """Its size and its encoding are checked before any of it is parsed."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.suffix = path, suffix_of(path)
        with self._open() as file:
            unicode = json.detect_encoding(file.read(4))  # by its byte-order mark
        # A model's encoding is that of its training data. A later file, such as groups.csv, may well be UTF-8.
        trained = options.schema.encoding if options.schema else None
        for self.encoding in filter(None, [options.encoding or unicode, trained]):
            with suppress(UnicodeError):
                self.line_count = self._count_lines()
                return
        remedy = "" if options.trained else ", or set scenario.encoding, such as to cp1252 for Western European Windows"
        raise UsageError(f'{path} is not {options.encoding or "UTF-8"} text. Save it as "CSV UTF-8"{remedy}.')

    def _open(self) -> Any:
        return gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb")

    def _count_lines(self) -> int:
        count, size, packed = 0, 0, self.path.stat().st_size
        with io.TextIOWrapper(self._open(), self.encoding) as file:
            while block := file.read(_BLOCK):
                count, size = count + block.count("\n"), size + len(block)
                limits.check_unpacked(size, packed, self.path)
        return count

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self._open(), self.encoding, newline="") as file:
            line = file.readline(limits.MAX_LINE + 1).removeprefix("\ufeff")
            while line:
                if len(line) > limits.MAX_LINE:
                    raise UsageError(f"{self.path} has a line of over {limits.MAX_LINE:,} characters, the limit.")
                yield line
                line = file.readline(limits.MAX_LINE + 1)
