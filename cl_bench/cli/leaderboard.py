"""`cl-bench leaderboard`."""

import sys
from contextlib import redirect_stdout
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
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="table, markdown, csv, json, latex or html; pdf or png for figures. Default: by --output's suffix.",
        ),
    ] = None,
    output: flags.Output = None,
    scorer: Annotated[
        str | None,
        Option("--scorer", metavar="NAME", help="Whose open-set figures to show. Default: each method's own, or evt."),
    ] = None,
    with_reference: Annotated[
        bool, Option("--with-reference", help="Rank among the results that come with cl-bench. Alone, it shows them.")
    ] = False,
    across: Annotated[bool, Option("--across-scenarios", help="Give one table of methods by scenarios.")] = False,
    metrics: Annotated[
        list[str] | None, Option("--metric", metavar="NAME", help="A figure to show or plot. May be repeated.")
    ] = None,
    rank_by: Annotated[
        str | None, Option("--rank-by", metavar="METRIC", help="What ranks the rows. Default: the scenario's own.")
    ] = None,
    by: Annotated[
        str | None, Option("--by", metavar="WHAT", help="scorer or source: a table of methods by those.")
    ] = None,
    plugins: flags.Plugins = None,
    rows: Annotated[
        list[str] | None, Option("--rows", metavar="A,B", help="Show only these rows, in this order.")
    ] = None,
    renames: Annotated[
        list[str] | None, Option("--rename", metavar="OLD=NEW", help="Show a row under another name. May be repeated.")
    ] = None,
    all_versions: Annotated[
        bool,
        Option(
            "--all-versions",
            help="Across scenarios, show every version of a strategy, not only the latest.",
        ),
    ] = False,
    figures: Annotated[
        list[str] | None,
        Option(
            "--figure",
            metavar="A,B",
            help="What to plot: stream, first, labels, flops, memory, time, components, roc or an option's key.",
        ),
    ] = None,
    max_bytes: Annotated[
        str | None, Option("--max-bytes", metavar="N", help="Rank only the rows with so much state or less: 50MB.")
    ] = None,
    max_flops: Annotated[
        str | None, Option("--max-flops", metavar="N", help="Rank only the rows with so many FLOPs or fewer: 2e12.")
    ] = None,
    wandb: flags.Wandb = None,
    with_runs: Annotated[bool, Option("--with-runs", help="With --wandb, publish each run as well.")] = False,
) -> None:
    """Rank finished runs, like with like."""
    from ..common.console import say
    from ..common.errors import UsageError
    from ..plugin.registry import Registry
    from ..reporting.leaderboard import formats, measures, open_world, ranking, reference, selection
    from ..reporting.leaderboard.cross_scenario import CrossScenarioTable
    from ..reporting.wandb.publish import check_project, publish
    from ..storage.collection import collect

    form, metrics, figures = formats.choose_format(form, output), flags.names(metrics), flags.names(figures)
    names, new_names = selection.parse_rows(rows or ()), selection.parse_renames(renames or ())
    with redirect_stdout(sys.stderr):  # whatever a plugin prints
        order = ranking.Order(measures.load(Registry(plugins or ()), [*metrics, *filter(None, [rank_by])]), rank_by)
    if by not in (None, *open_world.BY) or (by and across):
        raise UsageError("--by takes scorer or source, and does not go with --across-scenarios.")
    limits = selection.parse_limits({"state_bytes": max_bytes, "train_flops": max_flops})
    check_project(wandb)
    if figures and form not in ("html", "pdf", "png"):
        raise UsageError("--figure needs a file that can hold one. Add --output figure.pdf, or .png, or .html.")
    if not folders and not with_reference:
        raise UsageError("leaderboard needs a folder of runs, such as runs, or --with-reference.")
    found = collect(folders) if folders else []
    records = selection.latest(found) if across and not all_versions else found
    if len(records) < len(found):
        say(f"Runs of earlier versions are left out: {len(found) - len(records)}. --all-versions shows them.")
    with redirect_stdout(sys.stderr):
        if with_reference:
            boards = reference.rank(records, scorer, limits, order)
        else:
            boards = ranking.rank(records, scorer, (), limits, order)
        boards = selection.choose(boards, names, new_names)
        pivots = open_world.OpenWorldTables.of(boards, by, metrics, scorer) if by else None
    table = CrossScenarioTable.of(boards, metrics, ranked=not names) if across else pivots
    formats.write(formats.View(boards, metrics, table, figures), form, output)
    if wandb is not None and not publish(wandb, runs=records if with_runs else (), boards=boards):
        raise typer.Exit(1)
