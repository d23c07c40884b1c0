"""The commands that make a new run from a finished one."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..common import console
from ..common.errors import UsageError
from ..planning.options import configure, flatten
from ..planning.plan import Request, check_numbers
from ..plugin.config import Config
from ..storage.record import Record
from ..training import execution
from ..training.launch import Data, PathLike, data_arguments, several
from .opening import Loadable, open_model


def learn(
    run_dir: PathLike,
    data: Data,
    *,
    options: Mapping[str, object] | None = None,
    plugins: Loadable | Sequence[Loadable] = (),
    data_dir: PathLike | None = None,
    out: PathLike = "runs",
    device: str = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> Record:
    """Do what `cl-bench learn` does, and return the new run's record, or the old one's if all the data was known.

    Args:
        run_dir: The folder of the run to go on from, which is left as it is.
        data: The new data: a path, a data frame or a pair `(x, y)`. Each item of a list is one more experience.
        options: Only `scenario.keep_validation`, which is otherwise as in the old run.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.
        data_dir: Where the named data sets are.
        out: Where runs go.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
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
    saved = (model := open_model(run_dir, plugins, device, data)).saved
    from ..inference.incoming import warn_of_changes
    from ..inference.learn import continuation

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
    given = flatten(options or {})
    if other := [key for key in given if key != "scenario.keep_validation"]:
        raise UsageError(f"learn has the options of the old run, and cannot set {other[0]}. Start a new run for that.")
    keep = configure(_LearnOptions, "scenario", given).keep_validation
    if not request.data:
        raise UsageError("learn needs --data: a data set's name, a table, an .npz file or a folder of classes.")
    with console.quiet(quiet):
        if (job := continuation(model, saved, request, keep_validation=keep)) is None:
            return saved.record
        record = execution.execute(job, with_model=True)
    warn_of_changes(record)
    return record


class _LearnOptions(Config):
    keep_validation: bool | None = None


def forget(
    run_dir: PathLike,
    data: Data,
    *,
    plugins: Loadable | Sequence[Loadable] = (),
    data_dir: PathLike | None = None,
    out: PathLike = "runs",
    device: str = "auto",
    quiet: bool = False,
) -> Record:
    """Do what `cl-bench forget` does, and return the new run's record.

    Args:
        run_dir: The folder of the run to go on from, which is left as it is.
        data: The rows to take out, with the labels that they were learned with. A list takes out all its items.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.
        data_dir: Where the named data sets are.
        out: Where runs go.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        quiet: Whether to hide what it says.

    Examples:
        >>> x, y = np.random.RandomState(0).randn(300, 2), np.array(["a", "b", "c"] * 100)
        >>> old = cl_bench.run("ncm", data=(x, y), quiet=True)
        >>> cl_bench.load(cl_bench.forget(old.folder, (x[y == "c"], y[y == "c"]), quiet=True).folder).classes
        ['a', 'b']
    """
    if not (arguments := data_arguments(data)):
        raise UsageError("forget needs --data: the rows to take out, with their labels.")
    model = open_model(run_dir, plugins, device, data)
    from ..inference.forget import forgotten

    with console.quiet(quiet):
        return forgotten(model, arguments, None if data_dir is None else Path(data_dir), Path(out))


def edit(
    run_dir: PathLike,
    *,
    rename: Mapping[str, str] | None = None,
    retire: str | Sequence[str] = (),
    plugins: Loadable | Sequence[Loadable] = (),
    out: PathLike = "runs",
    quiet: bool = False,
) -> Record:
    """Do what `cl-bench edit` does, and return the new run's record.

    Args:
        run_dir: The folder of the run to go on from, which is left as it is.
        rename: The new name of each class that gets one. Classes that end with one name are merged.
        retire: The classes whose samples are to be answered as unknown.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.
        out: Where runs go.
        quiet: Whether to hide what it says.

    Examples:
        >>> old = cl_bench.run("ncm", "open-world-digits", quiet=True)
        >>> new = cl_bench.edit(old.folder, rename={"0": "low", "1": "low"}, retire=["2"], quiet=True)
        >>> cl_bench.load(new.folder).classes[:3]
        ['low', '3', '4']
    """
    model = open_model(run_dir, plugins, "cpu")
    from ..inference.edit import edited

    with console.quiet(quiet):
        return edited(model, rename or {}, several(retire), Path(out))
