"""A leaderboard in each format. Names come from plugins and users, and stay text in all of them."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..common.console import console, plain, say, show_table
from ..common.errors import UsageError
from ..common.files import write_text
from . import formatting
from .leaderboard import MEASURES, Board, Row
from .outputs import check_output
from .significance import MIN_SEEDS, TEST


class Column(NamedTuple):
    title: str
    factor: float
    digits: int
    spread: bool = True


COLUMNS = {
    "final_accuracy": Column("accuracy %", 100, 1),
    "forgetting": Column("forgetting %", 100, 1),
    "mse": Column("squared error", 1, 2),
    "ssim": Column("SSIM", 1, 3),
    "psnr": Column("PSNR", 1, 2),
    "auroc": Column("far AUROC", 1, 3),
    "detected": Column("detected %", 100, 1),
    "near_auroc": Column("near AUROC", 1, 3),
    "train_seconds": Column("train s", 1, 0, spread=False),
    "parameters": Column("parameters", 1, 0, spread=False),
    "train_flops": Column("train GFLOPs", 1e-9, 1, spread=False),
    "state_bytes": Column("state MB", 1e-6, 1, spread=False),
    "stored_samples": Column("stored", 1, 0, spread=False),
}
APART = ("unranked", "privileged")
_ALWAYS = ("parameters", "train_flops", "state_bytes", "stored_samples")


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """What a number is sorted by."""


class Table(NamedTuple):
    title: str
    header: list[str]
    words: int
    """How many columns at the left are not numbers."""
    rows: list[list[Cell]]
    standings: list[str]
    note: str


def _cell(row: Row, key: str) -> Cell:
    value, column = row.values[key], COLUMNS[key]
    if value is None:
        return Cell("unknown" if key in _ALWAYS else "-")
    parts = [value.mean, value.std] if column.spread and value.std is not None else [value.mean]
    return Cell(" ± ".join(f"{part * column.factor:z,.{column.digits}f}" for part in parts), value.mean)


def _interval(row: Row, key: str) -> Cell:
    interval, column = _ends(row, key), COLUMNS[key]
    if interval is None:
        return Cell("-")
    return Cell(" to ".join(f"{end * column.factor:z,.{column.digits}f}" for end in interval), interval[0])


def _mark(row: Row) -> str:
    if row.standing == "tied" or (row.standing == "best" and len(row.records) >= MIN_SEEDS):
        return "*"
    return "?" if row.standing == "untested" else ""


def _caption(row: Row) -> str:
    """The name, and all that sets the row's terms apart from the others'."""
    privileges = ", ".join(row.example.strategy.privileges).replace("_", " ")
    remarks = [f"with {privileges}"] if privileges else []
    remarks += [text for text in formatting.overrides(row.example.overrides) if text not in row.name]
    remarks += ["diverged"] * bool(row.diverged) + ["over budget"] * any(r.overspent for r in row.records.values())
    return plain(f"{row.name} ({', '.join(remarks)})" if remarks else row.name)


def _note(board: Board) -> str:
    marks = {_mark(row) for row in board.rows}
    sentences = ["Figures are the mean ± the standard deviation over n seeds."]
    sentences += [f"* The best, or not significantly worse than it ({TEST})."] * ("*" in marks)
    sentences += [f"? The test needs {MIN_SEEDS} seeds in common with the best."] * ("?" in marks)
    sentences += [f"{row.name} is not ranked: {row.reason}." for row in board.rows if row.reason]
    return " ".join(map(plain, sentences + board.notes))


def table(board: Board) -> Table:
    keys = [key for key in COLUMNS if key in _ALWAYS or any(row.values[key] for row in board.rows)]
    scored = "auroc" in keys or "near_auroc" in keys
    words = ["rank", "strategy", *["scorer"] * scored]
    header = [*words, "n", *(COLUMNS[key].title for key in keys)]
    rows = []
    for row in board.rows:
        cells = [Cell(f"{row.rank or '-'}{_mark(row)}", row.rank), Cell(_caption(row))]
        cells += [Cell(plain(row.scorer or "-"))] if scored else []
        rows.append([*cells, Cell(str(len(row.records)), len(row.records)), *(_cell(row, key) for key in keys)])
    intervals = [_interval(row, board.measure) for row in board.rows]
    if any(cell.value is not None for cell in intervals):
        place = header.index(COLUMNS[board.measure].title) + 1
        header.insert(place, "95% interval")
        for cells, interval in zip(rows, intervals, strict=True):
            cells.insert(place, interval)
    return Table(plain(board.title), header, len(words), rows, [row.standing for row in board.rows], _note(board))


def show(boards: Sequence[Board]) -> None:
    for shown in map(table, boards):
        console().print()
        show_table(
            shown.header, [[cell.text for cell in row] for row in shown.rows], title=shown.title, left=shown.words
        )
        console().print(shown.note)


def _ends(row: Row, measure: str) -> tuple[float, float] | None:
    value = row.values[measure]
    return None if value is None else value.interval


def as_data(boards: Sequence[Board]) -> list[dict[str, Any]]:
    """Every figure in full precision, with rates as fractions."""

    def entry(row: Row, measure: str) -> dict[str, Any]:
        strategy = row.example.strategy
        return {
            **{
                key: getattr(row, key)
                for key in ("rank", "standing", "reason", "p_value", "name", "scorer", "reference")
            },
            "strategy": strategy.name,
            "config": strategy.config,
            "privileges": strategy.privileges,
            "overrides": row.example.overrides,
            "seeds": list(row.records),
            "diverged": row.diverged,
            "interval": _ends(row, measure),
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
    header = ["table", "rank", "standing", "p_value", "strategy", "privileges", "scorer", "n"]
    header += [f"{key}_{part}" for key in MEASURES for part in ("mean", "std")]
    header += ["interval_low", "interval_high", "overrides", "reason"]
    rows: list[list[Any]] = []
    for board in boards:
        for row in board.rows:
            privileges = " ".join(row.example.strategy.privileges)
            figures = [value and getattr(value, part) for value in row.values.values() for part in ("mean", "std")]
            rows.append([board.title, row.rank, row.standing, row.p_value, row.name, privileges, row.scorer])
            rows[-1] += [len(row.records), *figures, *(_ends(row, board.measure) or (None, None))]
            rows[-1] += [", ".join(formatting.overrides(row.example.overrides)), row.reason]
    return header, rows


def _csv(boards: Sequence[Board]) -> str:
    def inert(value: object) -> object:  # a spreadsheet would run what starts like a formula
        return re.sub(r"^(?=\s*[=+\-@])", "'", plain(value)) if isinstance(value, str) else value

    header, rows = flat(boards)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *(map(inert, row) for row in rows)])
    return text.getvalue()


def _markdown(boards: Sequence[Board]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~&$#@!]|:(?=/)|(?<=www)\.", r"\\\g<0>", text)

    parts = []
    for shown in map(table, boards):
        rule = ["---"] * shown.words + ["---:"] * (len(shown.header) - shown.words)
        lines = [shown.header, rule, *([escape(cell.text) for cell in row] for row in shown.rows)]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        parts.append(f"### {escape(shown.title)}\n\n{body}\n\n{escape(shown.note)}\n")
    return "\n".join(parts)


_TEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "`": r"\textasciigrave{}",
}


def _latex(boards: Sequence[Board]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"-(?=-)", "-{}", text.translate(str.maketrans(_TEX)))

    lines = [r"% Needs \usepackage{booktabs,adjustbox}"]
    for shown in map(table, boards):
        align = "l" * shown.words + "r" * (len(shown.header) - shown.words)
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{escape(f'{shown.title}. {shown.note}')}}}"]
        lines += [r"\begin{adjustbox}{max width=\linewidth}", rf"\begin{{tabular}}{{{align}}}", r"\toprule"]
        lines.append(" & ".join(map(escape, shown.header)) + r" \\")
        for i, (row, standing) in enumerate(zip(shown.rows, shown.standings, strict=True)):
            lines += [r"\midrule"] if not i or (standing in APART and standing != shown.standings[i - 1]) else []
            cells = [escape(cell.text) for cell in row]
            cells[1] = rf"\textbf{{{cells[1]}}}" if standing in ("best", "tied") else cells[1]
            lines.append(" & ".join(cells) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _html(boards: Sequence[Board]) -> str:
    from . import figures, pages

    sections = [(table(board), figures.comparisons(board)) for board in boards]
    return pages.render("leaderboard.html", title="Leaderboard", boards=sections)


WRITERS: dict[str, Callable[[Sequence[Board]], str]] = {
    "markdown": _markdown,
    "csv": _csv,
    "json": lambda boards: json.dumps(as_data(boards), indent=1) + "\n",
    "latex": _latex,
    "html": _html,
}


def check(form: str, output: Path | None) -> None:
    if form != "table" and form not in WRITERS:
        raise UsageError(f"There is no format {form!r}. Choose from table, {', '.join(WRITERS)}.")
    if form == "table" and output is not None:
        raise UsageError(f"--output needs a --format: {', '.join(WRITERS)}.")
    check_output(output)


def write(boards: Sequence[Board], form: str, output: Path | None) -> None:
    for board in boards if form == "csv" else ():  # which has no place for them
        for note in board.notes:
            say(f"{board.title}: {note}")
    if form == "table":
        show(boards)
    elif output is None:
        sys.stdout.write(WRITERS[form](boards))
    else:
        write_text(output, WRITERS[form](boards))
        say(f"Wrote {output}")
