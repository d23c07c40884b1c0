"""The commands that take a finished run, for use from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .common import console
from .common.errors import UsageError
from .common.process import importing
from .planning.plan import Request, check_numbers
from .plugin.registry import Registry
from .plugin.specs import Scorer, Spec, Strategy
from .storage.record import Record, read_record
from .training import execution
from .training.launch import Decorated, PathLike, data_arguments, load_registry, several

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
    if not request.data:
        raise UsageError("learn needs --data: a data set's name, a table, an .npz file or a folder of classes.")
    with console.quiet(quiet):
        record = execution.execute(continuation(saved, request, registry), with_model=True)
    warn_of_falls(record.old_classes)
    return record


def evaluate(
    run_dir: PathLike,
    data: PathLike,
    *,
    unknowns: PathLike | Sequence[PathLike] = (),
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
    if keep and limit.value is None:
        raise UsageError("This run has no scorer or no validation data, so there is no threshold to keep.")
    other = None if against is None else open_model(against, plugins, device)
    folder = None if data_dir is None else Path(data_dir)
    result = assess(model, data_arguments(data)[0], limit, data_arguments(unknowns), other, folder)
    if keep:
        limit.keep(model.record.folder)
        console.say(f"predict and export now use {limit.scorer} with the threshold {limit.value:.6g}.")
    return result


def discover(
    run_dir: PathLike,
    data: PathLike,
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
    groups = find_groups(model, data_arguments(data)[0], labels, None if data_dir is None else Path(data_dir))
    write_page(groups, write_worksheet(groups, model.transform, folder), model.transform, folder, model.record.folder)
    console.say(
        f"Of {len(groups.group):,} samples, the {(groups.group > 0).sum():,} most novel are in {groups.group.max():,} "
        f"groups, which {folder / PAGE} shows.\nIn {folder / FILE}, give a label to each row whose ask is 1. "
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
    from .inference import onnx

    checked = onnx.export(model, model.threshold(scorer, false_reject_rate, threshold), path)
    console.say(
        f"Wrote {path}, which answers as predict does on {checked} samples.\n"
        f"{model.transform.describe_input()}\n"
        "The softmax of logits is over the metadata's `classes`. A sample is unknown if score is above its `threshold`."
    )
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
