"""A run's figures worked out again, from its answers and the data on this machine."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from ...common.errors import UsageError
from ...data.streams import Stream
from ...evaluation.classification_exam import ClassificationExam
from ...planning.plan import Plan, Request, resolve
from ...plugin.registry import Registry
from ...protocols.base import describe_experiences, labels_until
from ...protocols.choice import protocol_of
from ...protocols.tasks import accuracy_results
from ...reporting.leaderboard.consistency import agree
from ...reporting.rerun_command import options_of
from ...storage import answer_sheets
from ...storage.answer_sheets import AnswerSheet
from ...storage.record import PluginInfo, Record, ScenarioInfo
from ...training.history import summarise
from ...training.job import build_scenario

STAND_IN = "finetune"  # a plan needs a strategy, though only its scenario is built


def regrade(record: Record, registry: Registry, data_dir: Path | None) -> str | None:
    """The first thing in which the record disagrees with the data or with its answers."""
    try:
        plan = _plan(record, registry, data_dir)
    except UsageError as error:
        return f"its settings cannot be used: {error}"
    stream, scenario = build_scenario(plan)
    try:
        sheets = [answer_sheets.read(record.folder, index) for index in range(len(stream.experiences))]
        return next(_disagreements(record, stream, scenario, sheets), None)
    except UsageError as error:
        return str(error)


def _plan(record: Record, registry: Registry, data_dir: Path | None) -> Plan:
    options = {key: value for key, value in options_of(record).items() if key.startswith("scenario.")}
    settings: dict[str, Any] = {"seed": record.seed, "preset": record.preset, "options": options, "data_dir": data_dir}
    return resolve(Request(strategy=STAND_IN, scenario=record.scenario.name, scorers=(), **settings), registry)


def _disagreements(record: Record, stream: Stream, scenario: ScenarioInfo, sheets: list[AnswerSheet]) -> Iterator[str]:
    """Each step relies on those before it, so only the first of these is of use."""
    if scenario.fingerprint != record.scenario.fingerprint:
        yield "it was made on other data than its scenario has here"
    if any(sorted(sheet.classes.tolist()) != list(range(len(stream.classes))) for sheet in sheets):
        yield "its answers are about other classes than the scenario's"
    last = _as_numbered(stream, sheets[-1])
    here = scenario.model_copy(update={"classes": list(last.classes), "experiences": describe_experiences(last)})
    yield from differences("scenario", _facts(record.scenario), _facts(here), "the data here")
    yield from _rounds(record, stream)
    exams = []
    for index, sheet in enumerate(sheets):
        own, taught = _as_numbered(stream, sheet), sheet.taught.tolist()
        if not _may_be_taught(record, stream, sheet, index):
            yield f"in exam {index + 1}, it chose among other classes than had been taught"
        exam = ClassificationExam(own.as_of(index), index, taught, scored=bool(record.open_set))
        if len(sheet.answered) != len(exam) or sheet.scores.keys() != record.open_set.keys():
            yield f"exam {index + 1} has {len(exam):,} samples, and each needs an answer and every scorer's score"
        if not np.isin(sheet.answered, taught).all():
            yield f"in exam {index + 1}, it answered with a class that had not been taught"
        exams.append(exam.grade(sheet))
    labels = [experience.labels for experience in stream.experiences]
    scorers = [
        PluginInfo(name=name, **one.model_dump(include=set(PluginInfo.model_fields)))
        for name, one in record.open_set.items()
    ]
    protocol = protocol_of(stream)
    ahead = {"prequential": None} | protocol.graded(stream, [sheet.ahead for sheet in sheets])
    found = to_jsonable_python(accuracy_results(exams, labels) | summarise(exams, scorers, labels) | ahead)
    # What the protocol adds follows from the rest, and the record has been held to that.
    for key in protocol.own_metrics:
        del found["metrics"][key]
    claimed = record.model_dump(mode="json")
    for key, value in found.items():
        part = (
            {name: claimed[key].get(name) for name in value}
            if isinstance(value, dict) and claimed[key] is not None
            else claimed[key]
        )
        yield from differences(key, part, value, "its answers")


def _as_numbered(stream: Stream, sheet: AnswerSheet) -> Stream:
    return stream.reordered(sheet.classes.tolist()) if stream.label_budgets else stream


def _facts(scenario: ScenarioInfo) -> dict[str, Any]:
    data = [one.model_dump(include={"name", "hash", "taught"}) for one in scenario.datasets]
    return scenario.model_dump(mode="json", exclude={"summary", "provider", "config"}) | {"datasets": data}


def _may_be_taught(record: Record, stream: Stream, sheet: AnswerSheet, index: int) -> bool:
    taught: list[int] = sheet.taught.tolist()
    order: list[int] = sheet.classes.tolist()
    if not stream.label_budgets:
        return taught == labels_until(stream, index) and order == sorted(order)
    found = order[: len(stream.experiences[0].labels) + (record.rounds[index - 1].found if index else 0)]
    return set(taught) <= set(range(len(found))) and set(found) <= set(labels_until(stream, index))


def _rounds(record: Record, stream: Stream) -> Iterator[str]:
    if len(record.rounds) != len(stream.label_budgets) or (record.policy is None) == bool(stream.label_budgets):
        yield "its policy or its rounds of discovery are not those of the scenario"
    for number, (one, budget) in enumerate(zip(record.rounds, stream.label_budgets, strict=True), 1):
        if one.asked > budget and "all_labels" not in record.strategy.privileges:
            yield f"it asked for {one.asked:,} labels in round {number}, and may have {budget:,}"


def differences(name: str, claimed: Any, found: Any, source: str) -> Iterator[str]:
    """Each place in which two pieces of JSON differ by more than rounding."""
    if isinstance(claimed, dict) and isinstance(found, dict):
        for key in claimed | found:
            yield from differences(f"{name}.{key}", claimed.get(key), found.get(key), source)
    elif isinstance(claimed, list) and isinstance(found, list) and len(claimed) == len(found):
        for i, (one, other) in enumerate(zip(claimed, found, strict=True)):
            yield from differences(f"{name}[{i}]", one, other, source)
    elif not (agree(claimed, found) if isinstance(claimed, float) and isinstance(found, float) else claimed == found):
        yield f"its {name} is {claimed!s:.60}, and by {source} it is {found!s:.60}"
