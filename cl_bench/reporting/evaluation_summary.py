"""What `evaluate` prints."""

from typing import Any

from ..common.console import console, plain, show_table
from .formatting import number, percent

_WIDEST = 12  # classes in a confusion matrix
_LONGEST = 30


def _show_confusion(classes: list[str], matrix: list[list[int]]) -> None:
    if len(classes) <= _WIDEST:
        rows = [(name, *row) for name, row in zip(classes, matrix, strict=True) if any(row)]
        show_table(("true \\ answered", *(name[:14] for name in classes)), rows, title="Confusion", left=1)
        return
    pairs = [(-n, classes[i], classes[j]) for i, row in enumerate(matrix) for j, n in enumerate(row) if n and i != j]
    most = [(truth, answer, -count) for count, truth, answer in sorted(pairs)[:_WIDEST]]
    show_table(("true", "answered", "samples"), most, title="The most frequent confusions (--json has all)", left=2)


def _show_open_set(found: dict[str, Any]) -> None:
    sources = list(found["unknowns"])
    rows = [
        (
            name,
            number(row["threshold"], 4),
            percent(row["false_rejects"]),
            *(percent(row["by_source"][s]) for s in sources),
        )
        for name, row in (*((f"{row['false_reject_rate']:g}", row) for row in found["thresholds"]), ("in use", found))
    ]
    header = ("false-reject rate", "threshold", "known rejected %", *(f"{name} detected %" for name in sources))
    show_table(header, rows, title=f"Thresholds of {found['scorer']}", left=1)
    if sources:
        lines = [(name, f"{row['samples']:,}", number(row["auroc"])) for name, row in found["unknowns"].items()]
        show_table(("unknowns", "samples", "AUROC"), lines, left=1)
    console().print("To keep one for predict and export, run this again with --false-reject-rate RATE --keep.\n")


def _show_changes(then: dict[str, Any]) -> None:
    for word in ("worse", "better"):
        rows = [(name, *map(percent, then["per_class"][name].values())) for name in then[word][:_LONGEST]]
        if rows:
            show_table(
                ("class", "there %", "here %"), rows, title=f"{len(then[word])} {word} than in {then['run']}", left=1
            )
    if not then["worse"] and not then["better"]:
        console().print(plain(f"No class is better or worse than in {then['run']}."), soft_wrap=True)


def show(result: dict[str, Any]) -> None:
    classes = list(result["per_class"].items())
    title = "Each class"
    if len(classes) > _LONGEST:
        classes = sorted(classes, key=lambda item: item[1]["accuracy"])[:_LONGEST]
        title = f"The {_LONGEST} weakest classes (--json has all)"
    rows = [
        (name if row["taught"] else f"{name} (never taught)", row["samples"], percent(row["accuracy"]))
        for name, row in classes
    ]
    show_table(("class", "samples", "accuracy %"), rows, title=title, left=1)
    _show_confusion(result["classes"], result["confusion"])
    if result["open_set"]:
        _show_open_set(result["open_set"])
    if then := result["against"]:
        _show_changes(then)
    totals = [
        (key.replace("_", " "), f"{percent(result[key])}%" + (f", against {percent(then[key])}%" if then else ""))
        for key in ("accuracy", "balanced_accuracy")
    ]
    left_out = f", and {result['unreadable']:,} that could not be read" if result["unreadable"] else ""
    show_table(("", ""), [*totals, ("samples", f"{result['samples']:,}{left_out}")])
