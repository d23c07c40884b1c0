"""Opening a finished run, with the plugins that it needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import UsageError
from ..common.process import importing
from ..planning.plan import check_present
from ..plugin.registry import Registry
from ..plugin.specs import Scorer, Spec, Strategy
from ..storage.record_reader import read_record
from ..training.launch import Data, Decorated, PathLike, data_arguments, load_registry, several

if TYPE_CHECKING:
    from ..inference.model import TrainedModel
    from ..inference.saved import SavedRun

Loadable = PathLike | Spec | Decorated


def open_model(run_dir: PathLike, plugins: object, device: str, *data: Data) -> "TrainedModel":
    saved, registry = open_run(run_dir, plugins, device, *data)
    from ..inference.model import TrainedModel

    return TrainedModel(saved, registry)


def open_run(run_dir: PathLike, plugins: object, device: str, *data: Data) -> tuple["SavedRun", Registry]:
    """`data` is what the command will read. A file that is missing is refused before torch is imported."""
    record = read_record(Path(run_dir).expanduser())
    given = several(plugins)
    registry = load_registry(given)
    check_present((argument for part in data for argument in data_arguments(part)), registry)
    with importing():
        from ..inference.saved import SavedRun
        from ..training.devices import choose_device

    specs = [item for item in given if isinstance(item, Strategy | Scorer)]
    return SavedRun.open(record, registry, choose_device(str(device)), specs), registry


def one_argument(data: Data) -> str:
    if len(arguments := data_arguments(data)) != 1:
        raise UsageError(f"Give one table, folder, data frame or pair (x, y) as the data, not {len(arguments)}.")
    return arguments[0]
