"""What a run prints when it ends."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from ..common.console import console, plain, say, show_json, show_table
from ..common.wording import listed
from ..storage.record import FILE, Detection, Incoming, OpenSet, PerExperience, Record
from .formatting import megabytes, number, overrides, percent
from .leaderboard import measures

_WIDEST = 12  # columns of a matrix
_LONGEST = 20  # rows of classes


def _shorten(name: str) -> str:
    return name if len(name) <= 16 else name[:15] + "~"


def _show_matrix(
    record: Record, matrix: Sequence[PerExperience], title: str, cell: Callable[[float | None], str]
) -> None:
    names = [_shorten(experience.name) for experience in record.scenario.experiences]
    if len(names) > _WIDEST:
        rows = [(name, cell(matrix[i][i]), cell(matrix[-1][i])) for i, name in enumerate(names)]
        show_table(("experience", "when learned", "at the end"), rows, title=title, left=1)
    else:
        lines = [(name, *map(cell, row)) for name, row in zip(names, matrix, strict=True)]
        show_table(("after", *names), lines, title=title, left=1)


def rates(detection: Detection) -> tuple[str, ...]:
    shares = (detection.fpr95, detection.fpr95_unknown, detection.oscr, detection.detected)
    return number(detection.auroc), *map(percent, shares)


def _show_open_set(open_set: dict[str, OpenSet]) -> None:
    header = ("AUROC", "FPR95 %", "FPR95 unknown %", "OSCR %", "detected %")
    if any(result.auroc is not None for result in open_set.values()):
        rows = [(name, *rates(result), percent(result.false_rejects)) for name, result in open_set.items()]
        title = "Far unknowns, after the last experience"
        show_table(("scorer", *header, "known rejected %"), rows, title=title, left=1)
    elif open_set:
        rejects = [(name, percent(result.false_rejects)) for name, result in open_set.items()]
        show_table(("scorer", "known rejected %"), rejects, title="Thresholds", left=1)
    if any(result.near.auroc is not None for result in open_set.values()):
        near = [(name, *rates(result.near)) for name, result in open_set.items()]
        show_table(("scorer", *header), near, title="Near unknowns, averaged along the stream", left=1)


def headline(record: Record) -> list[tuple[str, str]]:
    """The metrics, details and cost that are worth a line each."""
    metrics, cost, known = record.metrics, record.cost, measures.load()
    shares = {
        "prequential accuracy": metrics.prequential_accuracy,
        "that of last-label": known["last_label_accuracy"].compute(record),
        "anytime accuracy": metrics.anytime_accuracy,
        "final accuracy": metrics.final_accuracy,
        "accuracy on the old classes": metrics.old_accuracy,
        "accuracy on the new classes": metrics.new_accuracy,
        "new classes found": metrics.classes_found,
        "average incremental accuracy": metrics.average_incremental_accuracy,
        "pooled accuracy": metrics.pooled_accuracy,
        "balanced accuracy": metrics.balanced_accuracy,
        "forgetting": metrics.forgetting,
        "backward transfer": metrics.backward_transfer,
        **{name.replace("_", " "): known[name].compute(record) for name in ("forward_transfer", "worst_case_accuracy")},
        "oracle accuracy (never ranked)": record.diagnostics.get("oracle_accuracy"),
    }
    lines = [(name, f"{percent(value)}%") for name, value in shares.items() if value is not None]
    errors = {"squared error": metrics.mse, "SSIM": metrics.ssim, "PSNR": metrics.psnr}
    lines += [(name, number(value)) for name, value in errors.items() if value is not None]
    lines += [] if cost.labels_asked is None else [("labels asked", f"{cost.labels_asked:,}")]
    lines += [(key, str(value)) for key, value in record.details.items() if len(str(value)) <= 40]
    if record.strategy.privileges:
        lines.append(("privileges", ", ".join(record.strategy.privileges)))
    if record.overrides:
        lines.append(("differs from the shared recipe", ", ".join(overrides(record.overrides))))
    if record.overspent:
        lines.append(("not ranked", ", and ".join(record.overspent)))
    return [
        *lines,
        ("time", f"{cost.train_seconds:,.0f} s training, {cost.eval_seconds:,.0f} s in exams"),
        ("passes", "unknown" if cost.passes is None else f"{cost.passes:.4g}"),
        ("training GFLOPs", "unknown" if cost.train_flops is None else f"{cost.train_flops / 1e9:,.1f}"),
        ("parameters", f"{cost.parameters:,}"),
        ("state", megabytes(cost.state_bytes)),
        ("stored samples", "unknown" if cost.stored_samples is None else f"{cost.stored_samples:,}"),
    ]


def stages(record: Record) -> tuple[list[str], list[list[str]]]:
    """The header and rows of base, new and all after each experience."""
    header, rows = ["after"], [[experience.name] for experience in record.scenario.experiences]
    for measure, steps in record.by_experience.items():
        header += [f"{part} {measure.removeprefix('reconstruction_')}" for part in ("base", "new", "all")]
        for row, step in zip(rows, steps, strict=True):
            values = (step.base, step.new, step.all)
            row += [percent(value) if measure == "accuracy" else number(value, 1) for value in values]
    return header, rows


def rounds(record: Record) -> tuple[list[str], list[list[str]]]:
    header = ["round", "samples", "asked", "given a label", "of them right %", "new classes found so far"]
    return header, [
        [
            f"{i}",
            f"{r.samples:,}",
            f"{r.asked:,}",
            f"{r.learned:,}",
            percent(r.correct / max(r.learned, 1)),
            f"{r.found}",
        ]
        for i, r in enumerate(record.rounds, 1)
    ]


def _show_incoming(incoming: Incoming) -> None:
    def expected(share: float | None) -> str:
        return "" if share is None else f" ({percent(share)}% expected)"

    line = (
        f"Before it learned them, the model got {percent(incoming.accuracy)}% of the {incoming.samples:,} new samples "
        f"of its classes right{expected(incoming.expected_accuracy)}"
    )
    if incoming.rejected is not None:
        line += f", and rejected {percent(incoming.rejected)}%{expected(incoming.expected_rejected)}"
    console().print(f"{line}.\n")


def _model_notes(record: Record) -> Iterator[str]:
    """Sentences on a model of the user's own data."""
    if record.relies_on:
        losses = listed(f"{name} ({100 * loss:.0f})" for name, loss in record.relies_on.items())
        yield (
            f"It relies most on {losses}, by the points of accuracy that it loses if a column is shuffled. Leave out "
            "any that is not known when an answer is needed."
        )
    if record.refitted:
        then = "" if record.saved_accuracy is None else f", and then has {percent(record.saved_accuracy)}% right"
        yield (
            f"After its exam the model learned the {record.refitted:,} held-out samples too{then}. The thresholds and "
            "the shares that are rejected and detected are those of that model, which is saved."
        )
    if record.calibration and record.calibration.interval:
        low, high = map(percent, record.calibration.interval)
        yield (
            f"The threshold rests on {record.calibration.scores:,} scores, so it will likely reject from {low}% to "
            f"{high}% of fresh known samples."
        )


