"""`cl-bench edit`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from ..common.errors import UsageError
from . import flags


def _pairs(assignments: list[str], run_dir: Path) -> dict[str, str]:
    """A name may hold = itself, so the old one is the longest that the model has."""
    from ..storage.record_reader import read_record

    classes, pairs = read_record(run_dir.expanduser()).scenario.classes, {}
    for assignment in assignments:
        known = [name for name in classes if assignment.startswith(f"{name}=")]
        old = max(known, key=len, default=assignment.partition("=")[0])
        if old == assignment or old in pairs:
            raise UsageError(f"--rename takes OLD=NEW, once for each class, and not {assignment!r}.")
        pairs[old] = assignment[len(old) + 1 :]
    return pairs


def command(
    run_dir: flags.RunDir,
    rename: Annotated[
        list[str] | None, Option("--rename", metavar="OLD=NEW", help="Classes that end with one name are merged.")
    ] = None,
    retire: Annotated[
        list[str] | None, Option("--retire", metavar="NAME", help="Answer this class's samples as unknown.")
    ] = None,
    plugins: flags.Plugins = None,
    out: flags.Out = Path("runs"),
    as_json: flags.Json = False,
) -> None:
    """Rename, merge or retire classes, as a new run. The old run is left alone."""
    from ..api import edit
    from ..reporting.summary import show

    with redirect_stdout(sys.stderr):
        record = edit(
            run_dir, rename=_pairs(rename or [], run_dir), retire=retire or (), plugins=plugins or (), out=out
        )
    show(record, as_json=as_json)
