"""What one cell of a table says: a text, a gap, or a number as people write it."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from .labels import class_name
from .media import Array

Cells = Array | list[Any]
"""A column: an array of numbers or of text, or a list in which a cell is text, a number or None."""
Meaning = Literal["decimal", "thousands", "unclear"]

TEXT = np.dtypes.StringDType()
_GAP_WORDS = {"na", "nan", "nat", "null", "none", "nil", "nd", "missing", "unknown", "undefined"}
_SHEET_ERROR = re.compile(r"#(div/0|value|num|ref|name)[!?]")
_CURRENCY = "$\u00a2-\u00a5\u0e3f\u20a0-\u20c0"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>[A-Z]{{3}} |[A-Z]{{0,2}}[{_CURRENCY}])? ?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?[0-9]([0-9.,' ]*[0-9])?(\.(?!\w))?)(?P<exponent>[eE][-+]?[0-9]+)? ?"
    rf"(?P<after>([^\W\d_]|[%\u00b0{_CURRENCY}])([^\W\d_]|[/\u00b0]){{0,11}}[23.]?)?(?P<minus>-?)"
)
_DIGITS = re.compile(
    r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?P<group>[.,' ])(([0-9]{3}(?P=group))*|([0-9]{2}(?P=group))+)[0-9]{3})"
    r"((?P<mark>[.,])(?P<fraction>[0-9]*))?"
)
_DOUBTFUL = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_SIGNS = str.maketrans({"\u2212": "-", "\u2019": "'"})
# What a spreadsheet takes for the start of a formula, behind any apostrophes that already guard it.
FORMULA = re.compile("'*[=+@\t\r-]")


class Nested(str):
    """A cell that held a record, bytes, or a list that is not of numbers."""


class Number(NamedTuple):
    value: float
    """NaN for a gap. A doubtful mark is read as the decimal mark."""
    unit: str = ""
    decimal: str = ""
    """The mark that the cell shows to be its decimal mark."""
    group: str = ""
    """The mark that it shows to stand between thousands."""
    doubtful: str = ""
    """The mark of a cell such as 1,234, which may be either."""


class Notation(NamedTuple):
    """How a column writes its numbers."""

    point: Meaning = "decimal"
    """What the point of a cell such as 1.234 stands for."""
    comma: Meaning = "unclear"
    unit: str = ""
    gaps: Sequence[str] = ()
    """Further words that stand for a gap."""
    any_word: bool = False
    """True if every other word does too. Rare ones are not listed, as they would tell of single rows."""


def text(cell: Any) -> str:
    """A cell as a name, which is the same from any format. A gap is the empty text."""
    if isinstance(cell, str):
        return unguarded(class_name(cell))
    if cell is None or cell != cell:  # NaN is not equal to itself
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def as_list(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else list(cells.tolist())


def texts(cells: Cells) -> list[str]:
    cells = as_list(cells)
    known = {cell: text(cell) for cell in set(cells)}
    return [known[cell] for cell in cells]


def key(name: str) -> str:
    """What headings and categories are matched by: letter case, Unicode form and spacing do not count."""
    return " ".join(class_name(name).replace("_", " ").split()).casefold()


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def is_gap(cell: str) -> bool:
    """Among numbers, a cell without a letter or a digit is a gap, and so are the usual words for one."""
    letters = "".join(filter(str.isalnum, cell)).casefold()
    return not letters or letters in _GAP_WORDS or _SHEET_ERROR.fullmatch(cell.lower()) is not None


def parse(cell: Any) -> Number | None:
    """None if the cell is neither a number nor a gap."""
    if not isinstance(cell, str):
        return Number(math.nan if cell is None else float(cell))
    cell = text(cell)
    if len(cell) > 400:
        return None
    cell = unicodedata.normalize("NFKC", cell).translate(_SIGNS)
    bracketed = cell.startswith("(") and cell.endswith(")")  # as accountants write a loss
    match = _NUMBER.fullmatch(cell[1:-1] if bracketed else cell)
    if match is None:
        return Number(math.nan) if is_gap(cell) else None
    digits = _DIGITS.fullmatch(match["digits"])
    if digits is None or (digits["group"] and digits["group"] == digits["mark"]):
        return None
    group, mark = digits["group"] or "", digits["mark"] or ""
    whole = digits["whole"].replace(group, "") if group else digits["whole"]
    value = float(f"{whole}.{digits['fraction'] or 0}{match['exponent'] or ''}")
    if bracketed or "-" in (match["sign"], match["inner"], match["minus"]):
        value = -value
    unit = ((match["before"] or "") + (match["after"] or "")).strip().casefold()
    if not match["exponent"] and _DOUBTFUL.fullmatch(match["digits"]):
        return Number(value, unit, doubtful=mark)
    return Number(value, unit, mark or {",": ".", ".": ","}.get(group, ""), group)


def _read(cell: Any, notation: Notation) -> float:
    number = parse(cell)
    if number is None:
        return math.nan if notation.any_word or text(cell) in notation.gaps else math.inf
    value, unit = number.value, number.unit
    if number.doubtful:
        meaning = notation.point if number.doubtful == "." else notation.comma
        if meaning != "decimal":
            value = round(1000 * value) if meaning == "thousands" else math.inf
    if unit == "%":
        return value / 100
    shown_as_money = not notation.unit and re.fullmatch(f"[{_CURRENCY}]", unit)  # as a spreadsheet may show it
    return value if unit in ("", notation.unit) or shown_as_money else math.inf


def plain_numbers(cells: Cells) -> Array | None:
    """The quick way, for a column that holds only gaps and numbers as Python writes them."""
    if isinstance(cells, list):
        return None
    if cells.dtype.kind != "T":
        return cells.astype(np.float64)
    try:
        values = (np.where(empty, "nan", cells) if (empty := cells == "").any() else cells).astype(np.float64)
    except ValueError:
        return None
    return None if np.isinf(values).any() or (np.strings.find(cells, "_") >= 0).any() else values


def numbers(cells: Cells, notation: Notation) -> Array:
    """The cells as float64, with NaN for a gap, and infinity for a cell that cannot be read."""
    if len(cells) == 1 and type(cells[0]) is float:
        return np.array(cells)
    is_text = not isinstance(cells, list) and cells.dtype.kind == "T"
    has_points = is_text and notation.point != "decimal" and (np.strings.find(cells, ".") >= 0).any()
    if not has_points and (values := plain_numbers(cells)) is not None:
        return values
    cells = as_list(cells)
    known = {cell: _read(cell, notation) for cell in set(cells)}
    return np.array([known[cell] for cell in cells], np.float64)
