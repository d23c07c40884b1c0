"""Which score is too high: from a rate of false rejects, as given, or as `evaluate` was told to keep it."""

import math
import warnings
from pathlib import Path

import torch
from pydantic import ValidationError

from ..calibration.calibration import Calibration
from ..calibration.held_out import HeldOut
from ..common.console import say
from ..common.errors import UsageError
from ..common.files import atomic, write_text
from ..common.hashing import digest
from ..common.models import Model
from ..evaluation import openset
from ..storage.migrations.methods_of_format_3 import current_scorer

FILE = "threshold.json"
ANSWERS = "threshold-scores.pt"
_REMEDY = "Delete it, or keep a threshold again."


class Threshold(Model):
    scorer: str | None = None
    value: float | None = None
    """An input is unknown if its score is above this."""
    rate: float | None = None
    """The false-reject rate that the value came from. It then holds for later runs too, each with its own value."""
    set_on: str | None = None
    """A hash of the scores that the value came from, if `evaluate` took them."""

    def keep(self, folder: Path, answers: HeldOut | None) -> None:
        """`answers` are those that it was set on, which replace the run's own from now on."""
        set_on = None if answers is None else digest(values.tobytes() for values in answers.scores.values())
        if answers is not None:
            with atomic(folder / ANSWERS) as file:
                torch.save(answers.to_dict(), file)
        write_text(folder / FILE, self.model_copy(update={"set_on": set_on})._text())

    def _text(self) -> str:
        return self.model_dump_json(indent=1) + "\n"


def carried_on(folder: Path | None) -> dict[str, str]:
    """The file that gives a run which goes on from `folder` the threshold that was kept there, if one was."""
    kept = _kept(folder)
    if kept.scorer is None:
        return {}
    how = f"the threshold {kept.value:.6g}" if kept.rate is None else f"a false-reject rate of {kept.rate:g}"
    say(f"The new run keeps {kept.scorer} with {how}, as the old one did.")
    return {FILE: (kept if kept.rate is None else kept.model_copy(update={"value": None}))._text()}


def _kept(folder: Path | None) -> Threshold:
    if folder is None:
        return Threshold()
    try:
        return Threshold.model_validate_json((folder / FILE).read_text("utf-8-sig"))
    except FileNotFoundError:
        return Threshold()
    except OSError as error:
        raise UsageError(f"Cannot read {folder / FILE}: {error.strerror}.") from error
    except (UnicodeError, ValidationError) as error:
        raise UsageError(f"{folder / FILE} is damaged. {_REMEDY}") from error


def kept_answers(folder: Path | None) -> HeldOut | None:
    """Those that `evaluate` has set this run's threshold on."""
    if folder is None or not (path := folder / ANSWERS).exists():
        return None
    try:
        return HeldOut.from_dict(torch.load(path, weights_only=True))
    except Exception as error:  # a damaged archive can make its reader raise nearly anything
        raise UsageError(f"{path} is damaged. Delete it, and keep a threshold again.") from error


def choose(
    folder: Path | None, calibration: Calibration, scorer: str | None, rate: float | None, value: float | None
) -> Threshold:
    if rate is not None and value is not None:
        raise UsageError("Give a threshold or a false-reject rate, not both.")
    if rate is not None and not 0 < rate < 1:
        raise UsageError(f"The false-reject rate must lie between 0 and 1, such as 0.05, not {rate:g}.")
    if value is not None and not math.isfinite(value):
        raise UsageError(f"The threshold must be a finite number, not {value}.")
    kept, scores = _kept(folder), calibration.scores
    kept.scorer = current_scorer(kept.scorer, scores)
    name = scorer or kept.scorer or next(iter(scores), None)
    if name is None:
        warnings.warn('This run has no scorer, so it cannot say "unknown". Train it with --scorer.', stacklevel=1)
        return Threshold()
    if name not in scores:
        known = ", ".join(scores) or "none"
        raise UsageError(f"This run has no scorer {name!r}; it has {known}. Train with --scorer {name} to add it.")
    if value is not None:
        return Threshold(scorer=name, value=value)
    if rate is None and kept.scorer == name:
        if kept.rate is None:
            return kept
        rate = kept.rate
    if calibration.stale:
        warnings.warn(
            "An earlier release set this run's threshold before the model had learned its last rows, so it may reject "
            f"far too many. Set it on fresh data: cl-bench evaluate {folder or 'RUN_DIR'} --data FRESH "
            "--false-reject-rate 0.05 --keep",
            stacklevel=1,
        )
    rate = rate or openset.FALSE_REJECT_RATE
    openset.warn_if_too_few(len(scores[name]), rate)
    return Threshold(scorer=name, value=calibration.threshold(name, rate), rate=rate)
