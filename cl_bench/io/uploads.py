"""A file that is on disk, or one that came as bytes."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes

    def __str__(self) -> str:
        return self.name


File = Path | Upload


def opened(file: File) -> BinaryIO:
    return io.BytesIO(file.content) if isinstance(file, Upload) else file.open("rb")
