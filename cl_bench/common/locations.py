"""Where downloaded and derived files are kept."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import platformdirs

from .files import writing
from .locks import holding


def cache_dir() -> Path:
    return platformdirs.user_cache_path("cl-bench")


def private_cache(name: str) -> Path:
    """A folder of the cache that is about to be written to. Only its owner may enter either of the two."""
    folder = cache_dir() / name
    with writing(folder):
        for level in (folder.parent, folder):
            level.mkdir(0o700, parents=True, exist_ok=True)
            if level.stat().st_mode & 0o077:
                level.chmod(0o700)
    return folder


def find_data_dir(chosen: str | Path | None = None) -> Path:
    return Path(chosen or os.environ.get("CL_BENCH_DATA") or cache_dir() / "data").expanduser()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Let one process at a time make `path`."""
    with ExitStack() as stack:
        with writing(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(holding(path.with_name(f".{path.name}.lock")))
        yield
