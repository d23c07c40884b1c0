"""`cl-bench leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from . import flags


def command(
    folders: Annotated[
        list[Path] | None, Argument(metavar="DIR...", help="Folders that hold runs, at any depth.")
    ] = None,
    form: Annotated[
        str, Option("--format", metavar="NAME", help="table, markdown, csv, json, latex or html.")
    ] = "table",
    output: flags.Output = None,
    scorer: Annotated[
        str | None,
        Option("--scorer", metavar="NAME", help="Whose open-set figures to show. Default: each method's own, or evt."),
    ] = None,
    with_reference: Annotated[
        bool, Option("--with-reference", help="Rank among the results that come with cl-bench. Alone, it shows them.")
    ] = False,
    wandb: flags.Wandb = None,
    with_runs: Annotated[bool, Option("--with-runs", help="With --wandb, publish each run as well.")] = False,
) -> None:
    """Rank finished runs, like with like."""
    from ..common.errors import UsageError
    from ..results import formats, leaderboard, reference
    from ..results.collection import collect
    from ..results.publish import publish

    formats.check(form, output)
    if not folders and not with_reference:
        raise UsageError("leaderboard needs a folder of runs, such as runs, or --with-reference.")
    records = collect(folders) if folders else []
    boards = reference.rank(records, scorer) if with_reference else leaderboard.rank(records, scorer)
    formats.write(boards, form, output)
    if wandb is not None and not publish(wandb, runs=records if with_runs else (), boards=boards):
        raise typer.Exit(1)
