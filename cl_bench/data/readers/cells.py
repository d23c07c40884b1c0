"""What the cells of a table say: numbers as spreadsheets write them, gaps, and plain text."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ...common.errors import UsageError
from ..arrays import Array

GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "#div/0!", "#value!", "#num!")
_ORNAMENTS = "[\\s\u00a0\u202f'\u2019$\u20ac\u00a3\u00a5%]"
# What a spreadsheet takes for the start of a formula, behind any apostrophes that already guard it.
_FORMULA = "'*[=+@\t\r-]"


def decimal_mark(cells: Iterable[str], separator: str, origin: object) -> str:
    """The mark that the cells prove. 1,234 and 1.234 prove nothing, and go by the separator."""
    votes, doubtful = {",": 0, ".": 0}, None
    for cell in cells:
        digits = re.sub(_ORNAMENTS, "", cell).strip("+-\u2212()")
        for mark, other in (",.", ".,"):
            if re.fullmatch(rf"(\d*|\d{{1,3}}(\{other}\d{{3}})+)\{mark}\d+([eE][-+]?\d+)?", digits):
                grouped = re.fullmatch(rf"[1-9]\d{{0,2}}\{mark}\d{{3}}", digits)
                votes[mark] += not grouped
                doubtful = cell if grouped and (mark == "," or separator == ";") else doubtful
    if votes[","] != votes["."]:
        return max(votes, key=votes.__getitem__)
    if doubtful is not None and separator != ",":
        raise UsageError(
            f"In {origin}, {doubtful} may have decimals or a thousands separator, and no other cell tells. "
            "Save the numbers without separators, or with another count of decimals."
        )
    return "."


def texts(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Each cell as a name, the same from any format. A gap is the empty text."""
    codes, values = pd.factorize(column)
    spelled = [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in values.tolist()]
    names = pd.Series([*spelled, ""], dtype=object).str.normalize("NFC").str.replace("\u00a0", " ").str.strip()
    return pd.Series(names.str.replace(f"^'(?={_FORMULA})", "", regex=True).to_numpy()[codes], dtype=object)


def guarded(cell: str) -> str:
    """Text that a spreadsheet will not run as a formula. `texts` takes the guard off again."""
    return f"'{cell}" if re.match(_FORMULA, cell) and not re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell) else cell


def numbers(column: "pd.Series[Any]", decimal: str) -> tuple[Array, Array]:
    """The cells as float64, with NaN for a gap; and which of them are neither a number nor a gap."""
    if column.dtype.kind in "iuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        return values, np.isinf(values)
    codes, distinct = pd.factorize(column)
    # A cell that is a number already has a point, whatever the file has.
    cells = [cell if isinstance(cell, str) else str(cell).replace(".", decimal) for cell in distinct.tolist()]
    written = pd.Series([*cells, ""], dtype=object).str.normalize("NFKC").str.strip().str.lower()
    bare = written.str.replace(_ORNAMENTS, "", regex=True).str.replace("\u2212", "-")
    bare = bare.str.replace(r"^\((.*)\)$|^([^-]+)-$", r"-\1\2", regex=True)  # as accountants write a loss
    group = re.escape("." if decimal == "," else ",")
    grouped = bare.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+(\{decimal}\d*)?")
    bare = bare.mask(grouped, bare.str.replace(group, "", regex=True)).str.replace(decimal, ".")
    values = pd.to_numeric(bare, errors="coerce").to_numpy(np.float64) / np.where(written.str.endswith("%"), 100, 1)
    return values[codes], (~np.isfinite(values) & ~written.isin(GAPS).to_numpy())[codes]
