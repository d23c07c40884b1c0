"""One table of methods by scenarios."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...common.console import plain
from ...common.errors import UsageError
from ...common.wording import listed
from ...plugin.specs import Metric
from ...storage.record_reader import in_full
from . import grouping_keys
from .ranking import Board, Row, Standing, given_input
from .significance import Statistic
from .tables import MARKS, MEANINGS, SPREAD, Cell, TextTable, cell, remarks


class ScenarioColumn(NamedTuple):
    group: str
    """The settings that tell its board from the others of its scenario."""
    board: Board
    metric: str
    rows: dict[str, Row]

    @property
    def scenario(self) -> str:
        return self.board.example.scenario.name

    @property
    def input(self) -> str:
        return ", ".join(given_input(self.board.example))

    @property
    def title(self) -> str:
        return f"{self.scenario}, {self.input}"

    @property
    def measure(self) -> Metric:
        return self.board.measures[self.metric]

    def scorer(self, name: str) -> str | None:
        """The one that a row's figure comes from, if the metric has any."""
        return self.rows[name].scorer if self.measure.of_scorer and self.value(name) else None

    @property
    def scorers(self) -> set[str]:
        return set(filter(None, map(self.scorer, self.rows)))

    def value(self, name: str) -> Statistic | None:
        return self.rows[name].values[self.metric] if name in self.rows else None

    def standings(self) -> dict[str, Standing]:
        """Among the ranked rows, in this column's metric."""
        rows = {name: row for name, row in self.rows.items() if row.rank is not None and self.value(name)}
        found = self.board.standings(self.metric, list(rows.values())) if rows else []
        return {name: standing for name, (standing, _) in zip(rows, found, strict=True)}


def method_names(boards: Sequence[Board]) -> list[dict[str, Row]]:
    """Each board's rows, by names that hold in all of them. An option for one scenario alone splits no method."""
    pairs = [(i, row) for i, board in enumerate(boards) for row in board.rows]
    names = grouping_keys.tell_apart(
        [row.label for _, row in pairs], [grouping_keys.method(row.example) for _, row in pairs], [i for i, _ in pairs]
    )
    named: list[dict[str, Row]] = [{} for _ in boards]
    for (i, row), name in zip(pairs, names, strict=True):
        while name in named[i]:
            name += "'"
        named[i][name] = row
    return named


def _groups(boards: Sequence[Board]) -> list[tuple[list[Any], str]]:
    """For each board, what to sort its group by, and its name."""
    keys: dict[str, dict[str, None]] = {}
    samples = _samples_of(boards)
    for name in {board.example.scenario.name for board in boards}:
        by_input: dict[str, list[dict[str, Any]]] = {}  # a column's heading names its input
        for record in (board.example for board in boards if board.example.scenario.name == name):
            by_input.setdefault(str(given_input(record)), []).append(grouping_keys.setting(record))
        keys[name] = dict.fromkeys(key for settings in by_input.values() for key in grouping_keys.differing(settings))
    shared = {key for own in keys.values() for key in own if key.startswith("train.")}
    groups = []
    for board in boards:
        setting, own = grouping_keys.setting(board.example), keys[board.example.scenario.name]
        chosen = [key for key in setting if key in own or key in shared]
        order = [(v, "") if isinstance(v := setting[key], int | float) else (0, str(v)) for key in chosen]
        words = [grouping_keys.spelled(setting, [key for key in chosen if key != "data"])]
        groups.append((order, ", ".join(filter(None, [*words, samples[id(board)] * ("data" in chosen)]))))
    return groups


def _samples_of(boards: Sequence[Board]) -> dict[int, str]:
    """What each board's data is called. Two that differ under one name and size are numbered."""
    names, variants = {}, dict[str, dict[str, int]]()
    for board in boards:
        scenario = in_full(board.example).scenario
        count = sum(experience.train + experience.validation for experience in scenario.experiences)
        name = f"{count:,} samples of {listed(one.name for one in scenario.datasets if one.taught) or scenario.name}"
        known = variants.setdefault(name, {})
        number = known.setdefault(str(grouping_keys.setting(board.example)["data"]), len(known) + 1)
        names[id(board)] = name, number
    return {
        key: f"{name}, variant {number}" if len(variants[name]) > 1 else name for key, (name, number) in names.items()
    }


