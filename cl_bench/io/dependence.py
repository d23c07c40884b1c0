"""Which samples belong together, so that a split must not part them: those of a subject, or of a stretch of time."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from ..common.errors import UsageError
from .cells import is_gap, key
from .column_kinds import is_named_as_id
from .media import Array
from .schema import Schema
from .schema_inference import heading
from .table import Table

AUTO = "auto"
STRETCHES = 10
_SUBJECTS = re.compile(
    r"(subject|patient|participant|speaker|person|user|customer|session|recording|animal|household|author|writer)"
    r"( ?(name|no|nr|number|code|#))?"
)
_FEWEST_GROUPS, _FEWEST_PAIRS = 5, 30
_MOST_ROWS, _MOST_COLUMNS = 20_000, 200  # that the test of dependence looks at
_CLOSE = 0.6  # of the usual distance within a class


class Groups(NamedTuple):
    number: Array
    """Of each sample's group. The highest are set aside first."""
    how: str
    """What is held out, and why."""


def named_groups(table: Table, schema: Schema | None, y: Array, split_by: str) -> Groups | None:
    """By the column `split_by` or, with `AUTO`, by a column that names the subject of each row."""
    if split_by != AUTO:
        name = heading(table, split_by, "scenario.split_by names")
        number, is_date = _numbered(table, name), _kinds(schema).get(name) == "date"
        if number.max() < 2:
            raise UsageError(f"scenario.split_by needs three groups at least, and {name} in {table.path} has fewer.")
        if is_date:
            return Groups(np.unique(_ranks(table, name), return_inverse=True)[1], f"the latest rows by {name}")
        return Groups(number, f"whole groups of {name}")
    for name, kind in _kinds(schema).items():
        names_subjects = (is_named_as_id(name) and kind != "number") or _SUBJECTS.fullmatch(key(name))
        if names_subjects and kind not in ("label", "ignore", "text") and table.find(name) is not None:
            number = _numbered(table, name)
            groups_of_class = np.bincount(np.unique(np.stack([y, number]), axis=1)[0])
            if _FEWEST_GROUPS <= number.max() + 1 <= 0.8 * len(y) and (groups_of_class[y] >= 3).mean() > 0.9:
                return Groups(number, f"whole groups of {name}, as rows of one are alike")
    return None


def _kinds(schema: Schema | None) -> dict[str, str]:
    return {column.name: column.kind for column in schema.columns} if schema else {}


def _numbered(table: Table, name: str) -> Array:
    """In a random order. A row with a gap is a group of its own."""
    cells = [f"\0{row}" if is_gap(cell) else key(cell) for row, cell in enumerate(table.texts(name))]
    place = {cell: at for at, cell in enumerate(sorted(set(cells)))}
    return np.random.RandomState(0).permutation(len(place))[[place[cell] for cell in cells]]


def _ranks(table: Table, name: str) -> Array:
    """Values that sort as the column's dates or ids do, with any digits as numbers."""
    cells = table.texts(name)
    keys = {cell: re.sub(r"\d+", lambda digits: digits[0].zfill(20), cell) for cell in set(cells)}
    place = {cell: at for at, cell in enumerate(sorted(keys, key=keys.__getitem__))}
    return np.array([place[cell] for cell in cells])


def table_stretches(table: Table, schema: Schema, y: Array) -> Groups | None:
    """In the order of the file or, if that shows nothing, of a date or an id."""
    numeric = [column for column in schema.features if column.kind == "number" and table.find(column.name) is not None]
    if not numeric:
        return None
    numeric = numeric[:: -(-len(numeric) // _MOST_COLUMNS)]
    x = np.stack([table.numbers(column.name, column.notation) for column in numeric], 1)
    if found := stretches(x, y):
        return found
    for name, kind in _kinds(schema).items():
        if kind in ("date", "id") and table.find(name) is not None:
            order = _ranks(table, name).argsort(kind="stable")
            if found := stretches(x[order], y[order], f"by {name}"):
                return found._replace(number=found.number[order.argsort()])
    return None


def stretches(x: Array, y: Array, order: str = "in the file") -> Groups | None:
    """Each class in `STRETCHES` parts, if a row is much closer to the next one of its class than to any other."""
    by_class = y.argsort(kind="stable")
    x = x.reshape(len(x), -1)
    x, labels = x[:, :: -(-x.shape[1] // _MOST_COLUMNS)][by_class].astype(np.float64), y[by_class]
    x = np.nan_to_num(x, posinf=0, neginf=0)
    follows = np.flatnonzero(labels[1:] == labels[:-1])
    if len(follows) < _FEWEST_PAIRS:
        return None
    random, starts = np.random.RandomState(0), np.searchsorted(labels, labels)
    pairs = random.permutation(follows)[:_MOST_ROWS]
    others = starts[pairs] + random.randint(np.bincount(labels)[labels[pairs]])
    steps, apart = x[pairs + 1] - x[pairs], np.abs(x[others] - x[pairs])
    scale = np.where(apart.any(0), apart.mean(0), np.inf)
    if not _are_close(steps / scale, (apart / scale)[others != pairs]):
        return None
    jumps = np.r_[0, np.abs(np.diff(x, axis=0) / scale).sum(1)]
    jumps[1:][np.diff(by_class) > 1] *= 2  # where another class came between, a subject or an event may have ended
    number = np.concatenate([_cut(part) for part in np.split(jumps, np.unique(starts)[1:])])
    return Groups(number[by_class.argsort()], f"the last rows of each class {order}, as neighbouring rows are alike")


def _are_close(steps: Array, apart: Array) -> bool:
    """Rows that were merely sorted by a measurement are not. A column that counts them is passed over."""
    moving = (steps != 0).mean(0) > 0.3
    sorted_by = moving & ((steps >= 0).all(0) | (steps <= 0).all(0))
    evenly = np.abs(steps - np.median(steps, 0)).mean(0) <= 0.2 * np.abs(steps).mean(0)
    if (sorted_by & ~evenly & ((steps == np.median(steps, 0)).mean(0) < 0.5)).any() or sorted_by.all():
        return False
    near, far = (np.median(np.abs(part[:, ~sorted_by]).clip(max=3).sum(1)) for part in (steps, apart))
    return bool(near < far * min(_CLOSE, 1 - 4 / np.sqrt(len(steps))))


def _cut(jumps: Array) -> Array:
    """The stretch of each of a class's rows. Each begins at the largest jump near its even place."""
    count = min(STRETCHES, len(jumps))
    edges = (np.arange(count) + 0.5) * len(jumps) / count
    lows = np.ceil(edges).astype(int)
    starts = [low + jumps[low:high].argmax() for low, high in itertools.pairwise(lows)]
    return np.asarray(np.searchsorted(starts, np.arange(len(jumps)), "right") + STRETCHES - count)
