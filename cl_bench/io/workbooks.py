"""Excel and OpenDocument workbooks."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path

from ..common.errors import UsageError
from ..common.wording import listed, some
from . import limits
from .grid import grid_of, table_of
from .options import ReadOptions
from .table import Table
from .typed_tables import plain_cell

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')
_SPARSE = 1_000_000  # cells, above which a sheet must be filled to at least a fiftieth


def _check_size(path: Path) -> None:
    """The reader lays a sheet out in full, so one stray cell far from the table would take all the memory."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            raise UsageError(f"{path} unpacks to over 1 GiB, the limit for a workbook. Save it as CSV or Parquet.")
        for name in (name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]*\.xml", name)):
            filled, lowest, widest = 0, (b"A", b"1"), (b"A", b"1")
            with archive.open(name) as file:
                while block := file.read(2**22) + file.readline(200):
                    cells = _FILLED_CELL.findall(block)
                    filled += len(cells)
                    lowest = max([lowest, *cells[-1:]], key=lambda cell: int(cell[1]))
                    widest = max([widest, *dict(cells).items()], key=lambda cell: (len(cell[0]), cell[0]))
            width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(widest[0])))
            if int(lowest[1]) * width > max(_SPARSE, 50 * filled):
                stray = b"".join(lowest if int(lowest[1]) > filled else widest).decode()
                raise UsageError(f"{path} has a stray cell at {stray}, far from its table. Delete that cell.")


def read_workbook(path: Path, options: ReadOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        _check_size(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            shown = [
                book.get_sheet_by_name(about.name)
                for about in book.sheets_metadata
                if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
            ]
            names = book.sheet_names
    except CalamineError as error:
        raise ValueError(str(error)) from error
    # A cover sheet or a few notes may stand beside the data.
    largest = max((sheet.height * sheet.width for sheet in shown), default=0)
    sheets = [sheet for sheet in shown if 10 * sheet.height * sheet.width >= largest > 0]
    if len(sheets) != 1:
        found = f"has data on the sheets {listed(sheet.name for sheet in sheets)}" if sheets else "shows no data"
        raise UsageError(f"{path} {found}. Save the sheet that you mean as a file.")
    (sheet,) = sheets
    limits.check_table(sheet.height, sheet.width, path)
    rows = ([plain_cell(cell) for cell in row] for row in sheet.to_python())
    table = table_of(grid_of(enumerate(rows, (sheet.start or (0, 0))[0] + 1), object, path), path, options)
    if others := [name for name in names if name != sheet.name]:
        table = replace(
            table, notes=[f"Left out: the hidden or small sheet(s) {some(others)} of {path}.", *table.notes]
        )
    return table
