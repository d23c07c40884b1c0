"""The leaderboard as one HTML page."""

import base64
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from ...common.console import plain
from ...common.wording import listed, text
from ...plugin.config import Recipe
from ...plugin.provenance import DISTRIBUTION
from ...plugin.registry import Registry
from ...plugin.specs import Strategy
from ...storage.record import Record
from ..leaderboard import reference_titles
from ..leaderboard.ranking import REFERENCE, Board, Row
from ..leaderboard.tables import ALWAYS, NO_SCORER, TextTable, cell, measured, table, usual
from ..plots.charts import ROC, Charts, Curves, machine, metric_name
from ..rerun_command import as_flags, command, options_of, settable_options
from . import chart_data, pages

OURS = "Ours: "
"""How the summary of each of cl-bench's own methods begins."""
TERMS = {
    "rank": "The place among the rows that kept to the budget and were given nothing more than the others.",
    "strategy": "The method, and whatever sets its terms apart. Choose a name to see its settings and its command.",
    "scorer": "The way of telling known from unknown that the row's open-set figures come from.",
    "status": "A reference is cl-bench's own run. An entry is reported, as its author gave it; checked, if it agrees "
    "with itself and the data; or reproduced, if its code gave the same answers again.",
    "trials": "The settings of the method that are known to have been tried on validation data.",
    "n": "The number of seeds that finished.",
    "95% interval": "Student's confidence interval of the mean that the table is ranked by.",
}


def _description(board: Board) -> str:
    scenario, train = board.example.scenario, board.example.train
    summaries = (row.example.scenario.summary for row in board.rows)  # which older records lack
    sentences = [summary.rstrip(".") + "." for summary in summaries if summary][:1]
    parts = f"{len(scenario.experiences)} {'exams' if scenario.online else 'experiences'}"
    ahead = board.example.prequential
    sentences.append(
        f"The stream has {f'{ahead.samples:,} answers' if ahead else parts}. "
        f"Every method gets the backbone {train['backbone']}, "
        f"{train['epochs']} {'pass' if train['epochs'] == 1 else 'passes'} over the data, "
        f"and room for {train['memory']:,} samples."
    )
    sentences += [f"Far unknowns are {listed(board.unknowns)}."] if board.unknowns else []
    return " ".join(sentences)


def _about(record: Record, registry: Registry) -> str:
    """What the method is, whose it is, and how the row departs from it."""
    strategy, sentences = record.strategy, []
    if registry.has(Strategy, strategy.name):
        spec = registry.get(Strategy, strategy.name).spec
        sentences.append(spec.summary.removeprefix(OURS).rstrip(".") + ".")
        if strategy.provider.distribution == DISTRIBUTION:
            ours = spec.summary.startswith(OURS)
            sentences.append(
                "It is cl-bench's own method." if ours else "It is a published method or a usual baseline."
            )
        sentences += [
            f"It has strategy.{key}={text(strategy.config[key])}. {field.description or ''}"
            for key, field in spec.config.model_fields.items()
            if key not in Recipe.model_fields and text(strategy.config.get(key, field.default)) != text(field.default)
        ]
    if "backbone" in record.overrides:
        sentences.append("It has a model of its own, in place of the network that the other rows train.")
    return plain(" ".join(one[:1].upper() + one[1:] for one in sentences))


def _shared_settings(board: Board) -> dict[str, str]:
    """Those of the scenario and of training that every row has."""
    first, *others = (settable_options(row.example) if row.example.parent is None else {} for row in board.rows)
    return {
        key: text(value)
        for key, value in first.items()
        if key.startswith(("scenario.", "train.")) and all((key, value) in other.items() for other in others)
    }


def _row(board: Board, row: Row, registry: Registry, shared: Collection[str]) -> dict[str, Any]:
    record = row.example
    scorers = {
        name: {key: cell(value, board.measures[key])[:2] for key, value in board.by_scorer(row, name).items()}
        | {"scorer": (plain(name), None)}
        for name in record.open_set
    }
    return {
        "name": plain(row.name),
        "about": _about(record, registry),
        "mine": not row.reference and record.origin.entry is None,
        "method": record.strategy.name,
        "privileges": record.strategy.privileges,
        "scorer": row.scorer or "",
        "scorers": scorers,
        "machine": plain(machine(record)),
        "entry": record.origin.entry and plain(record.origin.entry),
        "status": record.origin.status,
        "seeds": ", ".join(map(str, sorted([*row.records, *row.diverged]))),
        # The page reads those of any other run from its command.
        "settings": {key: text(value) for key, value in options_of(record).items() if record.parent},
        "command": command(record, registry, without=shared),
    }


