"""A hash of the source that one spec can reach. Its neighbours, its comments and its layout are no part of it.

Stored records hold these hashes, and `verify --rerun` compares them. So a change here must leave each hash as it is.
"""

import ast
import copy
import dataclasses
import functools
import importlib.util
import linecache
import pickle
import sys
import uuid
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from pydantic import BaseModel

from ..common.hashing import digest
from .provenance import is_library
from .specs import DECLARED

_Import = ast.Import | ast.ImportFrom
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_STAND_INS: weakref.WeakKeyDictionary[FunctionType, bytes] = weakref.WeakKeyDictionary()


@functools.lru_cache(256)
def _parse(source: str | bytes) -> ast.Module:
    """Without docstrings. A module with a syntax error counts as its text: importing it reports the error."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return ast.Module([ast.Expr(ast.Constant(source))], [])
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | _Definition):
            node.body = [s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]
    return tree


def _bound(statement: ast.AST) -> set[str]:
    """The names that a statement of a module gives a value to."""
    if isinstance(statement, _Definition):
        return {statement.name}
    if isinstance(statement, ast.alias):
        return {statement.asname or statement.name.partition(".")[0]}
    if isinstance(statement, ast.Name):
        return {statement.id} if isinstance(statement.ctx, ast.Store) else set()
    return {name for child in ast.iter_child_nodes(statement) for name in _bound(child)}


def _module_file(base: Path) -> Path | None:
    return next((file for file in (base / "__init__.py", base.with_name(f"{base.name}.py")) if file.is_file()), None)


def _locate(module: str, level: int, origin: Path) -> Path | None:
    """Where a module is, as a path without a suffix. It is not imported, which might load torch."""
    if level:
        return origin.parents[level - 1].joinpath(*filter(None, module.split(".")))
    top, *rest = module.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    folders = list(spec.submodule_search_locations or ()) if spec else []
    if folders:
        return Path(folders[0], *rest)
    return Path(spec.origin).with_suffix("") if spec and spec.origin and spec.has_location else None


class CodeHasher:
    """`package` holds the files of an installed plugin, which are its own code though they lie among the libraries.

    With `live`, a function's globals count by their values, as in a notebook. Otherwise they count by their source.
    """

    def __init__(self, package: Iterable[Path] = (), *, live: bool) -> None:
        self._package = {file.resolve() for file in package}
        self._live = live
        self._seen: dict[object, object] = {}
        self.readable = True
        """False once a function has been met whose source cannot be read."""

    def hash(self, *values: object) -> str:
        return digest(self._value(values))

    def _is_own(self, file: str | Path) -> bool:
        path = Path(file)
        return path.resolve() in self._package or not (is_library(path) or str(file).startswith("<frozen"))

    def _is_new(self, key: object, value: object = None) -> bool:
        new = key not in self._seen
        self._seen[key] = value  # which keeps it alive, and so its id its own
        return new

    def _value(self, value: Any) -> Iterator[bytes]:
        if isinstance(value, str | bytes | int | float | None):
            yield repr(value).encode()
        elif not self._is_new(id(value), value):
            return
        elif isinstance(value, ModuleType):
            file = vars(value).get("__file__")
            yield from self._name(Path(file), None) if file else ()
        elif isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, type):
            yield from self._class(value)
        elif (parts := _parts(value)) is not None:
            for part in parts:
                yield from self._value(part)
        else:
            yield from self._value(type(value))
            try:
                yield pickle.dumps(value)
            except Exception:  # anything may be raised by an object that cannot be pickled
                yield type(value).__qualname__.encode()

    def _function(self, function: FunctionType) -> Iterator[bytes]:
        code = function.__code__
        if not self._is_own(code.co_filename):
            yield code.co_qualname.encode()
            yield from self._value(getattr(function, "__wrapped__", None))
            return
        linecache.checkcache(code.co_filename)
        tree = _parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
        nodes = [node for node in ast.walk(tree) if _start(node) == (code.co_name, code.co_firstlineno)]
        if not nodes:
            self.readable = False
            yield _STAND_INS.setdefault(function, uuid.uuid4().bytes)
        for node in map(copy.copy, nodes):
            vars(node).update(decorator_list=[], returns=None)
            yield from self._node(node, Path(code.co_filename), follow_names=not self._live)
            used = [function.__globals__[name] for name in _names(node) if self._live and name in function.__globals__]
            yield from self._value(used)
        closure = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
        yield from self._value([function.__defaults__, function.__kwdefaults__, closure])

    def _class(self, kind: type) -> Iterator[bytes]:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        if not self._is_own(file) if file else kind.__module__ in sys.builtin_module_names:
            yield kind.__qualname__.encode()
        elif file and not self._live and "<locals>" not in kind.__qualname__:
            yield from self._name(Path(file), kind.__qualname__.partition(".")[0])
        else:
            yield from self._value([*kind.__bases__, dict(_members(kind))])

    def _node(self, node: ast.AST, file: Path, *, follow_names: bool = True) -> Iterator[bytes]:
        yield ast.dump(node).encode()
        for name in _names(node) if follow_names else ():
            yield from self._name(file, name)
        for inner in ast.walk(node):
            if isinstance(inner, _Import):
                for alias in inner.names:
                    yield from self._import(inner, alias, file)

    def _name(self, file: Path, name: str | None) -> Iterator[bytes]:
        """What defines `name` in a module, and whatever else the module does on import. None stands for all of it."""
        if file.suffix != ".py" or not self._is_own(file) or not self._is_new((file, name)):
            return
        for statement in _parse(file.read_bytes()).body:
            if isinstance(statement, _Import):
                for alias in statement.names:
                    if name is None or {name, "*"} & _bound(alias):
                        yield from self._import(statement, alias, file)
            elif _bears_on(statement, name) and self._is_new(id(statement), statement):
                yield from self._node(statement, file)

    def _import(self, statement: _Import, alias: ast.alias, origin: Path) -> Iterator[bytes]:
        whole = isinstance(statement, ast.Import)
        module, level = (
            (alias.name, 0) if isinstance(statement, ast.Import) else (statement.module or "", statement.level)
        )
        yield f"{module} {alias.name}".encode()
        base = _locate(module, level, origin)
        if base is None:
            return
        if not whole and (submodule := _module_file(base / alias.name)):
            yield from self._name(submodule, None)
        elif file := _module_file(base):
            yield from self._name(file, None if whole or alias.name == "*" else alias.name)


def _bears_on(statement: ast.stmt, name: str | None) -> bool:
    if isinstance(statement, ast.If) and "__name__" in _names(statement.test):
        return False  # it runs only in a script
    bound = _bound(statement)
    return name is None or name in bound or not bound


def _names(node: ast.AST) -> list[str]:
    return list(dict.fromkeys(inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)))


def _start(node: ast.AST) -> tuple[str, int] | None:
    """The name and first line that the code of a function has."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return node.name, min(part.lineno for part in (node, *node.decorator_list))
    return ("<lambda>", node.lineno) if isinstance(node, ast.Lambda) else None


def _members(kind: type) -> Iterator[tuple[str, object]]:
    """What a class's author wrote into it, and not what pydantic, dataclasses or namedtuple added."""
    generates = dataclasses.is_dataclass(kind) or issubclass(kind, tuple)
    for name, member in vars(kind).items():
        if isinstance(member, FunctionType | staticmethod | classmethod | property):
            function = getattr(member, "__wrapped__", member)
            if not (generates and isinstance(function, FunctionType) and function.__code__.co_filename == "<string>"):
                yield name, member
        elif not (issubclass(kind, BaseModel) or name.startswith(("_abc", "__", DECLARED))):
            yield name, member


def _parts(value: object) -> list[object] | None:
    """What the behaviour of `value` depends on, or None if it is opaque."""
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
