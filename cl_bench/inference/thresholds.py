"""Which score is too high: from a rate of false rejects, as given, or as `evaluate` was told to keep it."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from ..common.console import say
from ..common.errors import UsageError
from ..common.files import write_text
from ..common.models import Model
from ..evaluation import openset
from ..io.media import Array
from ..storage.migrations.methods_of_format_3 import current_scorer

FILE = "threshold.json"


class Threshold(Model):
    scorer: str | None = None
    value: float | None = None
    """An input is unknown if its score is above this."""
    rate: float | None = None
    """The false-reject rate that the value came from. It then holds for later runs too, each with its own value."""

    def keep(self, folder: Path) -> None:
        write_text(folder / FILE, self._text())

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
        raise UsageError(f"{folder / FILE} is damaged. Delete it, or keep a threshold again.") from error


def choose(
    folder: Path | None, calibration: Mapping[str, Array], scorer: str | None, rate: float | None, value: float | None
) -> Threshold:
    """`calibration` has each scorer's scores on the validation data."""
    if rate is not None and value is not None:
        raise UsageError("Give a threshold or a false-reject rate, not both.")
    if rate is not None and not 0 < rate < 1:
        raise UsageError(f"The false-reject rate must lie between 0 and 1, such as 0.05, not {rate:g}.")
    if value is not None and not math.isfinite(value):
        raise UsageError(f"The threshold must be a finite number, not {value}.")
    kept = _kept(folder)
    kept.scorer = current_scorer(kept.scorer, calibration)
    name = scorer or kept.scorer or next(iter(calibration), None)
    if name is None:
        warnings.warn('This run has no scorer, so it cannot say "unknown". Train it with --scorer.', stacklevel=1)
        return Threshold()
    if name not in calibration:
        known = ", ".join(calibration) or "none"
        raise UsageError(f"This run has no scorer {name!r}; it has {known}. Train with --scorer {name} to add it.")
    if value is not None:
        return Threshold(scorer=name, value=value)
    if rate is None and kept.scorer == name:
        if kept.value is not None:
            return kept
        rate = kept.rate
    rate = rate or openset.FALSE_REJECT_RATE
    openset.warn_if_too_few(len(calibration[name]), rate)
    return Threshold(scorer=name, value=openset.threshold(calibration[name], rate), rate=rate)
