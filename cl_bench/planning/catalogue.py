"""What `list` and `describe` show."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from ..common.console import console, plain, say, show_json, show_table
from ..common.errors import UsageError
from ..common.wording import suggest, text
from ..plugin.config import Config, Inputs, RecipeConfig, Train
from ..plugin.registry import KINDS, Entry, Registry
from ..plugin.specs import Configurable, Dataset, Scenario, Scorer, Spec, Strategy
from .plan import shared_keys

_BOUNDS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}


def _listing(registry: Registry, kind: str) -> list[dict[str, Any]]:
    if kind == "plugins":
        return [
            {
                "name": plugin.name,
                "distribution": plugin.distribution,
                "version": plugin.version,
                "provides": [spec.name for spec in plugin.specs],
                "error": plugin.error,
            }
            for plugin in registry.plugins
        ]
    return [
        {"name": entry.spec.name, "summary": entry.spec.summary, "distribution": entry.plugin.distribution}
        for entry in registry.entries(KINDS[kind])
    ]


def show_list(registry: Registry, kind: str | None, *, as_json: bool) -> None:
    kinds = [*KINDS, "plugins"]
    if kind is not None and kind not in kinds:
        raise UsageError(f"There is no list of {kind!r}.{suggest(kind, kinds)} Choose from {', '.join(kinds)}.")
    lists = {name: _listing(registry, name) for name in ([kind] if kind else KINDS)}
    if as_json:
        show_json(lists[kind] if kind else lists)
    elif kind == "plugins":
        rows = [
            (row["name"], row["distribution"] or "", row["version"] or "", _outcome(row["provides"], row["error"]))
            for row in lists[kind]
        ]
        show_table(("plugin", "distribution", "version", "provides"), rows)
    else:
        for name, items in lists.items():
            show_table(("", ""), [(item["name"], item["summary"]) for item in items], title=name.capitalize())
    for failure in registry.failures if kind != "plugins" else ():
        say(f"warning: {failure}")
    for spec_type in KINDS.values():
        for name, count in Counter(entry.spec.name for entry in registry.entries(spec_type)).items():
            if count > 1:
                registry.get(spec_type, name)  # raises, and names both


def _outcome(provides: list[str], error: str | None) -> str:
    return f"did not load: {error}" if error else ", ".join(provides)


def _allowed(field: FieldInfo) -> str:
    annotations = (field.annotation, *get_args(field.annotation))
    choices = [text(choice) for part in annotations if get_origin(part) is Literal for choice in get_args(part)]
    bounds = [
        f"{sign} {getattr(rule, key)}" for rule in field.metadata for key, sign in _BOUNDS.items() if hasattr(rule, key)
    ]
    return ", ".join(choices + bounds)


def option_rows(config: type[Config], prefix: str, defaults: Mapping[str, object]) -> Iterator[tuple[str, str, str]]:
    follows = config.inherited() if issubclass(config, RecipeConfig) else []
    for name, field in sorted(config.model_fields.items(), key=lambda item: item[0] in follows):
        key, allowed = f"{prefix}.{name}", _allowed(field)
        default = "(required)" if field.is_required() else field.get_default(call_default_factory=True)
        default = f"as train.{name}" if name in follows else default
        meaning = " ".join(part for part in (field.description, allowed and f"[{allowed}]") if part)
        yield key, text(defaults.get(key, default)), meaning


def find(registry: Registry, name: str) -> list[Entry[Spec]]:
    """All that has this name, of any kind."""
    known = [(entry.spec.name, kind) for kind in KINDS.values() for entry in registry.entries(kind)]
    entries = [registry.get(kind, name) for kind in KINDS.values() if registry.has(kind, name)]
    if not entries:
        broken = " Some plugins did not load: see `cl-bench list plugins`." if registry.failures else ""
        hint = suggest(name, (other for other, _ in known))
        raise UsageError(f"Nothing is called {name!r}.{hint} `cl-bench list` shows what there is.{broken}")
    return entries


def show_description(registry: Registry, name: str) -> None:
    for entry in find(registry, name):
        spec = entry.spec
        console().print(plain(f"{spec.name} ({spec.kind}): {spec.summary}"), style="bold")
        facts = [("plugin", str(entry.plugin))]
        if isinstance(spec, Strategy | Scorer):
            facts.append(("needs", ", ".join(sorted(spec.needs)) or "nothing"))
        if isinstance(spec, Strategy) and spec.offers is not None:
            facts.append(("offers", ", ".join(sorted(spec.offers))))
        if isinstance(spec, Strategy | Scenario) and spec.scorers:
            facts.append(("scorers", ", ".join(spec.scorers)))
        if isinstance(spec, Scenario):
            facts += [(f"default {kind}", name) for kind in ("strategy", "policy") if (name := getattr(spec, kind))]
        if isinstance(spec, Dataset) and spec.source:
            facts.append(("source", spec.source))
        show_table(("", ""), facts)
        if isinstance(spec, Configurable):
            _show_options(spec)


def _show_options(spec: Configurable[Any]) -> None:
    presets = getattr(spec, "presets", {})
    standard = presets.get("standard", {})
    rows = list(option_rows(spec.config, f"scorer.{spec.name}" if isinstance(spec, Scorer) else spec.kind, standard))
    if isinstance(spec, Scenario):
        rows += [row for row in option_rows(Inputs, "scenario", standard) if row[0] in shared_keys(spec)]
    rows += option_rows(Train, "train", standard) if isinstance(spec, Scenario) else ()
    if rows:
        show_table(("option", "default", "meaning"), rows)
    if presets:
        values = [(name, " ".join(f"{key}={text(v)}" for key, v in preset.items())) for name, preset in presets.items()]
        show_table(("preset", "sets"), values)
