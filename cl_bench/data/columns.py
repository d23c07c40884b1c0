"""Understanding a table: which column is the label, which are features, and of what kind."""

import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from ..common.errors import UsageError
from ..common.wording import listed, suggest
from .arrays import Array
from .readers.cells import GAPS
from .readers.folders import MEDIA, split_role
from .readers.tables import Table, key

MAX_CATEGORIES = 100
LABELS = (
    ("label", "labels", "class", "target", "class name", "class label"),
    ("category", "intent", "species"),
    ("y",),
)
SPLITS = ("split", "set", "subset", "partition")
_TEXTS = ("text", "sentence", "query", "utterance", "message", "review", "comment", "description", "title", "body")
_ID = re.compile(r"(.*[ .-])?(id|uuid|guid)|id[ .-].*|index|idx|key|row|row (no|number)|no\.?|nr\.?|#|unnamed:? \d+")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = rf"\d{{1,4}}[-./]\d{{1,2}}[-./]|\d{{1,2}}\.?[- ]{_MONTH},?[- ]|{_MONTH} \d{{1,2}}(st|nd|rd|th)?,? "
_DATE = rf"(?i)({_DAY})\d{{1,4}}(,?[ T]\d.*)?|\d{{1,2}}:\d\d(:\d\d.*)?"
_LOOKED_AT = 20_000


def label_column(table: Table, chosen: str | None, usual: str | None = None) -> str:
    """`chosen` is the user's choice, and `usual` the column of the data that the model was trained on."""
    names = table.names
    if chosen is not None:
        if key(chosen) not in names:
            hint = suggest(chosen, names) or f" It has {table.outline}."
            raise UsageError(f"scenario.label_column is {chosen!r}, which is no column of {table.path}.{hint}")
        return names[key(chosen)]
    for tier in ((key(usual or ""),), *LABELS):
        found = [names[name] for name in tier if name in names]
        if len(found) > 1:
            raise UsageError(f"In {table.path}, {listed(found)} may each be the label. Set scenario.label_column.")
        if found and not (found[0].lower() == "y" and "x" in names):  # beside x it is a coordinate
            return found[0]
    worded = [] if usual else [name for name in names.values() if kind_of(table, name) == "category"]
    if len(worded) != 1:
        remedy = f"Call it {usual}." if usual else "Call it label, or set scenario.label_column."
        raise UsageError(f"It is not clear which column of {table.path} is the label: {table.outline}. {remedy}")
    return worded[0]


def labels(table: Table, name: str) -> Array:
    """The label of each row, as text. 1.0 is 1 where every label is a whole number, as in a file that pandas wrote."""
    names = table.texts(name)
    distinct = names.drop_duplicates()
    if distinct.str.fullmatch(r"(-?\d+([.,]0+)?)?").all():
        names = names.map({one: re.sub(r"[.,]0+$", "", one) for one in distinct})
    return names.to_numpy(object)


def tested_rows(table: Table) -> tuple[str, Array] | None:
    """The column that says which split each row is in, and the rows that are for testing."""
    for name in (heading for short, heading in table.names.items() if short in SPLITS):
        cells = table.texts(name)
        roles = cells.map({cell: split_role(cell) for cell in cells.unique()})
        if roles.notna().all() and "train" in (found := set(roles)) and len(found) > 1:
            return name, (roles == ("test" if "test" in found else "val")).to_numpy()
    return None


def kind_of(table: Table, name: str) -> str:
    """`number`, `category`, `text`, `image` or `audio`; or `id`, `date` or `empty`, which are no features."""
    sample = table[:: max(1, len(table) // _LOOKED_AT)]
    values, wrong = sample.numbers(name)
    numeric = np.isfinite(values)
    named_id = _ID.fullmatch(key(re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", name)))
    if numeric.sum() >= 9 * wrong.sum() and numeric.any():
        counting = len(values) >= 20 and (np.diff(table[:1000].numbers(name)[0]) == 1).all()
        if key(name) in ("date", "datetime", "timestamp"):  # which a spreadsheet may save as a count of days
            return "date"
        return "id" if named_id or counting else "number"
    cells = sample.texts(name)
    cells = cells[~cells.str.lower().isin(GAPS)]
    if not len(cells):
        return "empty" if len(sample) == len(table) or not table.column(name).notna().any() else "category"
    media = cells.map(lambda cell: MEDIA.get(PurePath(cell).suffix.lower())).dropna()
    if 2 * len(media) > len(cells):
        return str(media.mode()[0])
    if named_id or cells.str.fullmatch(_DATE).all():
        return "id" if named_id else "date"
    varied = cells.nunique() > len(cells) / 2 and len(cells) >= 10
    # Some scripts put no space between words.
    worded = cells.str.contains("\\s|[\u0e00-\u0e7f\u3040-\u9fff]").mean() > 0.5
    if key(name) in _TEXTS and (varied or worded):
        return "text"
    if worded and (varied or cells.nunique() > 10 * MAX_CATEGORIES):
        return "id" if key(name).endswith("name") and table.frame.shape[1] > 2 else "text"
    return "id" if varied and cells.nunique() > 0.9 * len(cells) else "category"


@dataclass(frozen=True)
class Layout:
    """The columns that are features, each with its kind; and those that are left out, each with the reason."""

    features: dict[str, str]
    left_out: dict[str, str]


def layout(table: Table, taken: tuple[str, ...], medium: str | None) -> Layout:
    """`taken` are the columns of the label and the split. With `medium`, only columns of that kind are features."""
    kinds = {name: kind_of(table, name) for name in table.frame.columns if name not in taken}
    reasons = {"id": "an id", "date": "a date", "empty": "empty"}
    left_out = {name: reasons[kind] for name, kind in kinds.items() if kind in reasons}
    for name in [name for name, kind in kinds.items() if kind in ("image", "audio")]:
        others = any(kind in ("number", "text") for kind in kinds.values())
        if others and medium != kinds[name] and not any(path.is_file() for path in table[:20].files(name)):
            left_out[name] = "names of files that are not there"
    if medium == "text" and "text" not in kinds.values():
        kinds = {
            name: "text" if kind in ("category", "id") and not _ID.fullmatch(key(name)) else kind
            for name, kind in kinds.items()
        }
        left_out = {name: reason for name, reason in left_out.items() if kinds[name] != "text"}
    wanted = {None: None, "table": None, "vector": ("number", "category")}.get(medium, (str(medium),))
    left_out |= {
        n: f"scenario.medium is {medium}"
        for n, kind in kinds.items()
        if wanted and kind not in wanted and n not in left_out
    }
    features = {name: kind for name, kind in kinds.items() if name not in left_out}
    if not features:
        causes = (
            "; ".join(f"{name}: {reason}" for name, reason in list(left_out.items())[:6]) or "it has only the label"
        )
        raise UsageError(f"{table.path} has no column to learn from ({causes}). Add one, or set scenario.medium.")
    return Layout(features, left_out)
