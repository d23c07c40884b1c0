"""The figures of reports and leaderboards."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from .drawing import MAX_LEGEND, Picture, drawing, legend, lines, log_axis
from .leaderboard import Board, Row
from .record import OpenSet, Record


def _matrix(record: Record) -> tuple[Any, str, str]:
    """What a run is ranked by, in the units that people read, with its title and unit."""
    if record.accuracy_matrix is None:
        return np.array((record.reconstruction or {})["mse"], dtype=float), "Squared error", "squared error"
    return 100 * np.array(record.accuracy_matrix, dtype=float), "Accuracy", "accuracy %"


def _so_far(record: Record) -> Any:
    stages, factor = ("mse", 1) if record.accuracy_matrix is None else ("accuracy", 100)
    return factor * np.array([stage.all for stage in record.by_experience[stages]], dtype=float)


def curve(record: Record) -> Picture:
    matrix, title, unit = _matrix(record)
    matrix[np.triu_indices_from(matrix, 1)] = np.nan
    names = ["mean so far", *(experience.name for experience in record.scenario.experiences)]
    return lines(
        f"{title} along the stream", [_so_far(record), *matrix.T], names, ("after experience", unit), bold=True
    )


def risk(record: Record) -> Picture:
    analysis = record.diagnostics["risk"]
    target, source, discrepancy = (
        100 * np.array([step and step[key] for step in analysis["by_experience"]], dtype=float)
        for key in ("target_risk", "source_risk", "discrepancy")
    )
    title = f"Why {record.scenario.experiences[analysis['experience'] - 1].name} is forgotten"
    names = ["target risk", "source risk", "discrepancy", "source + discrepancy"]
    series = [target, source, discrepancy, source + discrepancy]
    return lines(title, series, names, ("after experience", "error %"), bold=True)


def detection(name: str, result: OpenSet) -> Picture:
    exams = result.by_experience
    sources = list(dict.fromkeys(source for exam in exams for source in exam.by_source))
    series = [[getattr(exam.by_source.get(source), "auroc", None) for exam in exams] for source in sources]
    title = f"{name}: detection along the stream"
    far = [exam.auroc for exam in exams]
    return lines(title, [far, *series], ["mean of far", *sources], ("after experience", "AUROC"), bold=True)


def _unknowns(scores: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removeprefix("unknown: "): values for key, values in scores.items() if key.startswith("unknown: ")}


def roc(name: str, scores: Mapping[str, Any]) -> Picture | None:
    picture, known, unknowns = (
        Picture(f"{name}: ROC after the last experience"),
        np.sort(scores["known"]),
        _unknowns(scores),
    )
    if not unknowns:
        return None
    with drawing(picture, "known rejected %", "unknown detected %") as axes:
        handles = []
        for unknown in map(np.sort, unknowns.values()):
            thresholds = np.r_[-np.inf, np.unique(np.r_[known, unknown])]
            above = [100 - 100 * np.searchsorted(part, thresholds, "right") / len(part) for part in (known, unknown)]
            handles += axes.plot(*above)
        axes.plot([0, 100], [0, 100], ":", color="grey")
        legend(axes, handles, list(unknowns))
    return picture


def histogram(name: str, scores: Mapping[str, Any], threshold: float | None) -> Picture:
    picture, groups = (
        Picture(f"{name}: scores after the last experience"),
        {"known": scores["known"]} | _unknowns(scores),
    )
    low, high = np.quantile(np.concatenate(list(groups.values())), [0.005, 0.995])
    edges = np.linspace(low, max(high, low + 1e-6 * (1 + abs(low))), 61)
    with drawing(picture, "score (the outer bins take in the tails)", "share of inputs %") as axes:
        handles: list[Any] = []
        for i, values in enumerate(groups.values()):
            shares = 100 * np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / len(values)
            handles.append(axes.stairs(shares, edges, fill=not i, color=f"C{i - 1}" if i else "0.75", linewidth=1.3))
        if threshold is not None:
            handles.append(axes.axvline(threshold, color="black", linestyle="--"))
        legend(axes, handles, [*groups, "threshold"][: len(handles)])
    return picture


def outliers(name: str, values: Mapping[str, Any], *, probabilities: bool) -> Picture:
    """Figure 4 of Mundt et al. (2022): the share of each set that is rejected, as the limit moves."""
    groups = {"known": values["known"]} | _unknowns(values)
    limit = "rejection prior" if probabilities else "threshold"
    ends = (0.001, 0.999)
    low, high = ends if probabilities else np.quantile(np.concatenate(list(groups.values())), ends).tolist()
    picture, limits = Picture(f"{name}: outliers against the {limit}"), np.linspace(low, high, 300)
    with drawing(picture, limit, "share of the set rejected %") as axes:
        handles = []
        for i, part in enumerate(map(np.sort, groups.values())):
            shares = 100 - 100 * np.searchsorted(part, limits, "right") / len(part)
            handles += axes.plot(limits, shares, "--" if i else "-", color=f"C{i - 1}" if i else "black")
        legend(axes, handles, list(groups))
    return picture


def stages(record: Record, measure: str) -> Picture:
    """Base, new and all, as in appendix A.6 of Mundt et al. (2022)."""
    series = [[getattr(stage, part) for stage in record.by_experience[measure]] for part in ("all", "base", "new")]
    names, title = ["mean so far", "first experience", "newest"], measure.replace("_", " ")
    return lines(f"{title.capitalize()} along the stream", series, names, ("after experience", title), bold=True)


def comparisons(board: Board) -> list[Picture]:
    """The ranked measure against memory, time and the number of components; and each row along the stream."""
    rows = [row for row in board.rows if row.records]
    if not rows:
        return []
    costs: list[tuple[str, str, list[float | None]]] = [
        (title, label, [value.mean * unit if (value := row.values[key]) else None for row in rows])
        for key, title, label, unit in (
            ("state_bytes", "memory", "state, MB", 1e-6),
            ("train_seconds", "time", "training, s", 1),
        )
    ]
    sizes: list[list[Any]] = [[record.details.get("components") for record in row.records.values()] for row in rows]
    means = [float(np.mean(part)) if all(isinstance(size, int) for size in part) else None for part in sizes]
    costs += [("the number of components", "components", means)] if len(rows) - means.count(None) > 1 else []
    return [*filter(None, (_trade_off(rows, board.measure, *cost) for cost in costs)), *_courses(rows[:MAX_LEGEND])]


def _trade_off(rows: Sequence[Row], key: str, title: str, label: str, costs: Sequence[float | None]) -> Picture | None:
    measure, factor = ("accuracy %", 100) if key == "final_accuracy" else ("squared error", 1)
    points = [(row, x, y) for row, x in zip(rows, costs, strict=True) if x is not None and (y := row.values[key])]
    if not points:
        return None
    picture = Picture(f"{measure.rstrip(' %').capitalize()} against {title}")
    with drawing(picture, label, measure) as axes:
        handles, xs = [], [x for _, x, _ in points]
        for i, (row, x, y) in enumerate(points):
            fill = {"markerfacecolor": "none"} if row.rank is None else {}
            style: dict[str, Any] = {"marker": "osD^vP"[i % 6], "linestyle": "", "color": f"C{i}", **fill}
            handles.append(axes.errorbar(x, y.mean * factor, (y.std or 0) * factor, **style)[0])
        if max(xs) > 10 * min(xs) > 0:
            log_axis(axes, "x")
        elif all(x == round(x) for x in xs):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        legend(axes, handles, [row.name for row, _, _ in points])
    return picture


def _courses(rows: Sequence[Row]) -> list[Picture]:
    means = [np.mean([_matrix(record)[0] for record in row.records.values()], 0) for row in rows]
    so_far = [np.mean([_so_far(record) for record in row.records.values()], 0) for row in rows]
    _, title, unit = _matrix(rows[0].example)
    names, labels = [row.name for row in rows], ("after experience", unit)
    return [
        lines(f"{title} along the stream", so_far, names, labels),
        lines(f"{title} on the first experience", [mean[:, 0] for mean in means], names, labels),
    ]
