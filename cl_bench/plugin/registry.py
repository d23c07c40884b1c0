"""Discovery: every strategy, scenario, scorer and data set, built-in or not, comes through a pluggy hook."""

import functools
import os
import re
import sys
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Generic, TypeVar, cast

import pluggy

from ..common.errors import UsageError, one_line
from ..common.hashing import digest
from ..common.wording import suggest
from . import hookspecs, provenance, stock
from .code_hash import CodeHasher
from .combination import PLUS, combine
from .specs import Backbone, Dataset, Encoder, Metric, Network, Policy, Scenario, Scorer, Spec, Strategy, declared

KINDS: dict[str, type[Spec]] = {
    "strategies": Strategy,
    "scenarios": Scenario,
    "scorers": Scorer,
    "policies": Policy,
    "datasets": Dataset,
    "backbones": Backbone,
    "encoders": Encoder,
    "metrics": Metric,
}

S = TypeVar("S", bound=Spec)
N = TypeVar("N", bound=Network)

_ACTIVE: ContextVar["Registry"] = ContextVar("registry")


@dataclass
class Plugin:
    """An entry point, a file, or a spec passed from Python."""

    name: str
    distribution: str | None = None
    version: str | None = None
    specs: list[Spec] = field(default_factory=list)
    error: str | None = None
    module: ModuleType | None = None
    """None for a spec from Python."""
    _providers: dict[int, dict[str, str | None]] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name} ({self.distribution} {self.version})" if self.distribution else self.name

    def provider(self, spec: Spec) -> dict[str, str | None]:
        """The credit that a record gives it for `spec`. `code` decides a run's row, and `package` also its folder."""
        if id(spec) not in self._providers:
            code, package = self._hashes(spec)
            credit = {"distribution": self.distribution, "version": self.version}
            self._providers[id(spec)] = credit | {"code": code, "package": package}
        return self._providers[id(spec)]

    def _hashes(self, spec: Spec) -> tuple[str, str]:
        if self.module is not None and self.distribution == provenance.DISTRIBUTION:
            # What comes with the harness is held to its version, as the harness is to its protocol.
            version = f"{spec.name} {getattr(spec, 'version', 1)}"
            return digest([version.encode()]), provenance.hash_module(self.module)
        hasher = CodeHasher(
            provenance.package_files(self.module.__name__) if self.module else (), live=self.module is None
        )
        # The rest of a spec reaches the record itself.
        code = hasher.hash(*(getattr(spec, key, None) for key in ("build", "config", "labels", "fetch", "read")))
        if not hasher.readable:
            warnings.warn(
                f"The source of {spec.name} cannot be read, so no run of it is resumed or reused.", stacklevel=1
            )
            return code, uuid.uuid4().hex[:16]
        return code, code if self.module is None else provenance.hash_module(self.module)


@dataclass(frozen=True)
class Entry(Generic[S]):
    spec: S
    plugin: Plugin


@dataclass
class _Joined(Plugin):
    """Stands for the plugins of a combination's members."""

    members: Sequence[Entry[Strategy[Any]]] = ()

    @classmethod
    def of(cls, members: Sequence[Entry[Strategy[Any]]]) -> "_Joined":
        plugins = list({one.plugin.distribution or one.plugin.name: one.plugin for one in members}.values())
        installed = all(plugin.distribution for plugin in plugins)
        name, distribution, version = (
            " and ".join(str(getattr(plugin, key)) for plugin in plugins) for key in ("name", "distribution", "version")
        )
        return cls(name, distribution if installed else None, version if installed else None, members=members)

    def _hashes(self, spec: Spec) -> tuple[str, str]:
        credits = [member.plugin.provider(member.spec) for member in self.members]
        code, package = (digest(str(credit[key]).encode() for credit in credits) for key in ("code", "package"))
        return code, package


@dataclass
class _Avalanche(Plugin):
    """Stands for the library, whose strategies are held to its version."""

    def _hashes(self, spec: Spec) -> tuple[str, str]:
        code = digest([f"{spec.name} {self.version}".encode()])
        return code, code


def _entry_of(spec: S) -> Entry[S]:
    if isinstance(spec, stock.Stock) and spec.shipped:
        return Entry(spec, _Avalanche("avalanche", "avalanche-lib", metadata.version("avalanche-lib")))
    return Entry(spec, Plugin("python"))


def as_spec(value: Any) -> Any:
    """The spec of a decorated class or function, or of an Avalanche strategy. Anything else stands for itself."""
    return stock.spec_of(value) if stock.is_stock(value) else declared(value)


