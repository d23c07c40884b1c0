"""The commands, for use from Python."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import console
from .configfile import ConfigFile
from .engine import runner
from .errors import UsageError
from .options import flatten
from .plan import Request, check_numbers, resolve
from .registry import Registry
from .results.publish import publish
from .results.record import Record, read_record
from .specs import Scenario, Scorer, Spec, Strategy

if TYPE_CHECKING:
    from .engine.predictor import Predictor
    from .engine.saved import SavedRun

PathLike = str | os.PathLike[str]


def several(value: object) -> list[Any]:
    """One name or path may stand for a list of one."""
    return list(value) if isinstance(value, list | tuple) else [value]


def data_arguments(data: object) -> list[str]:
    """As `--data` takes them. A `Path` drops the ./ that tells it from a data set's name, so that is put back."""
    return [
        item if isinstance(item, str) else f"{'' if Path(item).is_absolute() else './'}{item}" for item in several(data)
    ]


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
    risk: int | None = None,
    wandb: str | None = None,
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
        data=data_arguments(data),
        options=flatten(options or {}),
        plugins=[Path(file) for file in several(plugins)],
        data_dir=None if data_dir is None else Path(data_dir),
        out=Path(out),
        device=str(device),
        threads=threads,
        risk=risk,
    )
    request = ConfigFile.read(None if config is None else Path(config)).apply(request)
    with console.quiet(quiet):
        record = runner.execute(runner.prepare(resolve(request, load_registry(request.plugins))))
        if wandb is not None:
            publish(wandb, runs=[record])
    return record


def load(
    run_dir: PathLike,
    *,
    plugins: PathLike | Strategy[Any] | Scorer[Any] | Sequence[PathLike | Strategy[Any] | Scorer[Any]] = (),
    device: str = "auto",
) -> "Predictor":
    """Open a finished run for prediction. `plugins` are the files or specs that it was trained with, if any."""
    saved, registry = _open(run_dir, plugins, device)
    from .engine.predictor import Predictor

    return Predictor(saved, registry)


def learn(
    run_dir: PathLike,
    data: PathLike | Sequence[PathLike],
    *,
    plugins: PathLike | Strategy[Any] | Scorer[Any] | Sequence[PathLike | Strategy[Any] | Scorer[Any]] = (),
    data_dir: PathLike | None = None,
    out: PathLike = "runs",
    device: str = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> Record:
    """Do what `cl-bench learn` does, and return the new run's record."""
    saved, registry = _open(run_dir, plugins, device)
    from .engine.sequel import sequel

    request = Request(
        strategy=saved.strategy.spec,
        scenario=saved.record.scenario.name,
        data=data_arguments(data),
        data_dir=None if data_dir is None else Path(data_dir),
        out=Path(out),
        device=str(device),
        threads=threads,
    )
    check_numbers(request)
    if not request.data:
        raise UsageError("learn needs --data: a data set's name, an .npz file or a folder of classes.")
    with console.quiet(quiet):
        return runner.execute(sequel(saved, request, registry))


def _open(run_dir: PathLike, plugins: object, device: str) -> tuple["SavedRun", Registry]:
    record = read_record(Path(run_dir).expanduser())
    given = several(plugins)
    registry = load_registry([Path(item) for item in given if not isinstance(item, Spec)])
    from .engine.devices import choose_device
    from .engine.saved import SavedRun

    specs = [item for item in given if isinstance(item, Strategy | Scorer)]
    return SavedRun.open(record, registry, choose_device(str(device)), specs), registry
