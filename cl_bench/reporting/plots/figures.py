"""The figures of one run."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...storage.curves import Point
from ...storage.record import OpenSet, Record
from .charts import labels_asked
from .drawing import MEAN, Picture, drawing, legend, line, lines, log_axis
from .plot_styles import Looks, looks

MAX_EXPERIENCES = 30  # lines in one plot


def matrix_of(record: Record) -> tuple[Any, str, str]:
    """What a run is ranked by, in the units that people read, with its title and unit."""
    if record.accuracy_matrix is None:
        return np.array((record.reconstruction or {})["mse"], dtype=float), "Squared error", "squared error"
    return 100 * np.array(record.accuracy_matrix, dtype=float), "Accuracy", "accuracy %"


def so_far(record: Record) -> Any:
    """In the units that people read."""
    return (1 if record.accuracy_matrix is None else 100) * np.array(record.along_the_stream.values, dtype=float)


def curve(record: Record) -> Picture:
    if (found := record.prequential) is not None:
        series, names = [so_far(record), 100 * np.array(found.by_part)], ["mean so far", "the latest samples"]
        axes, x = ("samples", "accuracy %"), np.array(found.edges[1:])
        return lines("Prequential accuracy along the stream", series, names, axes, bold=True, x=x)
    matrix, title, unit = matrix_of(record)
    matrix[np.triu_indices_from(matrix, 1)] = np.nan
    step = -(-len(matrix) // MAX_EXPERIENCES)
    names = ["mean so far", *(experience.name for experience in record.scenario.experiences[::step])]
    series = [so_far(record), *matrix.T[::step]]
    return lines(f"{title} along the stream", series, names, ("after experience", unit), bold=True)


def discovery(record: Record) -> list[Picture]:
    matrix, classes = matrix_of(record)[0], [len(experience.labels) for experience in record.scenario.experiences]
    new = [np.average(row[1 : t + 1], weights=classes[1 : t + 1]) if t else np.nan for t, row in enumerate(matrix)]
    series, names = [so_far(record), matrix[:, 0], new], ["all so far", "old classes", "new classes so far"]
    axes = {
        "Old and new accuracy by round": ("after round", np.arange(len(matrix))),
        "Accuracy against the labels asked": ("labels asked", labels_asked(record)),
    }
    return [lines(title, series, names, (label, "accuracy %"), bold=True, x=x) for title, (label, x) in axes.items()]


def logged(points: Sequence[Point], diverged_at: int | None = None) -> list[Picture]:
    """The loss, and each number that a plugin logged. A dotted line marks where an experience begins."""
    pictures = []
    starts = [last.step for last, point in itertools.pairwise(points) if point.experience != last.experience]
    for name in dict.fromkeys(name for point in points for name in point.values):
        steps, values = np.array([(p.step, p.values[name]) for p in points if name in p.values], dtype=float).T
        pictures.append(Picture("Training loss" if name == "loss" else name))
        with drawing(pictures[-1], "step", name) as axes:
            axes.plot(steps, values, marker="." if len(steps) < 60 else "", linewidth=1.1)
            for start in starts[:MAX_EXPERIENCES]:
                axes.axvline(start + 0.5, color="grey", linestyle=":", linewidth=0.8)
            if diverged_at is not None:
                legend(axes, [axes.axvline(diverged_at, color="#d62728")], [f"diverged at step {diverged_at}"])
            if len(finite := values[np.isfinite(values)]) and finite.max() > 50 * finite.min() > 0:
                log_axis(axes, "y")
    return pictures


def source_looks(record: Record) -> Looks:
    exams = (exam for result in record.open_set.values() for exam in result.by_experience)
    return looks(source for exam in exams for source in exam.by_source) | {"known": MEAN}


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


def detection(name: str, result: OpenSet, known: Looks) -> Picture:
    exams = result.by_experience
    sources = list(dict.fromkeys(source for exam in exams for source in exam.by_source))
    series = [[getattr(exam.by_source.get(source), "auroc", None) for exam in exams] for source in sources]
    title = f"{name}: detection along the stream"
    several = sum(source.kind == "far" for source in exams[-1].by_source.values()) > 1  # or the mean would hide it
    if several:
        series, sources = [[exam.auroc for exam in exams], *series], ["mean of far", *sources]
    return lines(title, series, sources, ("after experience", "AUROC"), bold=several, known=known)


def _unknowns(scores: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removeprefix("unknown: "): values for key, values in scores.items() if key.startswith("unknown: ")}


def roc(name: str, scores: Mapping[str, Any], own: Looks) -> Picture | None:
    picture, known, unknowns = (
        Picture(f"{name}: ROC after the last experience"),
        np.sort(scores["known"]),
        _unknowns(scores),
    )
    if not unknowns:
        return None
    with drawing(picture, "known rejected %", "unknown detected %") as axes:
        handles = []
        for source, unknown in zip(unknowns, map(np.sort, unknowns.values()), strict=True):
            thresholds = np.r_[-np.inf, np.unique(np.r_[known, unknown])]
            above = [100 - 100 * np.searchsorted(part, thresholds, "right") / len(part) for part in (known, unknown)]
            handles.append(line(axes, above[0], above[1], own[source]))
        axes.plot([0, 100], [0, 100], ":", color="grey")
        legend(axes, handles, list(unknowns))
    return picture


def histogram(name: str, scores: Mapping[str, Any], threshold: float | None, own: Looks) -> Picture:
    picture, groups = (
        Picture(f"{name}: scores after the last experience"),
        {"known": scores["known"]} | _unknowns(scores),
    )
    low, high = np.quantile(np.concatenate(list(groups.values())), [0.005, 0.995])
    edges = np.linspace(low, max(high, low + 1e-6 * (1 + abs(low))), 61)
    with drawing(picture, "score (the outer bins take in the tails)", "share of inputs %") as axes:
        handles: list[Any] = []
        for i, (source, values) in enumerate(groups.items()):
            shares = 100 * np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / len(values)
            if i:
                handles.append(
                    line(axes, (edges[1:] + edges[:-1]) / 2, shares, own[source] | {"drawstyle": "steps-mid"})
                )
            else:
                handles.append(axes.stairs(shares, edges, fill=True, color="0.75"))
        if threshold is not None:
            handles.append(axes.axvline(threshold, color="black", linestyle="--"))
        legend(axes, handles, [*groups, "threshold"][: len(handles)])
    return picture


def outliers(name: str, values: Mapping[str, Any], own: Looks, *, probabilities: bool) -> Picture:
    """Figure 4 of Mundt et al. (2022): the share of each set that is rejected, as the limit moves."""
    groups = {"known": values["known"]} | _unknowns(values)
    limit = "rejection prior" if probabilities else "threshold"
    ends = (0.001, 0.999)
    low, high = ends if probabilities else np.quantile(np.concatenate(list(groups.values())), ends).tolist()
    picture, limits = Picture(f"{name}: outliers against the {limit}"), np.linspace(low, high, 300)
    with drawing(picture, limit, "share of the set rejected %") as axes:
        handles = []
        for source, part in zip(groups, map(np.sort, groups.values()), strict=True):
            shares = 100 - 100 * np.searchsorted(part, limits, "right") / len(part)
            handles.append(line(axes, limits, shares, own[source]))
        legend(axes, handles, list(groups))
    return picture


def stages(record: Record, measure: str) -> Picture:
    """Base, new and all, as in appendix A.6 of Mundt et al. (2022)."""
    series = [[getattr(stage, part) for stage in record.by_experience[measure]] for part in ("all", "base", "new")]
    names, title = ["mean so far", "first experience", "newest"], measure.replace("_", " ")
    return lines(f"{title.capitalize()} along the stream", series, names, ("after experience", title), bold=True)