class Registry:
    def __init__(self, given: Sequence[Any] = ()) -> None:
        """Beside what is installed, it has what is `given`: files, specs, and decorated classes and functions."""
        points = sorted(metadata.entry_points(group=hookspecs.GROUP), key=lambda point: point.name)
        self.plugins = [_load_entry_point(point) for point in points]
        items = list(map(as_spec, given))
        for item in (item for item in items if not isinstance(item, Spec | str | os.PathLike)):
            raise UsageError(f"A plugin is a file, a spec, or a decorated class or function, not {item!r}.")
        self.files = list(dict.fromkeys(Path(item).resolve() for item in items if not isinstance(item, Spec)))
        self.plugins += map(_load_file, self.files)
        self.plugins += (replace(_entry_of(one).plugin, specs=[one]) for one in items if isinstance(one, Spec))

    @property
    def failures(self) -> list[str]:
        return [f"Plugin {plugin} did not load: {plugin.error}" for plugin in self.plugins if plugin.error]

    def entries(self, kind: type[S]) -> list[Entry[S]]:
        found = [Entry(spec, plugin) for plugin in self.plugins for spec in plugin.specs if isinstance(spec, kind)]
        # A later release may add a name that a third party has used all along, which then keeps it.
        taken = {entry.spec.name for entry in found if entry.plugin.distribution != provenance.DISTRIBUTION}
        kept = [e for e in found if e.plugin.distribution != provenance.DISTRIBUTION or e.spec.name not in taken]
        return sorted(kept, key=lambda entry: entry.spec.name)

    def has(self, kind: type[Spec], name: str) -> bool:
        """True if `get` knows the name."""
        names = name.split(PLUS) if kind is Strategy else [name]
        wanted = {part.strip() for part in names if not (kind is Strategy and part.startswith(stock.PREFIX))}
        return wanted <= {entry.spec.name for entry in self.entries(kind)}

    def network(self, kind: type[N], name: str, suits: Callable[[N], bool] = lambda _: True) -> Entry[N]:
        """Look up `name` or `name:argument`, or else the network that `suits` and whose pattern fits."""
        entries, first = self.entries(kind), name.partition(":")[0]
        fitting = [e.spec.name for e in entries if suits(e.spec) and re.fullmatch(e.spec.pattern or "", name)]
        named = any(entry.spec.name == first for entry in entries)
        entry = self.get(kind, first if named or not fitting else fitting[0])
        if not suits(entry.spec):
            raise UsageError(f"The {kind.kind} {name} is for another kind of data. Choose another, or leave it out.")
        return entry

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within the block, a network that is asked for by name is looked up here."""
        token = _ACTIVE.set(self)
        try:
            yield
        finally:
            _ACTIVE.reset(token)

    def get(self, kind: type[S], wanted: str | S) -> Entry[S]:
        """Look a name up. A spec stands for itself, and the names of strategies may be joined by a plus."""
        if isinstance(wanted, kind):
            return _entry_of(wanted)
        if issubclass(kind, Strategy) and PLUS in str(wanted):
            members = [self.get(Strategy, name.strip()) for name in str(wanted).split(PLUS)]
            return cast(Entry[S], Entry(combine([member.spec for member in members]), _Joined.of(members)))
        entries = self.entries(kind)
        matches = [entry for entry in entries if entry.spec.name == wanted]
        if not matches and issubclass(kind, Strategy) and str(wanted).startswith(stock.PREFIX):
            return cast(Entry[S], _entry_of(stock.named(str(wanted))))
        if len(matches) > 1:
            raise UsageError(
                f"The {kind.kind} {wanted} is provided by {' and by '.join(str(match.plugin) for match in matches)}. "
                "Rename it in one of them, or uninstall one."
            )
        if not matches:
            plural = next(word for word, value in KINDS.items() if value is kind)
            hint = suggest(str(wanted), (entry.spec.name for entry in entries))
            broken = " Some plugins did not load: see `cl-bench list plugins`." if self.failures else ""
            raise UsageError(f"There is no {kind.kind} {wanted!r}.{hint} `cl-bench list {plural}` shows them.{broken}")
        return matches[0]


def active_registry() -> Registry:
    """That of the current run or, outside one, that of the installed plugins."""
    return _ACTIVE.get(None) or Registry()


def _contents(plugin: Any) -> tuple[Any, list[Spec]]:
    """What to show to pluggy, and the decorated classes and functions of the plugin's own package."""
    if not isinstance(plugin, ModuleType):
        return plugin, []
    # pluggy looks into every attribute, which would wake a module that is loaded lazily.
    members = {name: value for name, value in vars(plugin).items() if not issubclass(type(value), ModuleType)}
    package = plugin.__name__.partition(".")[0]
    specs = {
        id(spec): spec
        for value in members.values()
        if (spec := declared(value)) is not value and value.__module__.partition(".")[0] == package
    }
    return SimpleNamespace(**members), list(specs.values())


def _collect(plugin: Any) -> list[Spec]:
    hooks, specs = _contents(plugin)
    # A manager for each plugin: a hook that raises then costs only its own plugin.
    manager = pluggy.PluginManager(hookspecs.GROUP)
    manager.add_hookspecs(hookspecs)
    manager.register(hooks)
    manager.check_pending()
    for plural, kind in KINDS.items():
        for spec in (spec for result in getattr(manager.hook, f"cl_bench_{plural}")() for spec in result):
            if not isinstance(spec, kind):
                raise TypeError(f"cl_bench_{plural} must yield cl_bench.{kind.__name__}, not {type(spec).__name__}")
            specs.append(spec)
    if not specs:
        raise ValueError("it provides nothing; use @cl_bench.strategy, or @cl_bench.hookimpl on a hook")
    return specs


def _load_entry_point(point: metadata.EntryPoint) -> Plugin:
    plugin = Plugin(point.name)
    if point.dist is not None:
        plugin.distribution, plugin.version = _identify(point.dist)
    try:
        plugin.specs = _collect(point.load())
    except (Exception, SystemExit) as error:
        plugin.error = one_line(error)
    plugin.module = sys.modules.get(point.module)
    return plugin


@functools.lru_cache(maxsize=1)
def _identify(distribution: metadata.Distribution) -> tuple[str, str]:
    fields = distribution.metadata
    return fields["Name"], fields["Version"]


def _load_file(file: Path) -> Plugin:
    if not file.is_file():
        raise UsageError(f"The plugin file {file} does not exist. Give --plugin the path of a .py file.")
    module = ModuleType(f"cl_bench_file_{digest([bytes(file)])}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # it may import its neighbours, as a script can
    try:
        # Compiled from the source: cached bytecode can miss an edit made within the same second.
        exec(compile(file.read_bytes(), file, "exec"), module.__dict__)
        specs = _collect(module)
    except (Exception, SystemExit) as error:
        raise UsageError(f"The plugin file {file} did not load: {one_line(error)}") from error
    return Plugin(file.name, specs=specs, module=module)
