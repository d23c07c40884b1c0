"""Working out how a column writes its numbers, from all of its training cells."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..common.errors import UsageError
from .cells import Cells, Meaning, Notation, as_list, parse, plain_numbers, text
from .media import Array
from .table import Table


@dataclass
class NumberSurvey:
    """What the cells of a column show when they are read as numbers."""

    values: Array
    """Of the cells that are numbers. A doubtful mark is read as the decimal mark."""
    words: Counter[str] = field(default_factory=Counter)
    """The cells that are neither a number nor a gap."""
    units: dict[str, str] = field(default_factory=dict)
    """A cell for each unit. A number without one has the empty text."""
    decimals: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    doubtful: dict[str, str] = field(default_factory=dict)
    """A cell for each mark that was met in a form such as 1,234."""
    has_bare_integers: bool = False

    @property
    def is_whole(self) -> bool:
        return not self.doubtful and not (self.values % 1).any()

    @property
    def named_units(self) -> list[str]:
        """Where a letter multiplies, as in 10k beside 500, a bare number has a unit of its own."""
        multiplied = not self.units.keys().isdisjoint(("k", "m", "b", "bn", "mn"))
        return [unit for unit in self.units if unit or multiplied]


def survey_numbers(cells: Cells) -> NumberSurvey:
    if not isinstance(cells, list) and (values := plain_numbers(cells)) is not None:
        dotted: Any = cells[np.strings.find(cells, ".") >= 0] if cells.dtype.kind == "T" else []
        if not len(dotted) or any((number := parse(cell)) and number.decimal for cell in dotted):
            return NumberSurvey(values[np.isfinite(values)], decimals={"."} if len(dotted) else set())
    survey, found, counts = NumberSurvey(np.zeros(0)), [], []
    for cell, count in Counter(as_list(cells)).items():
        number = parse(cell)
        if number is None or math.isinf(number.value):
            survey.words[text(cell)] += count
        elif not math.isnan(number.value):
            found.append(number.value)
            counts.append(count)
            survey.units.setdefault(number.unit, text(cell))
            survey.decimals.update(number.decimal)
            survey.groups.update(number.group)
            if number.doubtful:
                survey.doubtful.setdefault(number.doubtful, cell)
            survey.has_bare_integers |= not (number.doubtful or number.decimal)
    survey.values = np.repeat(np.array(found, np.float64), counts)
    return survey


def infer_notation(name: str, survey: NumberSurvey, table: Table, marks: set[str], decimal: str | None) -> Notation:
    """`marks` are the decimal marks that the whole table shows, and `decimal` is the one that the user has named."""
    units = survey.named_units
    if len(units) > 1:
        raise UsageError(
            f"The column {name} of {table.path} has two units, as in {survey.units[units[0]]} and "
            f"{survey.units[units[1]]}. Convert it to one, or set scenario.columns.{name} to category or ignore."
        )
    shown = {decimal} if decimal else survey.decimals or (marks if len(marks) == 1 else set())

    def meaning(mark: str) -> Meaning:
        if mark in survey.decimals and not decimal:
            return "decimal"
        if shown and (decimal or mark in survey.doubtful or mark in survey.groups):
            return "decimal" if mark in shown else "thousands"
        counts = survey.is_whole and np.abs(survey.values).max(initial=0) >= 1000
        if mark == "." and counts:  # 1.400 may be grouped, and 700.000 may be printed with three decimals
            return "unclear"
        if mark == "." and table.separator != ";" and shown != {","}:
            return "decimal"
        if mark not in survey.doubtful:
            return _by_size(survey)
        if mark == "," and table.separator == "," and survey.has_bare_integers:
            return "thousands"
        raise UsageError(
            f"In {table.path}, {survey.doubtful[mark]} may have decimals or a thousands separator, and no other cell "
            "tells. Set scenario.decimal to point or comma."
        )

    return Notation(meaning("."), meaning(","), next((unit for unit in units if unit != "%"), ""))


def _by_size(survey: NumberSurvey) -> Meaning:
    """What a mark that the column never had would stand for. 1,234 is a little over 1, or over 1,000."""
    sizes = np.abs(survey.values)
    if not len(sizes) or sizes.max() < 100:
        return "unclear" if "," in survey.doubtful and not survey.decimals else "decimal"
    return "thousands" if sizes.min() >= 100 or (survey.is_whole and sizes.max() >= 1000) else "unclear"
