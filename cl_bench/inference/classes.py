"""The classes that a model answers with, once `edit` has renamed, merged or retired some."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..storage.record import Record


def labels_by_name(record: Record) -> dict[str, int]:
    """The label that a sample is learned under, by the name of its class or a former one."""
    return {name: label for label, name in reversed(list(enumerate(record.scenario.classes)))} | record.changes.labels


def merged_labels(record: Record) -> dict[int, int]:
    """For each label that shares its name with an earlier one, the first of them."""
    first: dict[str, int] = {}
    pairs = ((label, first.setdefault(name, label)) for label, name in enumerate(record.scenario.classes))
    return {label: other for label, other in pairs if label != other} if record.changes.labels else {}


class Classes:
    """From the logits of the labels that were taught to those of the classes that are shown."""

    def __init__(self, record: Record, taught: Sequence[int]) -> None:
        classes, retired, merged = record.scenario.classes, set(record.changes.retired), merged_labels(record)
        groups: dict[int, list[int]] = {}
        for place, label in enumerate(taught):
            groups.setdefault(merged.get(label, label), []).append(place)
        ordered = sorted(groups, key=lambda label: label in retired)
        self.names = [classes[label] for label in ordered if label not in retired]
        self.has_retired = len(self.names) < len(groups)
        self._current = {name: classes[label] for name, label in record.changes.labels.items()}
        widest = max(map(len, groups.values()))
        places = [groups[label] + [len(taught)] * (widest - len(groups[label])) for label in ordered]
        self._places = torch.tensor(places) if self.has_retired or widest > 1 else None

    def current(self, name: str) -> str:
        """What a class is called now."""
        return self._current.get(name, name)

    def __call__(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of `names`, in which merged classes add up, and which samples are of a retired class."""
        if self._places is not None:
            logits = functional.pad(logits, (0, 1), value=-1e30)[:, self._places].logsumexp(2)
        shown = len(self.names)
        return logits[:, :shown], logits.argmax(1) >= shown
