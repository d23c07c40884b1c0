"""The outcome of one check."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..common.errors import RunError, UsageError, one_line
from ..plugin.provenance import is_library


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "FAIL"]
    advice: str = ""
    """What to change."""


def attempt(name: str, check: Callable[[], str | None]) -> Finding:
    """Run a check, which returns what to change, or None. A crash in the plugin fails it too."""
    try:
        advice = check()
    except UsageError:
        raise  # an option or the data is wrong, not the plugin
    except RunError as error:
        advice = str(error)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((frame for frame in reversed(frames) if not is_library(Path(frame.filename))), frames[-1])
        advice = f"Fix the {one_line(error)} ({frame.filename}, line {frame.lineno})."
    return Finding(name, "ok") if advice is None else Finding(name, "FAIL", advice)
