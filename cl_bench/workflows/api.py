"""The commands, for use from Python."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common import console
from ..common.errors import UsageError
from ..engine import runner
from ..engine.job import prepare
from ..interface.specs import Scenario, Scorer, Spec, Strategy, declared
from ..planning.configfile import ConfigFile
from ..planning.options import flatten
from ..planning.plan import Request, check_numbers, resolve
from ..planning.registry import Registry
from ..results.publish import publish
from ..results.record import Record, read_record

if TYPE_CHECKING:
    from ..trained.predictor import Predictor
    from ..trained.saved import SavedRun

PathLike = str | os.PathLike[str]
Decorated = Callable[..., Any]
Loadable = PathLike | Strategy[Any] | Scorer[Any] | Decorated


def several(value: object) -> list[Any]:
    """One name or path may stand for a list of one, and a decorated class or function for its spec."""
    return list(map(declared, value if isinstance(value, list | tuple) else [value]))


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
    strategy: str | Strategy[Any] | Decorated,
    scenario: str | Scenario[Any],
    *,
    seed: int = 0,
    preset: str = "standard",
    scorers: str | Scorer[Any] | Decorated | Sequence[str | Scorer[Any] | Decorated] | None = None,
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
    """Do what `cl-bench run` does, and return the record.

    An unfinished run is resumed, and a finished one is returned at once. Raises `UsageError` for what the caller can
    fix, and `RunError` if the run fails.

    Args:
        strategy: A name, a spec or a decorated class.
        scenario: A name or a spec.
        seed: One seed gives one result.
        preset: `smoke`, `standard` or `paper`.
        scorers: Names, specs or decorated functions. By default they are the strategy's, or the scenario's.
        data: Your own data, for a scenario that takes it.
        options: The keys and values of `--set`.
        config: A TOML file of options.
        plugins: Files to load plugins from.
        data_dir: Where the named data sets are.
        out: Where runs go.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        threads: The number of CPU threads.
        quiet: Whether to hide the progress.
        risk: The experience, counted from 1, whose forgetting is analysed.
        wandb: The project to publish to.

    Examples:
        >>> record = cl_bench.run("replay", "split-digits", options={"train.memory": 100}, preset="smoke", quiet=True)
        >>> record.cost.stored_samples
        100
    """
    request = Request(
        strategy=declared(strategy),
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
        record = runner.execute(prepare(resolve(request, load_registry(request.plugins))))
        if wandb is not None:
            publish(wandb, runs=[record])
    return record


def load(
    run_dir: PathLike,
    *,
    plugins: Loadable | Sequence[Loadable] = (),
    device: str = "auto",
) -> "Predictor":
    """Open a finished run for prediction.

    Args:
        run_dir: The run's folder.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.

    Examples:
        >>> record = cl_bench.run("patch-lda", "open-world-digits", options={"strategy.filters": 8}, quiet=True)
        >>> cl_bench.load(record.folder).classes[:3]
        ['0', '1', '2']
    """
    saved, registry = _open(run_dir, plugins, device)
    from ..trained.predictor import Predictor

    return Predictor(saved, registry)


def learn(
    run_dir: PathLike,
    data: PathLike | Sequence[PathLike],
    *,
    plugins: Loadable | Sequence[Loadable] = (),
    data_dir: PathLike | None = None,
    out: PathLike = "runs",
    device: str = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> Record:
    """Do what `cl-bench learn` does, and return the new run's record.

    Args:
        run_dir: The folder of the run to go on from, which is left as it is.
        data: The new data. Each item is one more experience.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.
        data_dir: Where the named data sets are.
        out: Where runs go.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        threads: The number of CPU threads.
        quiet: Whether to hide the progress.

    Examples:
        >>> points = np.random.RandomState(0).randn(1000, 2)
        >>> np.savez("old.npz", x=points, y=np.where(points[:, 0] > 0, "right", "left"))
        >>> np.savez("new.npz", x=points + 9, y=["far"] * 1000)
        >>> old = cl_bench.run("patch-lda", "split", data="old.npz", quiet=True)
        >>> cl_bench.learn(old.folder, "new.npz", quiet=True).scenario.classes
        ['left', 'right', 'far']
    """
    saved, registry = _open(run_dir, plugins, device)
    from ..trained.continuation import continuation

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
        return runner.execute(continuation(saved, request, registry))


def _open(run_dir: PathLike, plugins: object, device: str) -> tuple["SavedRun", Registry]:
    record = read_record(Path(run_dir).expanduser())
    given = several(plugins)
    registry = load_registry([Path(item) for item in given if not isinstance(item, Spec)])
    from ..engine.devices import choose_device
    from ..trained.saved import SavedRun

    specs = [item for item in given if isinstance(item, Strategy | Scorer)]
    return SavedRun.open(record, registry, choose_device(str(device)), specs), registry
