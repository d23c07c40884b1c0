"""Pieces of messages."""

import difflib
import json
from collections.abc import Iterable, Sequence


def suggest(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def text(value: object) -> str:
    """A value as `--set` takes it."""
    if isinstance(value, dict) or (
        isinstance(value, list | tuple) and any(isinstance(item, list | dict) or "," in str(item) for item in value)
    ):
        return json.dumps(value, default=str, ensure_ascii=False)
    if isinstance(value, set | frozenset):
        return text(sorted(value, key=str))
    if isinstance(value, list | tuple):
        return ",".join(map(text, value)) or "[]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def listed(names: Iterable[str]) -> str:
    *most, last = dict.fromkeys(names)
    return f"{', '.join(most)} and {last}" if most else last


def some(names: Sequence[str], most: int = 6) -> str:
    """The first few of `names`, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
