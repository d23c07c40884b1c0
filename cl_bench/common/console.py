"""Messages and progress, on stderr. Text is never read as markup, and control characters never reach the terminal."""

import contextvars
import json
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar
from unicodedata import east_asian_width

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")

_QUIET = contextvars.ContextVar("quiet", default=False)
_WIDEST = 80  # a longer cell pushes only its own row to the right
_HIDDEN = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A), *range(0xD800, 0xE000)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _HIDDEN}


def plain(text: object) -> str:
    """`text` on one line, with its control characters spelled out."""
    return str(text).translate(_ESCAPES)


def import_rich() -> None:
    """rich draws a random number as it is first imported, which the host must not notice."""
    if "rich.style" not in sys.modules:
        state = random.getstate()
        import_module("rich.style")
        random.setstate(state)


def console(*, stderr: bool = False) -> "Console":
    import_rich()
    from rich.console import Console

    result = Console(stderr=stderr, markup=False, emoji=False, highlight=False, quiet=stderr and _QUIET.get())
    if not result.is_terminal:
        result.width = 240  # a file has no edge to wrap at
    return result


def say(message: str) -> None:
    if not _QUIET.get():
        print("\n".join(map(plain, message.split("\n"))), file=sys.stderr, flush=True)


@contextmanager
def quiet(on: bool = True) -> Iterator[None]:
    token = _QUIET.set(on)
    try:
        yield
    finally:
        _QUIET.reset(token)


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Iterate, with a bar and the time left if stderr is a terminal."""
    if len(items) > 1 and not _QUIET.get() and sys.stderr.isatty():
        errors = console(stderr=True)
        from rich import progress

        yield from progress.track(items, description, console=errors, transient=True)
        return
    if len(items) >= 1000:
        say(f"{description}: {len(items):,}")
    yield from items


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str = "", left: int | None = None
) -> None:
    """Print a table on stdout. With `left`, only so many columns are text; the rest are numbers."""
    out = console()
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=any(header))
    for i, name in enumerate(header):
        table.add_column(plain(name), justify="left" if left is None or i < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    if left is not None:  # numbers are never folded to fit
        out.width = max(out.width, out.measure(table, options=out.options.update_width(100_000)).maximum)
    if title:
        out.print(plain(title), style="bold", soft_wrap=True)
    out.print(table)
    out.print()


def show_columns(header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int) -> None:
    """As `show_table`, for any number of rows, as no cell is folded. The first `left` columns are text."""

    def width(cell: str) -> int:
        return len(cell) if cell.isascii() else sum(1 + (east_asian_width(letter) in "WF") for letter in cell)

    lines = [list(map(plain, row)) for row in (header, *rows)]
    widths = [min(_WIDEST, max(map(width, column))) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = (" " * (most - width(cell)) for cell, most in zip(line, widths, strict=True))
        cells = (cell + gap if i < left else gap + cell for i, (cell, gap) in enumerate(zip(line, gaps, strict=True)))
        print("  ".join(cells).rstrip())


def show_json(value: object) -> None:
    print(json.dumps(value, indent=1, allow_nan=False))