def _briefly_named(boards: Sequence[Board]) -> Sequence[Board]:
    """Among entries alone, the status tells the reference's rows, and their names need not."""
    if not all(row.reference or row.example.origin.entry for board in boards for row in board.rows):
        return boards

    def brief(row: Row) -> Row:
        return replace(row, name=row.name.replace(REFERENCE, ""), label=row.label.replace(REFERENCE, ""))

    return [replace(board, rows=list(map(brief, board.rows))) for board in boards]


def _roc_curves(board: Board, charts: Charts) -> list[dict[str, str]]:
    from ..plots.comparisons import roc_curves

    pictures = roc_curves(board, charts)
    return [{"title": plain(one.title), "png": base64.b64encode(one.png).decode()} for one in pictures]


def render(
    boards: Sequence[Board],
    metrics: Sequence[str],
    across: Sequence[tuple[TextTable, list[list[str]]]],
    figures: Sequence[str],
) -> str:
    """`across` has the tables that come before those of the boards, each with its rows' privileges."""
    known = boards[0].measures
    boards = sorted(_briefly_named(boards), key=reference_titles.order)
    charts, registry = Charts(boards, figures), Registry()
    ids = {id(row): f"row-{i}-{j}" for i, board in enumerate(boards, 1) for j, row in enumerate(board.rows, 1)}
    sections = []
    rows: dict[str, Any] = {}
    drawn: list[Any] = []

    def numbers(own: Sequence[Any], measure: str | None = None) -> range:
        drawn.extend(
            chart_data.of_chart(one, charts, ids, next(iter(metrics), measure or one.board.measure)) for one in own
        )
        return range(len(drawn) - len(own), len(drawn))

    for i, board in enumerate(boards):
        shown, own = [*(metrics or usual(board)), *ALWAYS], list(charts.of_board(i))
        lines = {id(row) for chart in own if isinstance(chart, Curves) for row in chart.rows.values()}
        rows |= {ids[id(row)]: chart_data.of_row(board, row, with_curves=id(row) in lines) for row in board.rows}
        shared = _shared_settings(board)
        sections.append(
            {
                "name": plain(reference_titles.title(board)),
                "main": reference_titles.is_main(board),
                "table": table(board, [*shown, *measured(board, list(known))]),
                "description": _description(board),
                "hidden": set(known) - {board.measure, *shown},
                "flags": shlex.join(as_flags(shared)),
                "rows": [_row(board, row, registry, shared) for row in board.rows],
                "charts": numbers(own, board.measure),
                "pictures": _roc_curves(board, charts) if ROC in figures else [],
            }
        )
    grids = numbers(charts.against_options)
    for number, chart in zip(grids, charts.against_options, strict=True):
        drawn[number]["prefix"] = f"{plain(chart.board.example.scenario.name)}: "
    keys = {key for board in boards for key in (board.measure, *metrics, *measured(board, list(known)), *ALWAYS)}
    measures = {key: measure for key, measure in known.items() if key in keys}
    records = [row.example for board in boards for row in board.rows]
    names = {key: {"name": metric_name(one), "unit": one.title, "digits": one.digits} for key, one in known.items()}
    return pages.render(
        "leaderboard.html",
        title="Continual-learning leaderboard",
        summaries=across,
        sections=sections,
        has_reference=any(row.reference for board in boards for row in board.rows),
        grids=grids,
        measures=measures,
        terms=TERMS,
        scorers=sorted({name for record in records for name in record.open_set}),
        privileges=sorted({name for record in records for name in record.strategy.privileges}),
        data={
            "rows": rows,
            "charts": drawn,
            "measures": names,
            "meanings": TERMS | {key: one.summary for key, one in measures.items()},
            "openSet": boards[0].of_scorers,
            "noScorer": NO_SCORER,
        },
        library=chart_data.library() if drawn else "",
    )
