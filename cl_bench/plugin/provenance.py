"""Hashes of code, so that changed code never gets the old code's record."""

import ast
import functools
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

from ..common.hashing import digest

DISTRIBUTION = "cl-bench"
_INSTALLED = {Path(sysconfig.get_path(key)).resolve() for key in ("stdlib", "platstdlib", "purelib", "platlib")}
_HARNESS = Path(__file__).resolve().parents[1]


def _sources(files: Iterable[Path]) -> Iterator[bytes]:
    # Line ends and the place of the checkout are no part of the code.
    return (file.read_bytes().replace(b"\r\n", b"\n") for file in files)


def package_files(name: str, *, libraries: bool = True) -> list[Path]:
    try:
        spec = importlib.util.find_spec(name.partition(".")[0])
    except (ImportError, ValueError):
        return []
    if spec is None or (not libraries and spec.has_location and is_library(Path(str(spec.origin)))):
        return []
    if spec.submodule_search_locations:
        return [file for folder in spec.submodule_search_locations for file in sorted(Path(folder).rglob("*.py"))]
    return [Path(spec.origin)] if spec.origin and spec.origin.endswith(".py") else []


def _own_files(name: str) -> list[Path]:
    """The source of a top-level module that the user may be editing: neither installed nor the harness."""
    module = sys.modules.get(name.partition(".")[0])
    location = getattr(module, "__file__", None)
    if location and is_library(Path(location)):
        return []
    return [file for file in package_files(name, libraries=False) if not is_library(file)]


def is_library(file: Path) -> bool:
    parents = set(file.resolve().parents)
    return bool(parents & {*_INSTALLED, _HARNESS}) or any(parent.name == "site-packages" for parent in parents)


@functools.lru_cache(1024)
def _imports(source: bytes) -> list[str]:
    """The top-level modules that `source` imports by their absolute names."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return []  # hashed all the same; importing it reports the error
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return sorted({name.partition(".")[0] for name in names})


def _with_local_imports(files: list[Path]) -> list[Path]:
    found = list(files)
    seen: set[str] = set()
    for file in found:
        for name in _imports(file.read_bytes()):
            if name not in seen:
                seen.add(name)
                found += [other for other in _own_files(name) if other not in found]
    return found


def own_sources(files: Iterable[Path], packages: Iterable[str]) -> dict[Path, Path]:
    """The user's own source among `packages` and all that they or `files` import, each by its import path."""
    found: dict[Path, Path] = {}
    names = list(dict.fromkeys([*packages, *(name for file in files for name in _imports(file.read_bytes()))]))
    for name in names:
        own = _own_files(name)
        spec = importlib.util.find_spec(name) if own else None
        folders = list(getattr(spec, "submodule_search_locations", None) or ())
        for file in own:
            inside = next((file.relative_to(folder) for folder in folders if file.is_relative_to(folder)), None)
            found[file] = Path(file.name) if inside is None else name / inside
            names += [other for other in _imports(file.read_bytes()) if other not in names]
    return found


def files_of(module: ModuleType) -> list[Path]:
    """The package that `module` is in, with any of the user's own modules that it imports."""
    files = package_files(module.__name__) or [Path(str(module.__file__))]
    return files if is_library(files[0]) else _with_local_imports(files)


def hash_sources(files: Iterable[Path]) -> str:
    return digest(_sources(files))


def hash_module(module: ModuleType) -> str:
    return hash_sources(files_of(module))


@functools.cache
def hash_harness() -> str:
    """Hash all the code of the harness."""
    return hash_sources(sorted(_HARNESS.rglob("*.py")))
