"""From the training rows of a table to its `Schema`."""

from collections.abc import Collection, Mapping, Sequence

from ..common.errors import UsageError
from ..common.wording import listed, some, suggest
from .cells import Notation, key, texts
from .column_kinds import is_named_as_id, kind_of
from .media import FEWEST_ROWS, FILE_MEDIA, MEDIA
from .notation import NumberSurvey, infer_notation, survey_numbers
from .options import ReadOptions
from .schema import FEATURE_KINDS, MAX_CATEGORIES, Column, Schema
from .table import Table

_SAMPLE = 200  # rows, by which most columns are seen to be no twin of the label, or no names of files


def infer_schema(table: Table, roles: Mapping[str, str], labels: Sequence[str], options: ReadOptions) -> Schema:
    """`roles` has the columns of the label and the split, and `labels` the label of each row."""
    declared = declared_kinds(table, options)
    cells = {name: column for name, column in zip(table.names, table.columns, strict=True) if name not in roles}
    surveys = {name: survey_numbers(column) for name, column in cells.items() if declared.get(name) != "ignore"}
    kinds = {
        name: declared.get(name) or table.declared.get(name) or kind_of(name, column, surveys[name])
        for name, column in cells.items()
    }
    _find_files(table, kinds, declared)
    _choose_features(table, kinds, declared, options.medium)
    numeric = [name for name, kind in kinds.items() if kind == "number"]
    marks = {mark for name in numeric for mark in surveys[name].decimals}
    notations = {name: infer_notation(name, surveys[name], table, marks, options.decimal) for name in numeric}
    for name in numeric:
        if surveys[name].words:
            notations[name] = _with_words_as_gaps(table, name, surveys[name], notations[name], name in declared)
    all_kinds = kinds | dict(roles)
    columns = (Column(name, all_kinds[name], notations.get(name, Notation())) for name in table.names)
    schema = Schema(tuple(columns), table.header, options.encoding)
    for column in schema.features:
        if column.name not in declared and not schema.is_one_text:
            _check_twin(table, column.name, labels, roles)
    return schema


def declared_kinds(table: Table, options: ReadOptions) -> dict[str, str]:
    """`scenario.columns`, by the headings of the table."""
    return {heading(table, name, f"scenario.columns.{name} names"): kind for name, kind in options.columns.items()}


def heading(table: Table, name: str, option: str) -> str:
    """The heading that the user means by `name`. `option` begins the message if there is none."""
    position = table.find(name)
    if position is None:
        hint = suggest(name, table.names) or f" It has {table.outline}."
        raise UsageError(f"{option} {name!r}, which is no column of {table.path}.{hint}")
    return table.names[position]


def medium_named_by(table: Table, name: str, *, thorough: bool) -> str | None:
    """The medium of the files that most cells of a column name, with or without their suffix."""
    cells = texts(table.column(name)[:: max(1, len(table) // _SAMPLE)])
    found = [files[0] for cell in cells if (files := table.finder.matches(table.path, cell, thorough=thorough))]
    return MEDIA[found[0].suffix.lower()] if 2 * len(found) > len(cells) else None


def _find_files(table: Table, kinds: dict[str, str], declared: Mapping[str, str]) -> None:
    """Give each column of files its medium. An id may be a file's name without its suffix."""
    for name in (name for name, kind in kinds.items() if kind == "file"):
        medium = medium_named_by(table, name, thorough=True)
        if medium is None:
            raise UsageError(f"The images or sounds that {name} names are not in or beside the folder of {table.path}.")
        kinds[name] = medium
    if not FILE_MEDIA.isdisjoint(kinds.values()):
        return
    few_features = sum(kind in FEATURE_KINDS for kind in kinds.values()) <= 1
    thorough = table.finder.root is not None or few_features
    alone = len(kinds) == 1 and table.finder.root is not None
    for name in [name for name, kind in kinds.items() if name not in declared and (kind == "id" or alone)]:
        # Whole numbers are some file's name by chance too often to search for them without a reason.
        if thorough or not survey_numbers(table.column(name)[:1]).values.size:
            medium = medium_named_by(table, name, thorough=table.finder.root is not None)
            if medium is not None:
                kinds[name] = medium
                return


def _choose_features(table: Table, kinds: dict[str, str], declared: Mapping[str, str], medium: str | None) -> None:
    """Replace the kind of each column that is not learned from by the reason."""
    for name in [name for name, kind in kinds.items() if kind == "text" and name not in declared]:
        if key(name).endswith("name") and len(kinds) > 1:  # a person's or a thing's
            kinds[name] = "id"
    if medium == "text" and "text" not in kinds.values():
        short = (name for name, kind in kinds.items() if kind in ("category", "id") and not is_named_as_id(name))
        kinds |= {name: "text" for name in short if name not in declared}
    wanted: Collection[str] = FEATURE_KINDS
    if medium is None and not FILE_MEDIA.isdisjoint(kinds.values()):
        wanted, reason = FILE_MEDIA, "not a file; scenario.medium=table takes it too"
    elif medium not in (None, "table"):
        wanted = {"vector": ("number", "category"), "series": ("number",)}.get(str(medium), (str(medium),))
        reason = f"scenario.medium is {medium}"
    for name, kind in kinds.items():
        if kind in FEATURE_KINDS and kind not in wanted and (medium is not None or name not in declared):
            kinds[name] = reason
    if not any(kind in FEATURE_KINDS for kind in kinds.values()):
        causes = some([f"{name}: {kind}" for name, kind in kinds.items()]) or "it has only the label"
        raise UsageError(
            f"{table.path} has no column to learn from ({causes}). Add one, or set scenario.columns.NAME to number, "
            "category, text or file."
        )


def _with_words_as_gaps(table: Table, name: str, survey: NumberSurvey, notation: Notation, declared: bool) -> Notation:
    word = next(iter(survey.words))
    if declared and len(survey.words) <= MAX_CATEGORIES and len(survey.values):
        frequent = tuple(word for word, count in survey.words.items() if count >= FEWEST_ROWS)
        return notation._replace(gaps=frequent, any_word=len(frequent) < len(survey.words))
    option = f"scenario.columns.{name}"
    remedy = f"set {option}=category" if declared else f"set {option} to number, which reads it as a gap, or category"
    place = table.place(table.texts(name).index(word))
    raise UsageError(f"In {place}, {name} is {word[:60]!r}, which is no number. Correct it, or {remedy}.")


def _check_twin(table: Table, name: str, labels: Sequence[str], roles: Mapping[str, str]) -> None:
    """A column that matches the label one to one may be its other name, and so be missing when it matters."""
    for end in (10, _SAMPLE, len(labels)):
        pairs = {(cell, label) for cell, label in zip(texts(table.column(name)[:end]), labels, strict=False) if label}
        if not len(pairs) == len({cell for cell, _ in pairs}) == len({label for _, label in pairs}):
            return
    if 1 < len(pairs) <= len(labels) / 2:
        label = listed(column for column, role in roles.items() if role == "label")
        raise UsageError(
            f"In {table.path}, {name} matches the label {label} one to one, so it may be the label's other name.\n"
            f"Set scenario.columns.{name}=ignore to leave it out, or scenario.columns.{name}=category to learn from it."
        )