def _show_continuation(record: Record) -> None:
    held_out = record.diagnostics.get("validation_accuracy_by_experience", ())
    pairs = zip(record.scenario.experiences, held_out, strict=False)
    if rows := [(e.name, e.validation, percent(value)) for e, value in pairs if value is not None]:
        show_table(("experience", "samples", "accuracy %"), rows, title="On the validation data", left=1)
    changes = sorted(record.old_classes.items(), key=lambda item: (item[1].after or 0) - item[1].before)
    if changes:
        counts = [change.samples for _, change in changes]
        means = (fmean([getattr(change, key) or 0 for _, change in changes], counts) for key in ("before", "after"))
        lines = [(name, c.samples, percent(c.before), percent(c.after)) for name, c in changes[:_LONGEST]]
        title = "The old classes" + (f": the {_LONGEST} that fell most" if changes[_LONGEST:] else "")
        lines.append(("all", sum(counts), *map(percent, means)))  # type: ignore[arg-type]
        show_table(("class", "samples", "before %", "after %"), lines, title=title, left=1)
        if any(change.stand_ins for _, change in changes):
            console().print("A class that had no real sample was measured on inputs made up from its Gaussian.")
    console().print(
        "The old test data is not read again, so these cannot be measured: test accuracy on the earlier experiences, "
        "final and average incremental accuracy, forgetting, backward transfer, and the detection of unknowns.\n"
    )


def _show_risk(record: Record) -> None:
    analysis, experiences = record.diagnostics["risk"], record.scenario.experiences
    keys = ("target_risk", "source_risk", "discrepancy")
    steps = zip(experiences, analysis["by_experience"], strict=True)
    rows = [(_shorten(experience.name), *(percent(step[key]) for key in keys)) for experience, step in steps if step]
    title = f"Why {experiences[analysis['experience'] - 1].name} is forgotten (%)"
    show_table(("after", *(key.replace("_", " ") for key in keys)), rows, title=title, left=1)


def show(record: Record, *, as_json: bool) -> None:
    place = f"Record: {record.folder / FILE}"
    if as_json:
        show_json(record.model_dump(mode="json"))
        say(place)
        return
    if record.changes.latest is not None:
        lines = [*_model_notes(record), "The new run has no figures of its own: measure it with evaluate.", place]
        console().print(plain("\n".join(lines)), soft_wrap=True)
        return
    console().print()
    if record.incoming is not None:
        _show_incoming(record.incoming)
    if (
        record.scenario.own_data
        and len(record.scenario.experiences) == 1
        and record.metrics.pooled_accuracy is not None
    ):
        accuracy, count = record.metrics.pooled_accuracy, record.scenario.experiences[0].test
        console().print(
            f"{percent(accuracy)}% of the test samples are right: {round(accuracy * count):,} of {count:,}.\n"
        )
    elif record.prequential is not None:
        console().print(f"{record.prequential.samples:,} samples were answered before their labels came.\n")
    elif record.scenario.online:
        exams = [(i, percent(stage.all)) for i, stage in enumerate(record.by_experience["accuracy"], 1)]
        show_table(("exam", "accuracy %"), exams, title="On the classes seen so far", left=0)
    elif record.accuracy_matrix is not None:
        _show_matrix(record, record.accuracy_matrix, "Accuracy (%)", percent)
    if record.reconstruction is not None:
        _show_matrix(record, record.reconstruction["mse"], "Squared error", lambda value: number(value, 2))
    if record.rounds:
        show_table(*rounds(record), title="Discovery", left=0)
    if record.parent is not None:
        _show_continuation(record)
    if "risk" in record.diagnostics:
        _show_risk(record)
    _show_open_set(record.open_set)
    show_table(("", ""), headline(record))
    for note in _model_notes(record):
        console().print(plain(note), soft_wrap=True)
    console().print(plain(place), soft_wrap=True)
