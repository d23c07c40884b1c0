"""A bundle: the folder in which runs are sent to a leaderboard. Its verdict lies beside it."""

import hashlib
import itertools
import os
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from ..common.console import plain
from ..common.errors import UsageError
from ..common.files import read_file, write_text
from ..common.models import Model

MANIFEST = "bundle.json"
SEEDS = (0, 1, 2)
RUNS, TUNING, PLUGINS = "records", "tuning", "plugins"
NO_PLAIN_FILE = "no plain file"
MAX_FILES, MAX_BYTES = 100_000, 2**31

Status = Literal["reported", "checked", "reproduced"]


class Manifest(Model):
    format: Literal[1]
    strategy: str
    plugins: list[list[str]]
    """For each plugin that came as a file: that file, and then the modules that it imports."""
    requirements: list[str]
    commands: dict[str, str]
    """For each run's folder, the command that repeats it."""
    files: dict[str, str]
    """The SHA-256 of every other file."""


class Verdict(Model):
    bundle: str
    """The hash of the bundle that it is about."""
    status: Status
    problems: list[str] = Field(default_factory=list)
    remarks: list[str] = Field(default_factory=list)
    rerun: bool = False
    refuted: list[str] = Field(default_factory=list)
    """The SHA-256 of each record that a rerun has contradicted. It fails any bundle that still has it."""


def is_bundle(folder: Path) -> bool:
    """One that has been verified stays a bundle, whatever is taken out of it."""
    return ((folder / MANIFEST).is_file() and (folder / RUNS).is_dir()) or bool(
        folder.name and verdict_file(folder).is_file()
    )


def read_manifest(bundle: Path) -> Manifest:
    return Manifest.model_validate_json(read_file(bundle / MANIFEST))


def _is_litter(name: str) -> bool:
    """What a file manager or Python leaves in a folder, and nothing here reads."""
    return name.startswith(".") or name.endswith(".pyc")


def hashes(bundle: Path) -> dict[str, str]:
    """The SHA-256 of each file, by its place in the bundle. A link has none, and is not followed."""
    found, size = {}, 0
    for folder, folders, files in os.walk(bundle):
        for path in (Path(folder, name) for name in (*itertools.filterfalse(_is_litter, files), *folders)):
            place = plain(path.relative_to(bundle).as_posix())  # a name need not be UTF-8
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                found[place] = NO_PLAIN_FILE
            elif path.is_file():
                size += path.stat().st_size
                if size > MAX_BYTES or len(found) >= MAX_FILES:
                    raise UsageError(f"{bundle} has over {MAX_FILES:,} files or 2 GiB, the limits for a bundle.")
                found[place] = hashlib.sha256(read_file(path)).hexdigest()
    return dict(sorted(found.items()))


def hash_of(files: dict[str, str]) -> str:
    return hashlib.sha256(ascii(sorted(files.items())).encode()).hexdigest()


def verdict_file(bundle: Path) -> Path:
    bundle = Path(os.path.abspath(bundle))  # noqa: PTH100 (`resolve` would follow a link to another folder)
    return bundle.with_name(f"{bundle.name}.verdict.json")


def latest_verdict(bundle: Path) -> Verdict | None:
    """The bundle may have changed since."""
    try:
        return Verdict.model_validate_json(verdict_file(bundle).read_bytes())
    except (OSError, ValidationError):
        return None


def read_verdict(bundle: Path) -> Verdict | None:
    """A change to the bundle takes a good verdict away. A bad one holds until the bundle is verified again."""
    verdict = latest_verdict(bundle)
    return verdict if verdict and (verdict.problems or verdict.bundle == hash_of(hashes(bundle))) else None


def write_verdict(bundle: Path, verdict: Verdict) -> None:
    write_text(verdict_file(bundle), verdict.model_dump_json(indent=1) + "\n")
