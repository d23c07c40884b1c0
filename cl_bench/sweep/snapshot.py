"""The plugins' code as it was when a sweep began, so that editing it does not change the runs still to come."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..common.errors import UsageError
from ..common.files import atomic
from ..common.hashing import digest
from ..planning.plan import Request
from ..plugin import provenance
from ..plugin.registry import Registry


@dataclass(frozen=True)
class Snapshot:
    sources: Mapping[str, bytes]
    """Each source file, by its path below the snapshot's folder. Each folder at the top is one to import from."""
    plugins: Sequence[str]
    """Those that are `--plugin` files."""
    homes: Mapping[str, str]
    """Where each of the snapshot's folders was copied from."""

    @classmethod
    def take(cls, files: Sequence[Path], registry: Registry | None = None) -> "Snapshot":
        """Of the `--plugin` files and the user's modules they import; with `registry`, of editable packages too."""
        files = list(dict.fromkeys(file.resolve() for file in files))
        places = {file: Path(file.name) for file in files}
        modules = [p.module for p in registry.plugins if p.distribution != provenance.DISTRIBUTION] if registry else []
        names = {module.__name__.partition(".")[0] for module in modules if module is not None}
        try:
            for file in files:
                if str(file.parent) not in sys.path:
                    sys.path.append(str(file.parent))
            places |= {
                file: place for file, place in provenance.own_sources(files, names).items() if file not in places
            }
            roots = {file: digest([bytes(file.parents[len(place.parts) - 1])]) for file, place in places.items()}
            sources = {f"{roots[file]}/{place.as_posix()}": file.read_bytes() for file, place in places.items()}
        except OSError as error:
            raise UsageError(f"Cannot read the plugin file {error.filename}: {error.strerror}.") from error
        homes = {(roots[file] / place.parent).as_posix(): str(file.parent) for file, place in places.items()}
        return cls(sources, [f"{roots[file]}/{file.name}" for file in files], homes)

    def unpack(self, parent: Path, request: Request) -> tuple[Request, list[str]]:
        """The request with the copies as its plugins, and the folders to import from first."""
        folder = parent / digest(part for name, source in self.sources.items() for part in (name.encode(), source))
        for name, source in self.sources.items():
            if not (folder / name).exists():
                with atomic(folder / name) as file:
                    file.write(source)
        for name, home in self.homes.items():  # a plugin may read files that lie beside it
            for other in (
                other for other in Path(home).glob("*") if other.suffix != ".py" and other.name != "__pycache__"
            ):
                with suppress(OSError):
                    (folder / name / other.name).symlink_to(other)
        roots = dict.fromkeys(str(folder / name.partition("/")[0]) for name in self.sources)
        return replace(request, plugins=[folder / name for name in self.plugins]), list(roots)
