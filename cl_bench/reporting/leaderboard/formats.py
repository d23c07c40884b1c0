"""A leaderboard in each format. Names come from plugins and users, and stay text in all of them."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...common.console import console, import_rich, plain, say, show_table
from ...common.errors import UsageError
from ...common.files import write_text
from .. import formatting
from ..outputs import PICTURES, check_output
from . import latex
from .cross_scenario import CrossScenarioTable
from .open_world import OpenWorldTables
from .ranking import Board, Row
from .significance import TEST
from .tables import Cell, TextTable, ends, table

SUFFIXES = {".md": "markdown", ".csv": "csv", ".json": "json", ".tex": "latex", ".html": "html", ".htm": "html"}


@dataclass(frozen=True)
class View:
    """Boards, and what is to be shown of them."""

    boards: Sequence[Board]
    metrics: Sequence[str] = ()
    across: CrossScenarioTable | OpenWorldTables | None = None
    """What is shown in place of a table for each board."""
    figures: Sequence[str] = ()

    @property
    def tables(self) -> list[TextTable]:
        if self.across:
            return [shown for shown, _ in self.across.listed()]
        return [table(board, self.metrics) for board in self.boards]


def _show(tables: Sequence[TextTable]) -> None:
    import_rich()
    from rich.text import Text

    def styled(cell: Cell) -> Text:
        return Text(cell.text, "bold" if cell.emphasis else "")

    for shown in tables:
        console().print()
        rows = [list(map(styled, row)) for row in shown.rows]
        show_table(shown.full_header, rows, title=shown.title, left=shown.words)
        console().print(shown.note)


def show(boards: Sequence[Board]) -> None:
    _show(View(boards).tables)


def as_data(boards: Sequence[Board]) -> list[dict[str, Any]]:
    """Every figure in full precision, with rates as fractions."""

    def entry(row: Row, measure: str) -> dict[str, Any]:
        strategy = row.example.strategy
        return {
            **{
                key: getattr(row, key)
                for key in ("rank", "standing", "reason", "difference", "best_at", "name", "scorer", "reference")
            },
            "strategy": strategy.name,
            **{key: getattr(row.example.origin, key) for key in ("trials", "entry", "status")},
            "config": strategy.config,
            "privileges": strategy.privileges,
            "overrides": row.example.overrides,
            "additions": row.example.additions,
            "seeds": list(row.records),
            "diverged": row.diverged,
            "interval": ends(row, measure),
            "n": len(row.records),
            **{key: value and {"mean": value.mean, "std": value.std} for key, value in row.values.items()},
        }

    return [
        {
            "title": board.title,
            "scenario": board.example.scenario.model_dump(include={"name", "version", "config", "fingerprint"}),
            "protocol": board.example.protocol,
            "train": board.example.train,
            "unknowns": board.unknowns,
            "ranked_by": board.measure,
            "test": TEST,
            "notes": board.notes,
            "rows": [entry(row, board.measure) for row in board.rows],
        }
        for board in boards
    ]


def flat(boards: Sequence[Board]) -> tuple[list[str], list[list[Any]]]:
    """All boards as one header and its rows."""
    header = ["table", "rank", "standing", "status", "strategy", "privileges", "scorer", "n"]
    header += [f"{key}_{part}" for key in (boards[0].measures if boards else ()) for part in ("mean", "std")]
    header += ["interval_low", "interval_high", "overrides", "reason", "trials", "best_at"]
    rows: list[list[Any]] = []
    for board in boards:
        for row in board.rows:
            privileges = " ".join(row.example.strategy.privileges)
            figures = [value and getattr(value, part) for value in row.values.values() for part in ("mean", "std")]
            rows.append(
                [board.title, row.rank, row.standing, row.example.origin.status, row.name, privileges, row.scorer]
            )
            rows[-1] += [len(row.records), *figures, *(ends(row, board.measure) or (None, None))]
            rows[-1] += [", ".join([*formatting.overrides(row.example.overrides), *row.example.additions]), row.reason]
            rows[-1] += [row.example.origin.trials, " ".join(row.best_at)]
    return header, rows


def _csv(view: View) -> str:
    def inert(value: object) -> object:  # a spreadsheet would run what starts like a formula
        return re.sub(r"^(?=\s*[=+\-@])", "'", plain(value)) if isinstance(value, str) else value

    header, rows = view.across.flat() if view.across else flat(view.boards)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in (header, *rows))
    return text.getvalue()


def _markdown(view: View) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~&$#@!]|:(?=/)|(?<=www)\.", r"\\\g<0>", text)

    def marked(cell: Cell) -> str:
        return f"**{escape(cell.text)}**" if cell.emphasis else escape(cell.text)

    parts = []
    for shown in view.tables:
        rule = ["---"] * shown.words + ["---:"] * (len(shown.header) - shown.words)
        lines = [map(escape, shown.full_header), rule, *(map(marked, row) for row in shown.rows)]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        parts.append(f"### {escape(shown.title)}\n\n{body}\n\n{escape(shown.note)}\n")
    return "\n".join(parts)


def _json(view: View) -> str:
    return json.dumps(view.across.as_data() if view.across else as_data(view.boards), indent=1) + "\n"


def _html(view: View) -> str:
    from ..html import leaderboard_page

    return leaderboard_page.render(view.boards, view.metrics, view.across.listed() if view.across else [], view.figures)


WRITERS: dict[str, Callable[[View], str]] = {
    "markdown": _markdown,
    "csv": _csv,
    "json": _json,
    "latex": lambda view: latex.render(view.tables),
    "html": _html,
}


def choose_format(form: str | None, output: Path | None) -> str:
    """The one that is named, or else that of the output's suffix."""
    known = SUFFIXES | {f".{name}": name for name in PICTURES}
    check_output(output)
    if form is None and output is not None and output.suffix.lower() not in known:
        raise UsageError(f"--output needs a --format, or a name that ends in one of {', '.join(known)}.")
    form = form or ("table" if output is None else known[output.suffix.lower()])
    if form not in ("table", *WRITERS, *PICTURES):
        raise UsageError(f"There is no format {form!r}. Choose from table, {', '.join([*WRITERS, *PICTURES])}.")
    if form == "table" and output is not None:
        raise UsageError(f"--output needs a --format: {', '.join([*WRITERS, *PICTURES])}.")
    if form in PICTURES and output is None:
        raise UsageError(f"The format {form} needs a file. Add --output figures.{form}.")
    return form


def write(view: View, form: str, output: Path | None) -> None:
    for board in view.boards if form == "csv" else ():  # which has no place for them
        for note in board.notes:
            say(f"{board.title}: {note}")
    if form == "table":
        _show(view.tables)
        return
    if output is None:
        sys.stdout.write(WRITERS[form](view))
        return
    if form in PICTURES:
        from ..plots import comparisons, drawing

        pictures = comparisons.Comparisons(view.boards, view.metrics, view.figures).every()
        drawing.save(pictures, output, form)
    else:
        write_text(output, WRITERS[form](view))
    say(f"Wrote {output}")
