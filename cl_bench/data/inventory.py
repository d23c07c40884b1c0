"""What `data status` and `data fetch` do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..common.console import say, show_json, show_table
from ..common.errors import UsageError
from ..common.files import atomic
from ..common.locations import find_data_dir
from ..plugin.registry import Registry
from ..plugin.specs import Dataset
from .assembly import read_npz
from .downloads import download, locate


def _status(spec: Dataset, data_dir: Path) -> dict[str, Any]:
    path = None if spec.embedded else locate(spec, data_dir)
    row: dict[str, Any] = {"name": spec.name, "state": "ready", "train": None, "test": None, "detail": str(path)}
    if spec.embedded:
        return row | {"detail": "embedded"}
    if path is None:
        remedy = f"cl-bench data fetch {spec.name}" if spec.fetch else f"supply it yourself, from {spec.source}"
        return row | {"state": "missing", "detail": remedy}
    if path.suffix != ".npz":
        return row | {"state": "present"}  # its files are checked when a run reads them
    try:
        data = read_npz(path)
    except UsageError as error:
        return row | {"state": "damaged", "detail": str(error)}
    return row | {"train": len(data.train), "test": len(data.test)}


def show_status(registry: Registry, chosen: Path | None, *, as_json: bool) -> None:
    data_dir = find_data_dir(chosen)
    rows = [_status(entry.spec, data_dir) for entry in registry.entries(Dataset)]
    if as_json:
        show_json(rows)
    else:
        cells = [["" if value is None else value for value in row.values()] for row in rows]
        show_table(("data set", "state", "train", "test", ""), cells, title=f"Data folder: {data_dir}")


def fetch_all(registry: Registry, names: Sequence[str], chosen: Path | None) -> None:
    data_dir = find_data_dir(chosen)
    specs = [registry.get(Dataset, name).spec for name in names]
    for spec in specs or [entry.spec for entry in registry.entries(Dataset) if entry.spec.fetch]:
        if spec.embedded:
            say(f"{spec.name} is embedded, and needs no download.")
            continue
        path = locate(spec, data_dir) or download(spec, data_dir, data_dir)
        if path.suffix == ".npz":
            read_npz(path)
        if not path.is_relative_to(data_dir):  # a run downloaded it into the cache
            for part in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
                with atomic(data_dir / part.relative_to(path.parent)) as file:
                    file.write(part.read_bytes())
            path = data_dir / path.name
        say(f"{spec.name} is in {path}")
