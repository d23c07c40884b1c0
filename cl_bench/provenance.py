"""Hashes of code, so that changed code never gets the old code's record."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

_INSTALLED = {Path(sysconfig.get_path(key)).resolve() for key in ("stdlib", "platstdlib", "purelib", "platlib")}
_HARNESS = Path(__file__).resolve().parent


def digest(parts: Iterable[bytes | memoryview]) -> str:
    result = hashlib.sha256()
    for part in parts:
        result.update(hashlib.sha256(part).digest())
    return result.hexdigest()[:16]


def _sources(files: Iterable[Path]) -> Iterator[bytes]:
    # Line ends and the place of the checkout are no part of the code.
    return (file.read_bytes().replace(b"\r\n", b"\n") for file in files)


def _package_files(name: str) -> list[Path]:
    try:
        spec = importlib.util.find_spec(name.partition(".")[0])
    except (ImportError, ValueError):
        return []
    if spec is None:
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
    return [file for file in _package_files(name) if not is_library(file)]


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


def hash_module(module: ModuleType) -> str:
    """Hash the package that `module` is in, with any of the user's own modules that it imports."""
    files = _package_files(module.__name__) or [Path(str(module.__file__))]
    return digest(_sources(files if is_library(files[0]) else _with_local_imports(files)))


@functools.cache
def hash_harness() -> str:
    """Hash the parts of the harness that can change a result."""
    folders = ("data", "engine", "evaluation", "networks")
    return digest(_sources(file for folder in folders for file in sorted((_HARNESS / folder).glob("*.py"))))


def hash_callable(function: object) -> str:
    """Hash a function from a notebook or script, with the functions, classes and values that it refers to."""
    return digest(_walk(function, {}))


def _walk(value: object, seen: dict[int, object]) -> Iterator[bytes]:
    if isinstance(value, str | bytes | int | float | None):
        yield repr(value).encode()
        return
    if id(value) in seen:
        return
    seen[id(value)] = value
    if isinstance(value, ModuleType):
        yield from _sources(_own_files(value.__name__))
    elif isinstance(value, FunctionType | type) and _is_installed(value):
        yield f"{value.__module__}.{value.__qualname__}".encode()
    elif isinstance(value, CodeType):
        yield value.co_code
        yield from _walk((value.co_names, value.co_consts), seen)
    elif (parts := _parts(value)) is not None:
        for part in parts:
            yield from _walk(part, seen)
    else:
        yield from _walk(type(value), seen)
        try:
            yield pickle.dumps(value)
        except Exception:  # anything may be raised by an object that cannot be pickled
            yield type(value).__qualname__.encode()


def _is_installed(value: FunctionType | type) -> bool:
    module = sys.modules.get(value.__module__)
    file = getattr(module, "__file__", None)
    return is_library(Path(file)) if file else value.__module__ in sys.builtin_module_names


def _parts(value: object) -> list[object] | None:
    """What the behaviour of `value` depends on, or None if it is opaque."""
    if isinstance(value, FunctionType):
        names = list(_names(value.__code__))
        used = [value.__globals__[name] for name in names if name in value.__globals__]
        imported = [source for name in names if name.isidentifier() for source in _sources(_own_files(name))]
        closure = list(inspect.getclosurevars(value).nonlocals.values())
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *used, *imported, *closure]
    if isinstance(value, type):
        own = {
            name: item for name, item in vars(value).items() if callable(item) or not name.startswith(("_abc", "__"))
        }
        return [*value.__bases__, own]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, Mapping):
        return [part for item in value.items() for part in item]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return list(value) if isinstance(value, list | tuple) else None


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
