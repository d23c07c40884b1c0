"""Finding a named data set: in the data folder, in the cache, or by download."""

import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from http.client import HTTPException
from pathlib import Path

from ..common.console import say
from ..common.errors import UsageError, one_line
from ..common.files import hash_files, writing
from ..common.locations import cache_dir, locked
from ..plugin.specs import Dataset
from .assembly import write_npz

DOWNLOAD_TIMEOUT = 30


def _stored(name: str, folder: Path) -> list[Path]:
    return [folder / f"{name}.npz", folder / name, folder / f"{name}.csv"]


def locate(spec: Dataset, data_dir: Path) -> Path | None:
    published = data_dir / (spec.folder or spec.name)
    places = (*_stored(spec.name, data_dir), published, *_stored(spec.name, cache_dir() / "data"))
    return next((place for place in places if place.exists()), None)


def check_content(spec: Dataset, place: Path, files: Sequence[Path]) -> None:
    if spec.checksum is not None and (found := hash_files(files)) != spec.checksum:
        raise UsageError(
            f"{place} is not {spec.name} as it was published: its checksum is {found}, not {spec.checksum}. "
            f"Remove it and get it again from {spec.source or 'its makers'}, or give its path with --data."
        )


def download(spec: Dataset, folder: Path, data_dir: Path) -> Path:
    """Fetch a data set into `folder`, as `<name>.npz` or as the tables that it consists of."""
    if spec.fetch is None:
        raise UsageError(
            f"The data set {spec.name} is not in {data_dir}, and cannot be downloaded. "
            f"Get it from {spec.source or 'its makers'}, and put it in {data_dir / (spec.folder or spec.name)}."
        )
    path = folder / f"{spec.name}.npz"
    with locked(path), tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        if there := [place for place in _stored(spec.name, folder) if place.exists()]:
            return there[0]
        say(f"Downloading {spec.name} to {folder}")
        timeout = socket.getdefaulttimeout()
        socket.setdefaulttimeout(DOWNLOAD_TIMEOUT)  # torchvision sets none
        try:
            with redirect_stdout(sys.stderr):
                data = spec.fetch(Path(scratch))
        except (OSError, RuntimeError, HTTPException, EOFError) as error:
            raise UsageError(
                f"The data set {spec.name} is not in {data_dir}, and its download failed ({one_line(error)}).\n"
                f"Try again, or put {spec.name}.npz or its tables there: `cl-bench data fetch {spec.name}` "
                "makes that on a machine with a network."
            ) from error
        finally:
            socket.setdefaulttimeout(timeout)
        if isinstance(data, Path):
            with writing(folder):
                return data.rename(folder / f"{spec.name}{data.suffix}")
        write_npz(path, data)
    return path
