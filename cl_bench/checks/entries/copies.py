"""Telling a run that was copied under another seed from one of a method that has no randomness."""

import itertools
from collections.abc import Sequence

from ...storage import answer_sheets
from ...storage.answer_sheets import AnswerSheet
from ...storage.record import Record

MANY = 20  # answers: two seeds do not agree on all by chance where a third differs in so many


def _changed(first: Sequence[AnswerSheet], second: Sequence[AnswerSheet]) -> int:
    return sum(int((one.answered != other.answered).sum()) for one, other in zip(first, second, strict=True))


def _starts_at_random(record: Record) -> bool:
    """True if it has weights that the seed draws, and makes mistakes, which those weights then decide."""
    pretrained = "pretrained" in record.strategy.privileges or ":" in record.train["backbone"]
    return record.cost.parameters > 0 and not pretrained and (record.metrics.final_accuracy or 0) < 1


def copy_fault(row: Sequence[Record]) -> str | None:
    """For the runs of one row, whose answers have been read before."""
    exams = range(len(row[0].scenario.experiences))
    sheets = {record.seed: [answer_sheets.read(record.folder, exam) for exam in exams] for record in row}
    for first, second in itertools.combinations(row, 2):
        if all(map(AnswerSheet.equals, sheets[first.seed], sheets[second.seed])):
            seed_counts = any(_changed(sheets[first.seed], other) >= MANY for other in sheets.values())
            if first.cost.train_seconds == second.cost.train_seconds or seed_counts or _starts_at_random(first):
                return (
                    f"The seeds {first.seed} and {second.seed} of {first.name} on {first.scenario.name} gave the very "
                    "same answers, so one seems to be a copy. --rerun can show that it is none"
                )
    return None