@dataclass
class CrossScenarioTable:
    columns: list[ScenarioColumn]
    names: list[str]

    @classmethod
    def of(cls, boards: Sequence[Board], metrics: Sequence[str] = (), *, ranked: bool = True) -> "CrossScenarioTable":
        """With `ranked`, the rows are sorted by their mean rank, and otherwise stay in their order."""
        parts = sorted(zip(_groups(boards), boards, method_names(boards), strict=True), key=lambda part: part[0])
        columns = [
            ScenarioColumn(group, board, metric, rows)
            for (_, group), board, rows in parts
            for metric in metrics or [board.measure]
            if any(row.values[metric] for row in board.rows) or not metrics
        ]
        for metric in (metric for metric in metrics if all(column.metric != metric for column in columns)):
            raise UsageError(f"None of these runs has the metric {metric}.")
        ranks: dict[str, list[int]] = {}
        for column in sorted(columns, key=lambda column: -len(column.rows)):
            for name, row in column.rows.items():
                ranks.setdefault(name, []).extend(filter(None, [row.rank]))
        by_rank = sorted(ranks, key=lambda name: (not ranks[name], sum(ranks[name]) / max(len(ranks[name]), 1)))
        return cls(columns, by_rank if ranked else list(ranks))

    def _rows(self, name: str) -> list[Row]:
        return [column.rows[name] for column in self.columns if name in column.rows]

    def privileges(self, name: str) -> list[str]:
        return sorted({privilege for row in self._rows(name) for privilege in row.example.strategy.privileges})

    def _caption(self, name: str) -> str:
        """With all that sets the method's terms apart, in any of the columns."""
        found = dict.fromkeys(remark for row in self._rows(name) for remark in remarks(row) if remark not in name)
        return f"{name} ({', '.join(found)})" if found else name

    def _note(self) -> str:
        seeds = sorted({len(row.records) for name in self.names for row in self._rows(name)} - {0}) or [0]
        count = f"{seeds[0]} to {seeds[-1]}" if seeds[1:] else str(seeds[0])
        sentences = ["Figures are of one seed." if count == "1" else f"{SPREAD} {count} seeds."]
        sentences.append("The best mean of a column is bold.")
        found = {standing for column in self.columns for standing in column.standings().values()}
        sentences += [meaning for key, meaning in MEANINGS.items() if key in found]
        sentences += [
            f"† {name} is not ranked: {r.reason}." for name in self.names for r in self._rows(name) if r.reason
        ]
        sentences += [note for column in self.columns for note in column.board.notes]
        return " ".join(map(plain, dict.fromkeys(sentences)))

    def table(self) -> TextTable:
        titles = list(dict.fromkeys(column.measure.title for column in self.columns))
        header = [c.title + (f": {c.measure.title}" if titles[1:] else "") for c in self.columns]
        header = [
            plain(f"{name}, by {min(c.scorers)}" if len(c.scorers) == 1 else name)
            for name, c in zip(header, self.columns, strict=True)
        ]
        rows = [[Cell(plain(self._caption(name)))] for name in self.names]
        for column in self.columns:
            marks = column.standings()
            for name, cells in zip(self.names, rows, strict=True):
                absent = Cell("-", why="The method was not run on this scenario.")
                shown = cell(column.value(name), column.measure) if name in column.rows else absent
                mark = " †" if name in column.rows and column.rows[name].reason else MARKS.get(marks.get(name, ""), "")
                best, scorer = marks.get(name) == "best", column.scorer(name)
                mark += plain(f" ({scorer})") if scorer and len(column.scorers) > 1 else ""
                cells.append(shown._replace(text=shown.text + mark, emphasis="best" if best else None))
        standings = ["" if any(row.rank for row in self._rows(name)) else "unranked" for name in self.names]
        groups = ["", *(plain(column.group) for column in self.columns)]
        keys = ["strategy", *(column.metric for column in self.columns)]
        title = f"Methods by scenarios: {listed(titles)}"
        return TextTable(
            title, ["strategy", *header], keys, 1, rows, standings, self._note(), groups if any(groups) else ()
        )

    def as_data(self) -> dict[str, Any]:
        """Each row has a cell for each column, or None where the method was not run."""
        standings = [column.standings() for column in self.columns]

        def entry(name: str, column: ScenarioColumn, standing: Standing | None) -> dict[str, Any] | None:
            if name not in column.rows:
                return None
            row, value = column.rows[name], column.value(name)
            figures = {"mean": value and value.mean, "std": value and value.std, "n": len(row.records)}
            return (
                figures
                | {"rank": row.rank, "reason": row.reason, "standing": standing}
                | ({"scorer": column.scorer(name)} if column.scorers else {})
            )

        return {
            "columns": [
                {"scenario": c.scenario, "input": c.input, "settings": c.group, "metric": c.metric}
                for c in self.columns
            ],
            "rows": [
                {
                    "name": name,
                    "cells": [entry(name, c, e.get(name)) for c, e in zip(self.columns, standings, strict=True)],
                }
                for name in self.names
            ],
        }

    def flat(self) -> tuple[list[str], list[list[Any]]]:
        header, parts = (
            ["strategy"],
            [["mean", "std", "n", "rank", *["scorer"] * bool(c.scorers)] for c in self.columns],
        )
        for column, own in zip(self.columns, parts, strict=True):
            name = " ".join(filter(None, [column.scenario, column.input, column.group, column.metric]))
            header += [f"{name}_{part}" for part in own]
        rows = [
            [
                self._caption(row["name"]),
                *(c and c[part] for c, own in zip(row["cells"], parts, strict=True) for part in own),
            ]
            for row in self.as_data()["rows"]
        ]
        return header, rows

    def listed(self) -> list[tuple[TextTable, list[list[str]]]]:
        """Each table, with the privileges of its rows."""
        return [(self.table(), list(map(self.privileges, self.names)))]
