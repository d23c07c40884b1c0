"""The commands that use a model as it is."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common import console
from ..common.errors import UsageError
from ..training.launch import Data, PathLike, data_arguments
from .opening import Loadable, one_argument, open_model, open_run

if TYPE_CHECKING:
    from ..inference.predictor import Predictor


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
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.

    Examples:
        >>> record = cl_bench.run("patch-lda", "open-world-digits", options={"strategy.filters": 8}, quiet=True)
        >>> cl_bench.load(record.folder).classes[:3]
        ['0', '1', '2']
    """
    saved, registry = open_run(run_dir, plugins, device)
    from ..inference.predictor import Predictor

    return Predictor(saved, registry)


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
        false_reject_rate: The share of known samples that the threshold rejects. With `keep`, it is set on `data`.
        threshold: In place of a rate, the score above which a sample is unknown.
        keep: Whether `predict` and `export` use that scorer and threshold from now on.
        plugins: The files, specs or decorated classes that it was trained with, if they are not installed.
        data_dir: Where the named data sets are.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.

    Examples:
        >>> record = cl_bench.run("ncm", "open-world-digits", quiet=True)
        >>> cl_bench.evaluate(record.folder, "digits")["accuracy"] == record.metrics.pooled_accuracy
        True
    """
    model = open_model(run_dir, plugins, device, data, unknowns)
    from ..inference.evaluate import answers_to_known, assess

    folder, answers = None if data_dir is None else Path(data_dir), None
    if keep and false_reject_rate is not None and (answers := answers_to_known(model, one_argument(data), folder)):
        model.calibration = model.calibration.set_on(answers)
    limit = model.threshold(scorer, false_reject_rate, threshold)
    if keep and (limit.value is None or limit.scorer is None):
        raise UsageError("This run has no scorer or no validation data, so there is no threshold to keep.")
    other = None if against is None else open_model(against, plugins, device)
    result = assess(model, one_argument(data), limit, data_arguments(unknowns), other, folder)
    if keep:
        limit.keep(model.record.folder, answers)
        basis = f", which is set on these {len(answers):,} known samples" if answers else ""
        console.say(f"predict and export now use {limit.scorer} with the threshold {limit.value:.6g}{basis}.")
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
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.

    Examples:
        >>> record = cl_bench.run("ncm", "open-world-digits", quiet=True)
        >>> np.savez("inverted.npz", x=255 - data.Sources().load("digits").test.x)
        >>> cl_bench.discover(record.folder, "inverted.npz", labels=10, output="found").name
        'groups.csv'
    """
    model, folder = open_model(run_dir, plugins, device, data), Path(output).expanduser()
    from ..inference.discover import find_groups
    from ..inference.groups_page import PAGE, write_page
    from ..inference.worksheet import check_folder, write_worksheet
    from ..io.groups import FILE

    check_folder(folder)
    groups = find_groups(model, one_argument(data), labels, None if data_dir is None else Path(data_dir))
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
        import onnxruntime  # noqa: F401
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise UsageError('export needs the extra export. In the checkout, run: pip install ".[export]"') from error
    from ..inference.onnx.writing import export

    export(model, model.threshold(scorer, false_reject_rate, threshold), path)
    return path
