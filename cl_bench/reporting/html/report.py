"""The page about one run, made from its record and artifacts."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...common.errors import UsageError
from ...common.files import write_text
from ...common.wording import text
from ...storage.artifacts import read_artifact
from ...storage.curves import read_curves
from ...storage.record import DIVERGED_FILE, FILE, ArtifactInfo, Record
from ...storage.record_reader import read_record
from ..formatting import number, percent
from ..leaderboard import measures
from ..outputs import PICTURES, check_output
from ..plots import drawing, figures
from ..plots.drawing import Picture
from ..plots.plot_styles import Looks
from ..summary import headline, rates, rounds, stages
from . import pages

TERMS = {
    "experience": "One step of the stream: the data that is taught before the next exam.",
    "base, new, all": "A figure on the first experience, on the one just learned, and the mean over those so far.",
}
SPECIAL_TERMS = {
    "component": "One of the networks of a mixture. Each learns some experiences, and a router picks one for an input.",
    "ELBO": "The evidence lower bound: how well a generative model explains an input. Higher is better.",
    "oracle accuracy": "The accuracy if each input went to the right component. No real model is told that.",
    "rejection prior": "The outlier probability above which an input, or a replayed sample, is rejected.",
}
"""Each is explained in the reports that use it."""
OPEN_SET_TERMS = {
    "score": "How novel a scorer finds an input. One above the threshold is called unknown.",
    "near, far": "Unknowns from classes of the same data set that are not taught, and from other data sets.",
    "ROC": "The unknowns that are detected against the known inputs that are rejected, as the threshold moves.",
}


@dataclass
class Gallery:
    """All the pictures of a run."""

    curves: list[Picture]
    logged: list[Picture] = field(default_factory=list)
    looks: Looks = field(default_factory=dict)
    """Those of the sources of unknowns."""
    scorers: dict[str, list[Picture]] = field(default_factory=dict)
    plots: list[Picture] = field(default_factory=list)
    samples: dict[str, list[Picture]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    @property
    def all_plots(self) -> list[Picture]:
        return [*self.curves, *self.logged, *(one for group in self.scorers.values() for one in group), *self.plots]

    def add(self, record: Record, info: ArtifactInfo) -> None:
        arrays, title = read_artifact(record.folder, info), info.title or info.name
        if info.kind == "scores":
            histogram = figures.histogram(info.name, arrays, record.open_set[info.name].threshold, self.looks)
            self.scorers[info.name][:0] = filter(None, [figures.roc(info.name, arrays, self.looks), histogram])
            if not any(other.name == info.name and other.kind == "probabilities" for other in record.artifacts):
                self.scorers[info.name].append(figures.outliers(info.name, arrays, self.looks, probabilities=False))
        elif info.kind == "probabilities":
            self.scorers[info.name].append(figures.outliers(info.name, arrays, self.looks, probabilities=True))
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
    result.curves += figures.discovery(record) if record.rounds else []
    result.logged, result.looks = figures.logged(read_curves(record.folder)), figures.source_looks(record)
    if "reconstruction_loss" in record.by_experience:
        result.curves.append(figures.stages(record, "reconstruction_loss"))
    for name, scored in record.open_set.items():
        has_unknowns = any(exam.by_source for exam in scored.by_experience)
        result.scorers[name] = [figures.detection(name, scored, result.looks)] if has_unknowns else []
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
    rows += [(f"policy {record.policy.name}", options(record.policy.config))] if record.policy else []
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


def _terms(record: Record) -> dict[str, str]:
    used = record.model_dump_json(include={"details", "diagnostics", "strategy", "open_set"}).replace("_", " ")
    special = {term: meaning for term, meaning in SPECIAL_TERMS.items() if term in used}
    known = measures.load()
    values = measures.values_of(record, known)
    shown = [one for key, one in known.items() if values[key] is not None or (one.of_scorer and record.open_set)]
    terms = TERMS | special | {one.title.removesuffix(" %"): one.summary for one in shown}
    return terms | OPEN_SET_TERMS if record.open_set else terms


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
        title=f"{record.name} on {record.scenario.name}",
        record=record,
        headline=headline(record),
        matrix=matrix,
        stages=stages(record),
        rounds=rounds(record),
        explanations=record.details.get("explanations") if isinstance(record.details.get("explanations"), list) else [],
        terms=_terms(record),
        sources=sources,
        percent=percent,
        pictures=pictures,
        settings=_settings(record),
    )


def _unfinished(folder: Path) -> tuple[str, list[Picture]]:
    """What has become of a run without a result, and its curves so far."""
    points = read_curves(folder)
    if not (folder / DIVERGED_FILE).exists():
        last = points[-1]
        return (
            f"This run has not finished. It is at step {last.step:,}, in experience {last.experience}.",
            figures.logged(points),
        )
    diverged = read_record(folder / DIVERGED_FILE).diverged
    assert diverged is not None
    where = f"in experience {diverged.experience}" + (f", at step {diverged.step:,}" if diverged.step else "")
    return f"This run has no result. {diverged.cause} {where}.", figures.logged(points, diverged.step)


def write_report(run_dir: Path, output: Path | None) -> Path:
    """A page or, by the suffix of `output`, the plots alone. A run that has no result shows its curves."""
    check_output(output)
    run_dir = run_dir.expanduser()
    run_dir = run_dir.parent if run_dir.name == DIVERGED_FILE else run_dir
    form = "html" if output is None else output.suffix.lower().removeprefix(".")
    if form in ("svg", "jpg", "jpeg", "eps", "tex", "csv", "json", "md"):
        warnings.warn(f"The report is HTML, though its name ends in .{form}. It can be .pdf or .png too.", stacklevel=1)
    if not (run_dir / FILE).exists() and read_curves(run_dir):
        path, (state, plots) = output or run_dir / "report.html", _unfinished(run_dir)
        if form in PICTURES:
            drawing.save(plots, path, form)
        else:
            write_text(path, pages.render("unfinished.html", title=run_dir.resolve().name, state=state, pictures=plots))
        return path
    record = read_record(run_dir)
    path = output or record.folder / "report.html"
    if form in PICTURES:
        drawing.save(gallery(record).all_plots, path, form)
    else:
        write_text(path, render(record))
    return path
