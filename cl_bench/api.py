"""The commands, for use from Python."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import console
from .configfile import ConfigFile
from .engine import runner
from .options import flatten
from .plan import Request, resolve
from .registry import Registry
from .results.record import Record
from .specs import Scenario, Scorer, Strategy

PathLike = str | os.PathLike[str]


def several(value: object) -> list[Any]:
    """One name or path may stand for a list of one."""
    return list(value) if isinstance(value, list | tuple) else [value]


def load_registry(plugins: Sequence[Path]) -> Registry:
    registry = Registry(plugins)
    for failure in registry.failures:
        warnings.warn(failure, stacklevel=1)
    return registry


def run(
    strategy: str | Strategy[Any],
    scenario: str | Scenario[Any],
    *,
    seed: int = 0,
    preset: str = "standard",
    scorers: str | Scorer[Any] | Sequence[str | Scorer[Any]] | None = None,
    data: PathLike | Sequence[PathLike] = (),
    options: Mapping[str, object] | None = None,
    config: PathLike | None = None,
    plugins: PathLike | Sequence[PathLike] = (),
    data_dir: PathLike | None = None,
    out: PathLike = "runs",
    device: str = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> Record:
    """Do what `cl-bench run` does, and return the record. `options` holds the keys and values of `--set`.

    An unfinished run is resumed, and a finished one is returned at once. Raises `UsageError` for what the caller can
    fix, and `RunError` if the run fails.
    """
    request = Request(
        strategy=strategy,
        scenario=scenario,
        seed=seed,
        preset=preset,
        scorers=None if scorers is None else several(scorers),
        data=[os.fspath(item) for item in several(data)],
        options=flatten(options or {}),
        plugins=[Path(file) for file in several(plugins)],
        data_dir=None if data_dir is None else Path(data_dir),
        out=Path(out),
        device=str(device),
        threads=threads,
    )
    request = ConfigFile.read(None if config is None else Path(config)).apply(request)
    with console.quiet(quiet):
        return runner.execute(runner.prepare(resolve(request, load_registry(request.plugins))))
