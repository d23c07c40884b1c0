"""Telling what kind a column is. Its values decide, and its name only hints."""

import re
from collections import Counter

import numpy as np

from .cells import Cells, Nested, as_list, is_gap, key, texts
from .media import MEDIA
from .notation import NumberSurvey, survey_numbers
from .schema import MAX_CATEGORIES, is_worded

_TEXTS = ("text", "sentence", "query", "utterance", "message", "review", "comment", "description", "title", "body")
_SURE_ID = re.compile(r"(.*[ .-])?(id|uuid|guid)|id[ .-].*|unnamed:? \d+")
_MAYBE_ID = re.compile(r"index|idx|key|row|(.* )?(no|nr|number|code)\.?|#")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = rf"\d{{1,4}}[-./]\d{{1,2}}[-./]|\d{{1,2}}\.?[- ]{_MONTH},?[- ]|{_MONTH} \d{{1,2}}(st|nd|rd|th)?,? "
_DATE = re.compile(rf"(?i)({_DAY})\d{{1,4}}(,?[ T]\d.*)?|\d{{1,2}}:\d\d(:\d\d.*)?")
_E_MAIL = re.compile(r"([^<>@]*<)?(mailto:)?[^\s@<>]+@[^\s@<>]+\.[^\s@<>]+>?")
# With a country code, an area code in brackets, or at least three groups: as no measurement is written.
_PHONE = re.compile(
    r"(?=(\D*\d){7})(\+\d+[ (-]|\+[1-9]\d{9}|(\d+ ?)?\(\d+\)|0\d+[ /-]|\d+-\d+-(?=\d{4})|\d{3}[. ]\d{3}[. ]\d{4})"
    r"[\d ()./-]*((x|ext\.?) ?\d+)?"
)
_PHONE_NAME = re.compile(r"(.* )?((tele|cell)?phone|tel\.?|mobile|fax|msisdn) ?(number|no\.?|nr\.?|\d)?")
_FEW = 20  # distinct values, up to which a column may hold codes
_MOST_UNITS = 5


def _name_of(name: str) -> str:
    return key(re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", name))


def is_named_as_id(name: str) -> bool:
    return _SURE_ID.fullmatch(_name_of(name)) is not None


def kind_of(name: str, cells: Cells, survey: NumberSurvey | None = None) -> str:
    """`number`, `category`, `text`, `image` or `audio`; or `id`, `date`, `nested` or `empty`, which are no features."""
    if _are_contacts(name, cells):
        return "id"
    if _holds_numbers(survey := survey or survey_numbers(cells)):
        return _numeric_kind(name, cells, survey)
    if isinstance(cells, list) and any(isinstance(cell, Nested) for cell in cells):
        return "nested"
    filled = [cell for cell in texts(cells) if cell]
    distinct = set(filled)
    if len(distinct) <= 1 and all(map(is_gap, distinct)):
        return "empty"
    media = Counter(MEDIA.get(cell[cell.rfind(".") :].lower()) for cell in distinct)
    medium, count = media.most_common(1)[0]
    if medium is not None and 2 * count > len(distinct):
        return medium
    if any(map(_DATE.fullmatch, distinct)) and all(_DATE.fullmatch(cell) or is_gap(cell) for cell in distinct):
        return "date"
    varied = len(distinct) > len(filled) / 2 and len(filled) >= 10
    worded = is_worded(filled[:: max(1, len(filled) // 5000)])
    if is_named_as_id(name) and (varied or len(distinct) > MAX_CATEGORIES):
        return "id"
    if key(name) in _TEXTS and (varied or worded):
        return "text"
    if worded and (varied or len(distinct) > 10 * MAX_CATEGORIES):
        return "text"
    return "id" if varied and len(distinct) > 0.9 * len(filled) else "category"


def _are_contacts(name: str, cells: Cells) -> bool:
    """True for e-mail addresses and phone numbers, however often each comes. Bare digits need a name that says so."""
    some = [cell for cell in texts(cells[:: max(1, len(cells) // 200)]) if not is_gap(cell)]
    named = _PHONE_NAME.fullmatch(_name_of(name)) is not None

    def is_contact(cell: str) -> bool:
        if len(cell) > 254 or _DATE.fullmatch(cell):
            return False
        return bool(_E_MAIL.fullmatch(cell) or _PHONE.fullmatch(cell) or (named and sum(map(str.isdigit, cell)) >= 7))

    return 2 * sum(map(is_contact, some)) > len(some)


def _holds_numbers(survey: NumberSurvey) -> bool:
    """True for measurements, even with a few words among them. Codes such as 1, 2 and X1, or 1st and 2nd, are not."""
    if not survey.words and len(survey.named_units) <= 1:
        return len(survey.values) > 0
    distinct = len(np.unique(survey.values))
    if len(survey.named_units) > _MOST_UNITS or (distinct <= _FEW and survey.is_whole):
        return False
    if len(survey.named_units) > 1 and distinct <= min(_FEW, len(survey.values) / 2):
        return False
    return len(survey.values) >= 9 * survey.words.total() or distinct >= 10 * len(survey.words)


def _numeric_kind(name: str, cells: Cells, survey: NumberSurvey) -> str:
    """Numbers are ids only if their name says so, or they count the rows. With a zero in front, they are codes."""
    if key(name) in ("date", "datetime", "timestamp"):  # which a spreadsheet may save as a count of days
        return "date"
    if not survey.is_whole or survey.named_units:
        return "number"
    values, distinct = survey.values, set(as_list(cells))
    if is_named_as_id(name):
        return "category" if len(distinct) <= min(MAX_CATEGORIES, len(values) / 2) else "id"
    padded = any(isinstance(cell, str) and re.fullmatch(r"0\d+", cell.strip()) for cell in distinct)
    counts_rows = len(values) >= _FEW and np.median(np.abs(np.diff(values))) == 1
    if len(np.unique(values)) == len(values) and (counts_rows or padded or _MAYBE_ID.fullmatch(_name_of(name))):
        return "id"
    return "category" if padded else "number"
