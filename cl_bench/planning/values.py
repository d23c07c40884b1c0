"""An option's value: from the text of `--set`, and into a record."""

import json
import re
from collections import abc
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError


def _choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [choice for part in get_args(annotation) for choice in _choices(part)]
    return [annotation]


def _is(choice: Any, *kinds: type) -> bool:
    kind = get_origin(choice) or choice
    return isinstance(kind, type) and issubclass(kind, kinds) and not issubclass(kind, str | bytes)


def has_parts(annotation: Any) -> bool:
    return any(_is(choice, abc.Mapping, BaseModel) for choice in _choices(annotation))


def _part_of(annotation: Any, name: str) -> Any:
    for choice in _choices(annotation):
        if _is(choice, BaseModel) and name in choice.model_fields:
            return choice.model_fields[name].annotation
        if _is(choice, abc.Mapping) and get_args(choice):
            return get_args(choice)[-1]
    return Any


def with_part(whole: Any, path: str, value: object, annotation: Any) -> dict[str, Any]:
    """A dict or a nested config, with the part at the dotted `path` set."""
    parts = dict(whole) if isinstance(whole, abc.Mapping | BaseModel) else {}
    first, dot, rest = path.partition(".")
    if dot and has_parts(inner := _part_of(annotation, first)):
        return parts | {first: with_part(parts.get(first), rest, value, inner)}
    return parts | {path: from_text(value, _part_of(annotation, path))}


def split(text: str) -> list[str]:
    """At the commas that are outside brackets."""
    items, depth = [""], 0
    for letter in text:
        depth += (letter in "[({") - (letter in "])}")
        items[-1:] = [items[-1], ""] if letter == "," and depth <= 0 else [items[-1] + letter]
    return [item for item in map(str.strip, items) if item]


def from_text(value: object, annotation: Any) -> object:
    """Read what pydantic does not read from text: none, collections, nested configs, and choices that are numbers."""
    if not isinstance(value, str):
        return value
    choices = _choices(annotation)
    if type(None) in choices and value.lower() in ("none", "null"):
        return None
    literals = {str(item).lower(): item for c in choices if get_origin(c) is Literal for item in get_args(c)}
    if value.lower() in literals:
        return literals[value.lower()]
    several = [choice for choice in choices if _is(choice, abc.Collection, BaseModel)]
    bracketed = re.fullmatch(r"\[.*\]|\(.*\)|\{.*\}", value, re.DOTALL)
    if not several or (
        not bracketed and "," not in value and any(_takes(c, value) for c in choices if c not in several)
    ):
        return value
    with suppress(ValueError):
        if bracketed:
            return json.loads(value)
    items = split(value[1:-1] if bracketed else value)
    pairs = [re.fullmatch(r"""["']?(.+?)["']?\s*[=:]\s*(.*)""", item, re.DOTALL) for item in items]
    if has_parts(annotation) and all(pairs):
        parts: dict[str, Any] = {}
        for pair in filter(None, pairs):
            parts = with_part(parts, pair[1], pair[2].strip("'\""), annotation)
        return parts
    for choice in (choice for choice in several if not has_parts(choice)):
        kinds = [kind for kind in get_args(choice) if kind is not ...] or [Any]
        return [from_text(item.strip("'\""), kinds[min(i, len(kinds) - 1)]) for i, item in enumerate(items)]
    return value


def _takes(annotation: Any, value: str) -> bool:
    try:
        TypeAdapter(annotation).validate_python(value)
    except ValidationError:
        return False
    return True


def stored(config: BaseModel) -> dict[str, Any]:
    """As JSON values, with each set sorted, as its own order differs between processes."""

    def ordered(live: Any, plain: Any) -> Any:
        if isinstance(live, abc.Set) and isinstance(plain, list):
            inner = [
                sorted(item, key=json.dumps)
                if isinstance(item, list) and any(isinstance(x, abc.Set) for x in live)
                else item
                for item in plain
            ]
            return sorted(
                inner, key=lambda item: (0, item, "") if isinstance(item, int | float) else (1, 0, json.dumps(item))
            )
        if isinstance(live, BaseModel) and isinstance(plain, dict):
            return {key: ordered(getattr(live, key, None), part) for key, part in plain.items()}
        if isinstance(live, abc.Mapping) and isinstance(plain, dict):
            return {key: ordered(one, part) for one, (key, part) in zip(live.values(), plain.items(), strict=True)}
        if isinstance(live, list | tuple) and isinstance(plain, list) and len(live) == len(plain):
            return list(map(ordered, live, plain))
        return plain

    result: dict[str, Any] = ordered(config, config.model_dump(mode="json", by_alias=False))
    return result
