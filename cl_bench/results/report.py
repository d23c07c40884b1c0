"""The page about one run, made from its record and artifacts."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..common.errors import UsageError
from ..common.files import write_text
from ..common.wording import text
from . import drawing, figures, pages
from .artifacts import read_artifact
from .drawing import Picture
from .formatting import number, percent
from .outputs import check_output
from .record import ArtifactInfo, Record, read_record
from .summary import headline, rates, stages


@dataclass
class Gallery:
    """All the pictures of a run."""

    curves: list[Picture]
    scorers: dict[str, list[Picture]] = field(default_factory=dict)
    plots: list[Picture] = field(default_factory=list)
    samples: dict[str, list[Picture]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def add(self, record: Record, info: ArtifactInfo) -> None:
        arrays, title = read_artifact(record.folder, info), info.title or info.name
        if info.kind == "scores":
            histogram = figures.histogram(info.name, arrays, record.open_set[info.name].threshold)
            self.scorers[info.name][:0] = filter(None, [figures.roc(info.name, arrays), histogram])
            if not any(other.name == info.name and other.kind == "probabilities" for other in record.artifacts):
                self.scorers[info.name].append(figures.outliers(info.name, arrays, probabilities=False))
        elif info.kind == "probabilities":
            self.scorers[info.name].append(figures.outliers(info.name, arrays, probabilities=True))
        elif info.kind == "points":
            captions, labels = (arrays[key].tolist() for key in ("captions", "axes"))
            self.plots.append(drawing.points(title, arrays["values"], captions, labels))
        elif info.kind == "images":
            self.samples.setdefault(title, []).extend(drawing.images(arrays["values"], arrays["captions"]))
        elif info.kind == "lines":
            values, names = arrays["values"], arrays["captions"].tolist()
            self.plots.append(
                drawing.lines(title, values, names, arrays["axes"].tolist(), log=bool(arrays["log_scale"]))
            )


def gallery(record: Record) -> Gallery:
    result = Gallery([figures.curve(record), *([figures.risk(record)] if "risk" in record.diagnostics else [])])
    if "reconstruction_loss" in record.by_experience:
        result.curves.append(figures.stages(record, "reconstruction_loss"))
    for name, scored in record.open_set.items():
        has_unknowns = any(exam.by_source for exam in scored.by_experience)
        result.scorers[name] = [figures.detection(name, scored)] if has_unknowns else []
    for info in record.artifacts:
        try:
            result.add(record, info)
        except UsageError as error:
            result.problems.append(str(error))
        except (KeyError, ValueError, TypeError):
            result.problems.append(f"The artifact {info.file} does not hold what the record says.")
    return result


def _settings(record: Record) -> list[tuple[str, str]]:
    def options(values: dict[str, Any]) -> str:
        return ", ".join(f"{key}={text(value)}" for key, value in values.items())

    parts = {"strategy": record.strategy, "scenario": record.scenario}
    rows = [(name, options(part.config)) for name, part in parts.items()] + [("train", options(record.train))]
    rows += [(f"scorer {name}", options(result.config)) for name, result in record.open_set.items()]
    rows += [
        (f"data: {d.name}", f"{d.train:,} training, {d.test:,} test, hash {d.hash}") for d in record.scenario.datasets
    ]
    for name, provider in ((name, part.provider) for name, part in parts.items()):
        rows.append(
            (f"{name} from", f"{provider.distribution or 'a file'} {provider.version or ''}, code {provider.code}")
        )
    machine = record.environment.model_dump(include={"device", "processor", "threads"}, exclude_none=True)
    rows.append(("environment", options(machine | record.environment.versions)))
    return [(name, value) for name, value in rows if value]


def render(record: Record) -> str:
    pictures = gallery(record)
    for problem in pictures.problems:
        warnings.warn(f"{problem} Its figures are left out.", stacklevel=1)
    if record.accuracy_matrix is not None:
        matrix = [[(percent(value), value or 0) for value in row] for row in record.accuracy_matrix]
    else:
        matrix = [[(number(value, 2), 0) for value in row] for row in (record.reconstruction or {})["mse"]]
    sources = {
        name: [(source, found.kind, *rates(found)) for source, found in result.by_source.items()]
        + ([("mean along the stream", "near", *rates(result.near))] if result.near.auroc is not None else [])
        for name, result in record.open_set.items()
    }
    return pages.render(
        "report.html",
        title=f"{record.label or record.strategy.name} on {record.scenario.name}",
        record=record,
        headline=headline(record),
        matrix=matrix,
        stages=stages(record),
        sources=sources,
        percent=percent,
        pictures=pictures,
        settings=_settings(record),
    )


def write_report(run_dir: Path, output: Path | None) -> Path:
    check_output(output)
    record = read_record(run_dir.expanduser())
    if record.diverged is not None:
        raise UsageError(f"The run at {record.folder} diverged, so it has no result. Its run.log says where.")
    path = output or record.folder / "report.html"
    write_text(path, render(record))
    return path
