"""The commands that take a finished run, for use from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .common import console
from .common.errors import UsageError
from .common.libraries import import_onnxruntime
from .common.process import importing
from .planning.options import configure, flatten
from .planning.plan import Request, check_numbers
from .plugin.config import Config
from .plugin.registry import Registry
from .plugin.specs import Scorer, Spec, Strategy
from .storage.record import Record, read_record
from .training import execution
from .training.launch import Data, Decorated, PathLike, data_arguments, load_registry, several

if TYPE_CHECKING:
    from .inference.model import TrainedModel
    from .inference.predictor import Predictor
    from .inference.saved import SavedRun

Loadable = PathLike | Strategy[Any] | Scorer[Any] | Decorated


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
    from .inference.predictor import Predictor

    return Predictor(saved, registry)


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
    from .inference.learn import continuation, warn_of_falls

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
        if (job := continuation(saved, request, registry, keep_validation=keep)) is None:
            return saved.record
        record = execution.execute(job, with_model=True)
    warn_of_falls(record.old_classes)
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
        data: The rows to take out, with the labels that they were learned with.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.
        data_dir: Where the named data sets are.
        out: Where runs go.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        quiet: Whether to hide what it says.

    Examples:
        >>> x, y = np.random.RandomState(0).randn(300, 2), np.array(["a", "b", "c"] * 100)
        >>> old = cl_bench.run("ncm", data=(x, y), quiet=True)
        >>> cl_bench.load(cl_bench.forget(old.folder, (x[y == "c"], y[y == "c"]), quiet=True).folder).classes
        ['a', 'b']
    """
    model = open_model(run_dir, plugins, device)
    from .inference.forget import forgotten

    with console.quiet(quiet):
        return forgotten(model, _one(data), None if data_dir is None else Path(data_dir), Path(out))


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
    from .inference.edit import edited

    with console.quiet(quiet):
        return edited(model, rename or {}, several(retire), Path(out))


def _one(data: Data) -> str:
    if len(arguments := data_arguments(data)) != 1:
        raise UsageError(f"Give one table, folder, data frame or pair (x, y) as the data, not {len(arguments)}.")
    return arguments[0]


def evaluate(
    run_dir: PathLike,
    data: Data,
    *,
    unknowns: Data = (),
    against: PathLike | None = None,
    scorer: str | None = None,
    false_reject_rate: float | None = None,
    threshold: float | None = None,
    keep: bool = False,
    plugins: Loadable | Sequence[Loadable] = (),
    data_dir: PathLike | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Do what `cl-bench evaluate` does, and return what its `--json` prints.

    Args:
        run_dir: The run's folder.
        data: Fresh labelled data. If it is split, only its test split is used.
        unknowns: Data of no class that was taught.
        against: The folder of another run, to compare each class with.
        scorer: The one that says what is unknown. By default it is the run's first.
        false_reject_rate: The share of the validation data that the threshold rejects.
        threshold: In place of a rate, the score above which a sample is unknown.
        keep: Whether `predict` and `export` use that scorer and threshold from now on.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.
        data_dir: Where the named data sets are.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.

    Examples:
        >>> record = cl_bench.run("ncm", "open-world-digits", quiet=True)
        >>> cl_bench.evaluate(record.folder, "digits")["accuracy"] == record.metrics.pooled_accuracy
        True
    """
    model = open_model(run_dir, plugins, device)
    from .inference.evaluate import assess

    limit = model.threshold(scorer, false_reject_rate, threshold)
    if keep and (limit.value is None or limit.scorer is None):
        raise UsageError("This run has no scorer or no validation data, so there is no threshold to keep.")
    other = None if against is None else open_model(against, plugins, device)
    folder = None if data_dir is None else Path(data_dir)
    result = assess(model, _one(data), limit, data_arguments(unknowns), other, folder)
    if keep:
        limit.keep(model.record.folder)
        console.say(f"predict and export now use {limit.scorer} with the threshold {limit.value:.6g}.")
    return result


def discover(
    run_dir: PathLike,
    data: Data,
    *,
    labels: int,
    output: PathLike,
    plugins: Loadable | Sequence[Loadable] = (),
    data_dir: PathLike | None = None,
    device: str = "auto",
) -> Path:
    """Do what `cl-bench discover` does, and return the path of `groups.csv`.

    Args:
        run_dir: The run's folder.
        data: Unlabelled data of the run's medium.
        labels: How many samples a person will label.
        output: The folder for `groups.csv` and `groups.html`.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.
        data_dir: Where the named data sets are.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.

    Examples:
        >>> record = cl_bench.run("ncm", "open-world-digits", quiet=True)
        >>> np.savez("inverted.npz", x=255 - data.Sources().load("digits").test.x)
        >>> cl_bench.discover(record.folder, "inverted.npz", labels=10, output="found").name
        'groups.csv'
    """
    model, folder = open_model(run_dir, plugins, device), Path(output).expanduser()
    from .inference.discover import find_groups
    from .inference.groups_page import PAGE, write_page
    from .inference.worksheet import check_folder, write_worksheet
    from .io.groups import FILE

    check_folder(folder)
    groups = find_groups(model, _one(data), labels, None if data_dir is None else Path(data_dir))
    write_page(groups, write_worksheet(groups, model.transform, folder), model, folder)
    console.say(
        f"Of {len(groups.group):,} samples, the {(groups.group > 0).sum():,} most novel are in {groups.group.max():,} "
        f"groups.\nLabel them in {folder / PAGE}, and save its sheet as {folder / FILE}; or fill in the rows of that "
        "file whose ask is 1.\n"
        f"Then: cl-bench learn {model.record.folder} --data {folder / FILE}"
    )
    return folder / FILE


def export(
    run_dir: PathLike,
    output: PathLike,
    *,
    scorer: str | None = None,
    false_reject_rate: float | None = None,
    threshold: float | None = None,
    plugins: Loadable | Sequence[Loadable] = (),
) -> Path:
    """Do what `cl-bench export` does, and return the file's path.

    Args:
        run_dir: The run's folder.
        output: The ONNX file to write.
        scorer: The one that says what is unknown. By default it is the run's first.
        false_reject_rate: The share of the validation data that the threshold rejects.
        threshold: In place of a rate, the score above which a sample is unknown.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.

    Examples:
        >>> record = cl_bench.run("ncm", "open-world-digits", quiet=True)
        >>> cl_bench.export(record.folder, "digits.onnx").name
        'digits.onnx'
    """
    path = Path(output).expanduser()
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise UsageError(f"{path} is no name for an ONNX file. Give one that ends in .onnx.")
    model = open_model(run_dir, plugins, "cpu")
    try:
        import_onnxruntime()
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise UsageError('export needs the extra export. In the checkout, run: pip install ".[export]"') from error
    from .inference.onnx.writing import export

    export(model, model.threshold(scorer, false_reject_rate, threshold), path)
    return path


def open_model(run_dir: PathLike, plugins: object, device: str) -> "TrainedModel":
    saved, registry = _open(run_dir, plugins, device)
    from .inference.model import TrainedModel

    return TrainedModel(saved, registry)


def _open(run_dir: PathLike, plugins: object, device: str) -> tuple["SavedRun", Registry]:
    record = read_record(Path(run_dir).expanduser())
    given = several(plugins)
    registry = load_registry([Path(item) for item in given if not isinstance(item, Spec)])
    with importing():
        from .inference.saved import SavedRun
        from .training.devices import choose_device

    specs = [item for item in given if isinstance(item, Strategy | Scorer)]
    return SavedRun.open(record, registry, choose_device(str(device)), specs), registry
