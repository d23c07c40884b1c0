"""What the leaderboard's page needs to draw its charts for any metric and scorer."""

import importlib.util
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...common.console import plain
from ...storage.record import Record
from ...storage.record_reader import read_record
from ..leaderboard.measures import FAR, Measures
from ..leaderboard.ranking import Board, Row
from ..leaderboard.significance import Statistic
from ..plots.charts import CURVES, Charts, Curves, Points
from ..plots.figures import so_far
from ..plots.plot_styles import DASHES, MARKERS

# Bokeh's names for the markers and dashes of a paper's figures.
_MARKERS = "circle square diamond triangle inverted_triangle plus triangle_pin square_pin star circle_y hex"
_DASHES = "solid dashed dashdot dotted dotdash"


def library() -> str:
    """BokehJS, from its package, which is slow to import."""
    spec = importlib.util.find_spec("bokeh")
    assert spec is not None
    folder = Path(str(spec.origin)).parent / "server" / "static" / "js"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in ("bokeh.min.js", "bokeh-api.min.js"))


def _rounded(values: Iterable[float], digits: int = 5) -> list[float | None]:
    """A whole number is an int, which is shorter in the page."""
    rounded = (float(f"{value:.{digits}g}") for value in values)
    return [(int(value) if value.is_integer() else value) if np.isfinite(value) else None for value in rounded]


def _figures(values: dict[str, Statistic | None], measures: Measures) -> dict[str, Any]:
    return {
        key: _rounded(measures[key].factor * np.array([one.mean, one.std] if one.std else [one.mean]))
        for key, one in values.items()
        if one
    }


def _curves(record: Record) -> dict[str, Any]:
    """Each measure after each experience. `first` is the ranking's on the first experience alone."""
    if record.accuracy_matrix is None:
        matrices = {
            key: np.array(rows, float)
            for key, rows in (record.reconstruction or {}).items()
            if key in ("mse", "ssim", "psnr")
        }
        curves = {key: [row[: t + 1].mean() for t, row in enumerate(matrix)] for key, matrix in matrices.items()}
        return curves | {"first": matrices["mse"][:, 0]}
    if record.prequential is not None:
        return {"prequential_accuracy": so_far(record)}
    matrix = 100 * np.array(record.accuracy_matrix, float)
    best = np.fmax.accumulate(np.where(np.tri(len(matrix), dtype=bool), matrix, np.nan))
    taught = np.array([bool(one.labels) for one in record.scenario.experiences])
    return {
        "final_accuracy": 100 * np.array([stage.all for stage in record.by_experience["accuracy"]], float),
        "forgetting": [(best[t - 1] - matrix[t])[:t][taught[:t]].mean() if t else np.nan for t in range(len(matrix))],
        "first": matrix[:, 0],
    }


def _detection(record: Record, scorer: str, board: Board) -> dict[str, Any]:
    """Over the sources of unknowns that the table's rows have in common."""
    exams, sources = record.open_set[scorer].by_experience, board.unknowns
    curves = {"near_auroc": np.array([exam.near.auroc for exam in exams], float)}
    for rate in FAR if sources else ():
        values = [[getattr(exam.by_source.get(name), rate, None) for name in sources] for exam in exams]
        curves[rate] = board.measures[rate].factor * np.array(values, float).reshape(-1, len(sources)).mean(1)
    return curves


def _mean(seeds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    means = {key: np.mean([one[key] for one in seeds], 0) for key in seeds[0]}
    return {key: _rounded(curve, 4) for key, curve in means.items() if np.isfinite(curve).any()}


def of_row(board: Board, row: Row, *, with_curves: bool) -> dict[str, Any]:
    """Its figures and curves, by scorer. Those that need none are under the empty name."""
    records, scorers = list(row.records.values()), list(row.example.open_set)
    values = {"": row.values} | {name: board.by_scorer(row, name) for name in scorers}
    figures = {name: _figures(own, board.measures) for name, own in values.items()}
    if not with_curves:
        return {"figures": figures, "curves": {}}
    curves = {"": _mean(list(map(_curves, records)))}
    whole = [r if r.open_set[scorers[0]].by_experience else read_record(r.path) for r in records] if scorers else []
    curves |= {name: _mean([_detection(record, name, board) for record in whole]) for name in scorers}
    return {"figures": figures, "curves": curves}


def of_chart(chart: Curves | Points, charts: Charts, ids: dict[int, str], metric: str) -> dict[str, Any]:
    """`ids` has the page's name for each row, by its `id`. `metric` is shown until another is chosen."""

    def series(name: str, xs: Iterable[float], rows: Iterable[Row]) -> dict[str, Any]:
        look = charts.looks[name]
        marker, dash = _MARKERS.split()[MARKERS.index(look["marker"])], _DASHES.split()[DASHES.index(look["linestyle"])]
        drawn = {"name": plain(name), "color": look["color"], "marker": marker, "dash": dash, "own": name in charts.own}
        return drawn | {"x": _rounded(xs), "rows": [ids[id(row)] for row in rows]}

    shared = {"xLabel": plain(chart.x_label), "log": chart.log, "metric": metric}
    if isinstance(chart, Curves):
        lines = [series(name, chart.x(row), [row]) for name, row in chart.rows.items()]
        return shared | {"kind": chart.kind, "title": CURVES[chart.kind], "series": lines, "words": []}
    points = [series(name, (x for x, _ in own), (row for _, row in own)) for name, own in chart.series.items()]
    title, words = f"against {plain(chart.against)}", list(map(plain, chart.words))
    return shared | {"kind": "points", "title": title, "series": points, "words": words}
