"""Finding a named data set: in the data folder, in the cache, or by download."""

import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from ..console import say
from ..errors import UsageError, one_line
from ..registry import Registry
from ..results.record import DatasetInfo, Provider
from ..specs import Dataset
from . import cache
from .arrays import ArrayData
from .images import resize
from .npz import SPLIT_KEYS, read_npz, write_npz
from .streams import Unknowns

DOWNLOAD_TIMEOUT = 30


def locate(name: str, data_dir: Path) -> Path | None:
    places = (data_dir / f"{name}.npz", data_dir / name, cache.cache_dir() / "data" / f"{name}.npz")
    return next((place for place in places if place.exists()), None)


def download(spec: Dataset, folder: Path, data_dir: Path) -> Path:
    """Fetch a data set into `folder`, as `<name>.npz`."""
    if spec.fetch is None:
        raise UsageError(
            f"The data set {spec.name} is not in {data_dir}, and cannot be downloaded. "
            f"Get it from {spec.source or 'its makers'}, and put it in {data_dir / spec.name}."
        )
    path = folder / f"{spec.name}.npz"
    with cache.locked(path):
        if path.exists():
            return path
        say(f"Downloading {spec.name} to {folder}")
        timeout = socket.getdefaulttimeout()
        socket.setdefaulttimeout(DOWNLOAD_TIMEOUT)  # torchvision sets none
        try:
            with tempfile.TemporaryDirectory(dir=folder) as scratch, redirect_stdout(sys.stderr):
                data = spec.fetch(Path(scratch))
        except (OSError, RuntimeError) as error:
            raise UsageError(
                f"The data set {spec.name} is not in {data_dir}, and its download failed ({one_line(error)}).\n"
                f"Try again, or put {spec.name}.npz ({', '.join(SPLIT_KEYS)}) there: `cl-bench data fetch {spec.name}` "
                "makes it on a machine with a network."
            ) from error
        finally:
            socket.setdefaulttimeout(timeout)
        write_npz(path, data)
    return path


class Sources:
    """What a scenario's `build` reads data through. It notes all that was read, for the record."""

    def __init__(
        self, data_dir: Path | None = None, data: Sequence[str] = (), registry: Registry | None = None
    ) -> None:
        self.data = tuple(data)
        """The user's `--data` arguments."""
        self.used: list[DatasetInfo] = []
        self._data_dir = cache.data_dir(data_dir)
        self._registry = registry or Registry()

    def load(self, name: str, *, train: int | None = None, test: int | None = None) -> ArrayData:
        """Load a data set by its name. `train` and `test` keep only so many of the first samples."""
        entry = self._registry.get(Dataset, name)
        data, provider = self._read(entry.spec), Provider.model_validate(entry.plugin.provider)
        if train is not None or test is not None:
            # Copies, so that the rest can be freed.
            data = replace(data, train=data.train[:train], test=data.test[:test]).map(lambda x: x.copy())
        usage = DatasetInfo(
            name=name, train=len(data.train), test=len(data.test), hash=data.content_hash(), provider=provider
        )
        if usage not in self.used:
            self.used.append(usage)
        return data

    def unknowns(self, name: str, *, like: ArrayData, size: int) -> Unknowns:
        """Up to `size` test inputs of a data set in the shape of `like`, and as many training inputs for tuning."""
        data = self.load(name, train=size, test=size)
        if data.shape != like.shape and "vector" in (data.medium, like.medium):
            raise UsageError(f"{name} has the shape {data.shape}, and cannot be made into {like.shape}. Leave it out.")
        if not len(data.test):
            raise UsageError(f"{name} has no test samples to serve as unknowns. Leave it out, or give it some.")
        return Unknowns(name, resize(data.test.x, like.shape), resize(data.train.x, like.shape))

    def _read(self, spec: Dataset) -> ArrayData:
        if spec.embedded and spec.fetch is not None:
            return spec.fetch(cache.cache_dir())
        path = locate(spec.name, self._data_dir) or download(spec, cache.cache_dir() / "data", self._data_dir)
        if not path.is_dir():
            return read_npz(path)
        if spec.read is None:
            raise UsageError(f"{path} is a folder. Supply {spec.name} as {path}.npz.")
        return spec.read(path)
