"""Tables of methods by scorers (Miao et al. 2024), and by sources of unknowns (Mundt et al. 2022)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...common.console import plain
from ...common.errors import UsageError
from ...plugin.specs import Metric
from .measures import FAR
from .ranking import Board, Row, Standing
from .significance import Statistic, statistic
from .tables import MARKS, MEANINGS, NO_SCORER, SPREAD, Cell, TextTable, caption, cell, measured

BY = ("scorer", "source")


class Figure(NamedTuple):
    row: Row
    scorer: str
    source: str | None
    value: Statistic | None
    standing: Standing | None = None


class Pivot(NamedTuple):
    board: Board
    metric: Metric
    figures: list[Figure]

    def table(self, by: str) -> tuple[TextTable, list[list[str]]]:
        """With the privileges of each row."""
        lines: dict[tuple[int, str], dict[str, Figure]] = {}
        for one in self.figures:
            lines.setdefault((id(one.row), one.scorer * (by == "source")), {})[one.source or one.scorer] = one
        columns = list(dict.fromkeys(one.source or one.scorer for one in self.figures))
        firsts, accuracy = [next(iter(line.values())) for line in lines.values()], self.board.measures["final_accuracy"]
        rows = [
            [
                Cell(caption(first.row) + " †" * bool(first.row.reason)),
                *[Cell(plain(first.scorer))] * (by == "source"),
                cell(first.row.values[accuracy.name], accuracy),
                *(self._cell(line.get(column)) for column in columns),
            ]
            for first, line in zip(firsts, lines.values(), strict=True)
        ]
        words = ["strategy", *["scorer"] * (by == "source")]
        header, keys = (
            [*words, accuracy.title, *map(plain, columns)],
            [*words, accuracy.name, *[self.metric.name] * len(columns)],
        )
        title = plain(f"{self.board.title}: {self.metric.title} by {by}")
        standings = ["" if first.row.rank else "unranked" for first in firsts]
        table = TextTable(title, header, keys, len(words), rows, standings, self._note(by))
        return table, [first.row.example.strategy.privileges for first in firsts]

    def _cell(self, figure: Figure | None) -> Cell:
        if figure is None:
            return Cell("-", why=NO_SCORER)
        shown = cell(figure.value, self.metric)
        best = figure.standing == "best"
        return shown._replace(text=shown.text + MARKS.get(figure.standing or "", ""), emphasis="best" if best else None)

    def _note(self, by: str) -> str:
        several = any(len(one.row.records) > 1 for one in self.figures)
        sentences = [f"{SPREAD} the seeds." if several else "Figures are of one seed."]
        sentences += ["The best mean of a column is bold."] if by == "scorer" else []
        sentences += (
            [f"The column {KNOWN} has the share of known test inputs that are rejected."]
            if any(one.source == KNOWN for one in self.figures)
            else []
        )
        sentences += [text for key, text in MEANINGS.items() if any(one.standing == key for one in self.figures)]
        sentences += [f"† {row.name} is not ranked: {row.reason}." for row in self.board.rows if row.reason]
        return " ".join(map(plain, [*sentences, *self.board.notes]))


KNOWN = "known inputs"


def _by_scorer(board: Board, key: str) -> list[Figure]:
    figures = []
    for scorer in dict.fromkeys(name for row in board.rows for name in row.example.open_set):
        pairs = [(row, board.with_scorer(row, scorer)) for row in board.rows if scorer in row.example.open_set]
        ranked = [seen for row, seen in pairs if row.rank and seen.values[key]]
        marks = dict(zip(map(id, ranked), board.standings(key, ranked) if ranked else (), strict=True))
        figures += [Figure(row, scorer, None, seen.values[key], marks.get(id(seen), [None])[0]) for row, seen in pairs]
    order = [id(row) for row in board.rows]
    return sorted(figures, key=lambda one: order.index(id(one.row)))


def _by_source(board: Board, key: str, only: str | None) -> list[Figure]:
    figures = []
    for row in board.rows:
        for scorer in (name for name in row.example.open_set if only in (None, name)):
            results = [record.open_set[scorer] for record in row.records.values()]
            rejected = statistic([result.false_rejects for result in results])
            figures += [Figure(row, scorer, KNOWN, rejected)] if key == "detected" else []
            for source in board.common.shared_by(row.example):
                values = [getattr(result.by_source.get(source), key, None) for result in results]
                figures.append(Figure(row, scorer, source, statistic(values)))
    return figures


@dataclass
class OpenWorldTables:
    by: str
    pivots: list[Pivot]

    @classmethod
    def of(cls, boards: Sequence[Board], by: str, metrics: Sequence[str], scorer: str | None) -> "OpenWorldTables":
        pivots = []
        for board in boards:
            allowed = board.of_scorers if by == "scorer" else FAR
            for key in (key for key in metrics if key not in allowed):
                raise UsageError(f"--by {by} shows one of {', '.join(allowed)}, and not {key}.")
            usual = measured(board, [one for one in (board.measure, "auroc", "near_auroc") if one in allowed])[:1]
            for key in metrics or (usual if by == "scorer" else ["detected"]):
                figures = _by_scorer(board, key) if by == "scorer" else _by_source(board, key, scorer)
                metric = replace(
                    board.measures[key], title=board.measures[key].title.removeprefix("far " * (by == "source"))
                )
                pivots += (
                    [Pivot(board, metric, figures)] if any(one.value and one.source != KNOWN for one in figures) else []
                )
        if not pivots:
            raise UsageError(
                f"--by {by} needs runs that were examined on unknowns, such as those of open-world-digits."
            )
        return cls(by, pivots)

    def listed(self) -> list[tuple[TextTable, list[list[str]]]]:
        return [pivot.table(self.by) for pivot in self.pivots]

    def as_data(self) -> list[dict[str, Any]]:
        """An entry for each figure."""
        return [
            {"table": pivot.board.title, "strategy": caption(one.row), "scorer": one.scorer, "source": one.source}
            | {"metric": pivot.metric.name, "mean": one.value and one.value.mean, "std": one.value and one.value.std}
            | {"n": len(one.row.records), "standing": one.standing, "reason": one.row.reason}
            for pivot in self.pivots
            for one in pivot.figures
        ]

    def flat(self) -> tuple[list[str], list[list[Any]]]:
        entries = self.as_data()
        return list(entries[0]), [list(entry.values()) for entry in entries]
