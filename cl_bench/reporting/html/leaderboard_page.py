"""The leaderboard as one HTML page."""

from collections.abc import Sequence
from typing import Any

from ...common.console import plain
from ...common.wording import listed, text
from ...plugin.registry import Registry
from ..leaderboard.cross_scenario import CrossScenarioTable
from ..leaderboard.measures import MEASURES, OPEN_SET
from ..leaderboard.ranking import Board, Row
from ..leaderboard.tables import ALWAYS, USUAL, cell, measured, table
from ..plots.comparisons import Comparisons
from ..rerun_command import command, options_of
from . import pages

TERMS = {
    "rank": "The place among the rows that kept to the budget and were given nothing more than the others.",
    "strategy": "The method, and whatever sets its terms apart. Choose a name to see its settings and its command.",
    "scorer": "The way of telling known from unknown that the row's open-set figures come from.",
    "n": "The number of seeds that finished.",
    "95% interval": "Student's confidence interval of the mean that the table is ranked by.",
}


def _description(board: Board) -> str:
    scenario, train = board.example.scenario, board.example.train
    summaries = (row.example.scenario.summary for row in board.rows)  # which older records lack
    sentences = [summary.rstrip(".") + "." for summary in summaries if summary][:1]
    sentences.append(
        f"The stream has {len(board.example.accuracy_matrix or board.example.by_experience.get('mse', ()))} "
        f"{'exams' if scenario.online else 'experiences'}. Every method gets the backbone {train['backbone']}, "
        f"{train['epochs']} {'pass' if train['epochs'] == 1 else 'passes'} over the data, "
        f"and room for {train['memory']:,} samples."
    )
    sentences += [f"Far unknowns are {listed(board.unknowns)}."] if board.unknowns else []
    return " ".join(sentences)


def _row(board: Board, row: Row, registry: Registry) -> dict[str, Any]:
    record = row.example
    scorers = {
        name: {key: cell(value, key)[:2] for key, value in board.by_scorer(row, name).items()}
        | {"scorer": (plain(name), None)}
        for name in record.open_set
    }
    return {
        "name": plain(row.name),
        "method": record.strategy.name,
        "privileges": record.strategy.privileges,
        "scorer": row.scorer or "",
        "scorers": scorers,
        "seeds": ", ".join(map(str, sorted([*row.records, *row.diverged]))),
        "settings": {key: text(value) for key, value in options_of(record).items()},
        "command": command(record, registry),
    }


def render(
    boards: Sequence[Board], metrics: Sequence[str], across: CrossScenarioTable | None, figures: Sequence[str]
) -> str:
    comparisons, sections, registry = Comparisons(boards, metrics, figures), [], Registry()
    for i, board in enumerate(boards):
        shown = [*(metrics or measured(board, USUAL)), *ALWAYS]
        whole = table(board, [*shown, *measured(board, list(MEASURES))])
        sections.append(
            {
                "table": whole,
                "description": _description(board),
                "hidden": set(MEASURES) - {board.measure, *shown},
                "rows": [_row(board, row, registry) for row in board.rows],
                "pictures": comparisons.of_board(i),
            }
        )
    keys = {key for board in boards for key in (board.measure, *metrics, *measured(board, list(MEASURES)), *ALWAYS)}
    records = [row.example for board in boards for row in board.rows]
    return pages.render(
        "leaderboard.html",
        title="Leaderboard",
        across=across and across.table(),
        across_privileges=[across.privileges(name) for name in across.names] if across else [],
        sections=sections,
        grids=comparisons.against_options(),
        measures={key: measure for key, measure in MEASURES.items() if key in keys},
        terms=TERMS,
        open_set=(*OPEN_SET, "scorer"),
        scorers=sorted({name for record in records for name in record.open_set}),
        privileges=sorted({name for record in records for name in record.strategy.privileges}),
    )
