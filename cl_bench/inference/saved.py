"""A finished run, opened again: for `predict` and `learn`."""

import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from ..common.errors import UsageError, one_line
from ..data.arrays import Samples
from ..data.preprocessing import Preprocessing
from ..planning import options
from ..planning.plan import Configured, under_recipe
from ..plugin.config import Train
from ..plugin.learner import Context
from ..plugin.registry import Registry
from ..plugin.specs import Configurable, Scorer, Strategy
from ..storage import checkpoint
from ..storage.checkpoint import VALIDATION, Checkpoint
from ..storage.migrations.checkpoints import migrate_checkpoint
from ..storage.migrations.records import removed_options
from ..storage.record import OpenSet, PluginInfo, Record
from ..storage.run_folder import CHECKPOINT

S = TypeVar("S", bound=Configurable[Any])


@dataclass(frozen=True)
class SavedRun:
    record: Record
    content: Checkpoint
    context: Context
    strategy: Configured[Strategy[Any]]
    scorers: list[Configured[Scorer[Any]]]
    preprocessing: Preprocessing
    folder: Path | None
    """None for a run that exists only in memory."""

    @classmethod
    def open(
        cls, record: Record, registry: Registry, device: torch.device, specs: Sequence[Configurable[Any]] = ()
    ) -> "SavedRun":
        file = record.folder / CHECKPOINT
        remedy = "Restore it, or move it away if it is there and repeat the command that trained it."
        stored = checkpoint.load(file, remedy)
        if (stored["config_hash"], stored["seed"]) != (record.config_hash, record.seed):
            raise UsageError(f"The checkpoint {file} belongs to another run than the record beside it. {remedy}")
        return replace(cls.of(record, stored, registry, device, specs), folder=record.folder)

    @classmethod
    def of(
        cls,
        record: Record,
        stored: dict[str, Any],
        registry: Registry,
        device: torch.device,
        specs: Sequence[Configurable[Any]] = (),
    ) -> "SavedRun":
        content, record = migrate_checkpoint(stored, record)
        context = Context(
            **content.context,
            train=Train.model_validate(record.train),
            device=device,
        )
        if context.num_labels is None or context.task_labels:
            reason = "needs a task id with each sample" if context.task_labels else "was trained without labels"
            raise UsageError(f"The model in {record.folder} {reason}, so it cannot classify a sample by itself.")

        def part(kind: type[S], name: str, info: PluginInfo | OpenSet) -> Configured[S]:
            given = [spec for spec in specs if isinstance(spec, kind) and spec.name == name]
            if not given and not registry.has(kind, name):
                package = info.provider.distribution
                remedy = f"Install {package}." if package else "Give its file with --plugin or, from Python, its spec."
                raise UsageError(f"This run needs the {kind.kind} {name}, which is not loaded. {remedy}")
            entry = registry.get(kind, given[0] if given else name)
            if (
                not given
                and info.provider.distribution is None
                and info.provider.code not in entry.plugin.provider(entry.spec).values()
            ):
                warnings.warn(f"The code of {name} has changed since this run was trained.", stacklevel=1)
            recorded = options.flatten(options.as_recorded(entry.spec.config, info.config), f"{kind.kind}.")
            values = {key: value for key, value in recorded.items() if key not in removed_options(record)}
            return Configured(entry.spec, options.configure(entry.spec.config, kind.kind, values), entry.plugin)

        strategy, train = under_recipe(part(Strategy, record.strategy.name, record.strategy), context.train)
        context = replace(context, train=train)
        scorers = [part(Scorer, name, info) for name, info in record.open_set.items()]
        return cls(record, content, context, strategy, scorers, Preprocessing.from_dict(content.preprocessing), None)

    @property
    def name(self) -> str:
        return f"seed{self.record.seed}-{self.record.config_hash}"

    def validation(self) -> list[Samples] | None:
        """Each experience's held-out samples, or None if they were not kept."""
        if self.folder is None or not (path := self.folder / VALIDATION).exists():
            return None
        try:
            with np.load(path) as arrays:
                count = len(self.record.scenario.experiences)
                parts = [Samples(arrays[f"x{i}"], arrays[f"y{i}"]) for i in range(count)]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise UsageError(f"{path} is damaged ({one_line(error)}). Restore it, or move it away.") from error
        if parts[0].x.ndim == 4 and self.preprocessing.patches is not None:  # the images before the run's transform
            return [Samples(self.preprocessing.arrays(part.x, path), part.y) for part in parts]
        return parts
