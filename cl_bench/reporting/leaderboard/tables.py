"""A board as cells of text, which every format then lays out."""

import itertools
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...common.console import plain
from ...plugin.specs import Metric
from .. import formatting
from .measures import COSTS, Added
from .ranking import Board, Row
from .significance import MIN_SEEDS, TEST, Statistic

APART = ("unranked", "privileged")
USUAL = (
    *("prequential_accuracy", "last_label_accuracy"),
    *("anytime_accuracy", "final_accuracy", "old_accuracy", "new_accuracy", "classes_found", "labels_asked"),
    *("forgetting", "worst_case_accuracy", "mse", "ssim", "psnr", "auroc", "detected", "near_auroc", "train_seconds"),
)
ALWAYS = ("parameters", "train_flops", "state_bytes", "stored_samples")
MARKS = {"tied": "*", "untested": "?"}
MEANINGS = {
    "tied": f"* Level with the best: {TEST}.",
    "untested": f"? Within one point of the best, with fewer than {MIN_SEEDS} seeds in common.",
}
FRONTIER = "‡"
SPREAD = "Figures are the mean ± the standard deviation over"


class Cell(NamedTuple):
    text: str
    value: float | None = None
    """What a number is sorted by."""
    emphasis: Literal["best"] | None = None
    why: str = ""
    """Why it has no figure."""


class TextTable(NamedTuple):
    title: str
    header: list[str]
    keys: list[str]
    """What each column holds: a measure, or else its heading."""
    words: int
    """How many columns at the left are not numbers."""
    rows: list[list[Cell]]
    standings: list[str]
    note: str
    groups: Sequence[str] = ()
    """If given, a heading above each column's own. Neighbours with the same one share it."""

    @property
    def full_header(self) -> list[str]:
        groups = self.groups or [""] * len(self.header)
        return [f"{name} ({group})" if group else name for group, name in zip(groups, self.header, strict=True)]

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each group, with its number of columns."""
        return [(group, len(list(members))) for group, members in itertools.groupby(self.groups)]

    @property
    def slug(self) -> str:
        return re.sub(r"[^a-z0-9]+", "-", self.title.lower()).strip("-") or "table"


NO_SCORER = "The run has no such scorer, or was not examined on these unknowns."


def cell(value: Statistic | None, metric: Metric) -> Cell:
    if value is None:
        return Cell("unknown" if metric.name in ALWAYS else "-", why=why_undefined(metric))
    parts = [value.mean, value.std] if metric.spread and value.std is not None else [value.mean]
    return Cell(" ± ".join(map(metric.text, parts)), value.mean)


def why_undefined(metric: Metric) -> str:
    if metric.of_scorer:
        return NO_SCORER
    if metric.name in COSTS:
        return "The method does not show this cost, or its record is from before it was counted."
    return "The figure is not defined for this run, or no seed has finished."


def ends(row: Row, key: str) -> tuple[float, float] | None:
    """The interval of the mean, within the values that the measure can take."""
    value, (least, most) = row.values[key], row.measures[key].bounds
    interval = value and value.interval
    return (max(least, interval[0]), min(most, interval[1])) if interval else None


def _interval(row: Row, key: str) -> Cell:
    interval = ends(row, key)
    return (
        Cell("-", why="An interval needs two seeds.")
        if interval is None
        else Cell(" to ".join(map(row.measures[key].text, interval)), interval[0])
    )


def remarks(row: Row) -> list[str]:
    """All that sets the row's terms apart from the others'."""
    given = [*formatting.privileges(row.example.strategy.privileges), *row.example.additions]
    found = [f"with {', '.join(given)}"] if given else []
    found += [text for text in formatting.overrides(row.example.overrides) if text not in row.name]
    if row.diverged:
        found.append("diverged")
    if any(record.overspent for record in row.records.values()):
        found.append("over budget")
    return found


def caption(row: Row) -> str:
    return plain(f"{row.name} ({', '.join(found)})" if (found := remarks(row)) else row.name)


def _note(board: Board) -> str:
    sentences = [f"{SPREAD} n seeds. The best mean is bold."]
    sentences += [meaning for key, meaning in MEANINGS.items() if any(row.standing == key for row in board.rows)]
    if any(row.best_at for row in board.rows):
        sentences.append(f"{FRONTIER} No row that spends as little is better.")
    sentences += [f"{row.name} is not ranked: {row.reason}." for row in board.rows if row.reason]
    return " ".join(map(plain, sentences + board.notes))


def measured(board: Board, keys: Sequence[str]) -> list[str]:
    return [key for key in keys if any(row.values[key] for row in board.rows)]


def usual(board: Board) -> list[str]:
    """The metrics that a table shows unless it is told otherwise. Those that a user has added are among them."""
    return measured(board, [*USUAL, *(key for key, one in board.measures.items() if isinstance(one, Added))])


def table(board: Board, metrics: Sequence[str] = ()) -> TextTable:
    """With the usual columns, or those of `metrics`. What it is ranked by, and the costs, are always there."""
    keys = list(dict.fromkeys([board.measure, *(metrics or usual(board)), *ALWAYS]))
    words = ["rank", "strategy", "scorer"] if set(keys) & set(board.of_scorers) else ["rank", "strategy"]
    words += ["status"] if any(row.example.origin.entry for row in board.rows) else []
    intervals = [_interval(row, board.measure) for row in board.rows]
    spread = ["95% interval"] if any(one.value is not None for one in intervals) else []
    columns, rows = [*words, "n", keys[0], *spread, *keys[1:], "trials"], []
    for row, interval in zip(board.rows, intervals, strict=True):
        cells = {key: cell(row.values[key], board.measures[key]) for key in keys} | {
            "rank": Cell(f"{row.rank or '-'}{MARKS.get(row.standing, '')}", row.rank),
            "strategy": Cell(caption(row)),
            "status": Cell("reference" if row.reference else row.example.origin.status),
            "trials": Cell(str(row.example.origin.trials), row.example.origin.trials),
            "scorer": Cell(plain(row.scorer)) if row.scorer else Cell("-", why=NO_SCORER),
            "n": Cell(str(len(row.records)), len(row.records)),
            "95% interval": interval,
        }
        cells |= {key: cells[key]._replace(text=f"{cells[key].text} {FRONTIER}") for key in row.best_at}
        cells[board.measure] = cells[board.measure]._replace(emphasis="best" if row.standing == "best" else None)
        rows.append([cells[key] for key in columns])
    header = [plain(board.measures[key].title) if key in keys else key for key in columns]
    standings: list[str] = [row.standing for row in board.rows]
    return TextTable(plain(board.title), header, columns, len(words), rows, standings, _note(board))
