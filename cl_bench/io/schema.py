"""What the columns of a table are. It is inferred once from the training data, and then applied as it is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from ..common.errors import UsageError
from ..common.wording import some
from .cells import Notation, key, texts
from .labels import LABEL_NAMES
from .table import Table

FEATURE_KINDS = ("number", "category", "text", "image", "audio")
MAX_CATEGORIES = 100


class Column(NamedTuple):
    name: str
    kind: str
    """One of `FEATURE_KINDS`; `label` or `split`; or the reason why it is left out, such as `id` or `date`."""
    notation: Notation = Notation()


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    """All those of the training data, in its order."""
    header: bool = True
    encoding: str | None = None

    @cached_property
    def features(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.kind in FEATURE_KINDS)

    @cached_property
    def is_one_text(self) -> bool:
        return [column.kind for column in self.features] == ["text"]

    def by_position(self, width: int) -> Sequence[Column] | None:
        """The columns of a table that has no header: all of them, all but the label, or only the features."""
        unlabelled = [column for column in self.columns if column.kind != "label"]
        return next((choice for choice in (self.columns, unlabelled, self.features) if len(choice) == width), None)

    def headings_in(self, table: Table) -> list[str]:
        """The heading that each feature has in `table`."""
        positions = [table.find(column.name) for column in self.features]
        missing = [column.name for column, at in zip(self.features, positions, strict=True) if at is None]
        if missing and self.is_one_text and len(texts := _sentence_columns(table)) == 1:
            return texts
        if not missing and len(set(positions)) < len(positions):  # one heading stands for both Axis and axis
            missing = [column.name for column in self.features if column.name not in table.names]
        if missing:
            more = f", and {len(missing) - 1:,} more" if missing[1:] else ""
            raise UsageError(
                f"{table.path} lacks the column {missing[0]!r}, which the model was trained on{more}. "
                f"It has {table.outline}."
            )
        return [table.names[at] for at in positions if at is not None]

    def unknown_in(self, table: Table) -> list[str]:
        """The headings that the training data did not have."""
        known = {table.find(column.name) for column in self.columns} | set(map(table.find, self.headings_in(table)))
        return [name for i, name in enumerate(table.names) if i not in known]

    def describe(self) -> Iterator[str]:
        by_kind: dict[str, list[str]] = {}
        for name, kind, notation in self.features:
            remarks = [f"in {notation.unit}"] if notation.unit else []
            if notation.comma == "decimal" and notation.point == "thousands":
                remarks.append("decimal comma")
            if notation.gaps or notation.any_word:
                remarks.append(f"{'any word' if notation.any_word else some(notation.gaps, 3)} as a gap")
            by_kind.setdefault(kind, []).append(f"{name} ({', '.join(remarks)})" if remarks else name)
        yield f"The features are, by kind, {'; '.join(f'{kind}: {some(names)}' for kind, names in by_kind.items())}."
        if left_out := self.left_out():
            yield left_out

    def left_out(self, *, asked: bool = True) -> str:
        """A sentence on the columns that are no features, if there are any. `asked` adds those set to `ignore`."""
        reasons = {"id": "an id", "date": "a date", "nested": "lists or records", "ignore": "as asked"}
        used = (*FEATURE_KINDS, "label", "split", *(() if asked else ("ignore",)))
        names = [f"{name} ({reasons.get(kind, kind)})" for name, kind, _ in self.columns if kind not in used]
        return (
            f"Left out: the column(s) {some(names, 20)}. scenario.columns.NAME sets a column's kind." if names else ""
        )

    def to_dict(self) -> dict[str, Any]:
        """As plain values, for a checkpoint."""
        columns = [{"name": name, "kind": kind, **notation._asdict()} for name, kind, notation in self.columns]
        return {"columns": columns, "header": self.header, "encoding": self.encoding}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        columns = (
            Column(one["name"], one["kind"], Notation(**{k: one[k] for k in Notation._fields if k in one}))
            for one in stored["columns"]
        )
        return cls(tuple(columns), stored["header"], stored["encoding"])


def _sentence_columns(table: Table) -> list[str]:
    """A model of one text takes it under any heading, if no other column could be meant."""
    names = [name for name in table.names if key(name) not in LABEL_NAMES]
    return names if len(names) == 1 else [name for name in names if is_worded(texts(table.column(name)[:1000]))]


def is_worded(cells: Sequence[str]) -> bool:
    """True if most cells have several words. Some scripts put no space between them."""
    return 2 * sum(re.search("\\s|[\u0e00-\u0e7f\u3040-\u9fff]", cell) is not None for cell in cells) > len(cells)
