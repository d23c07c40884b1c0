"""`cl-bench plugin`."""

from pathlib import Path
from typing import Annotated

import typer

from ..common.console import console, plain, show_table
from . import flags

app = typer.Typer(help="Start a plugin of your own, and check it.", rich_markup_mode=None)


@app.command(cls=flags.Command)
def new(
    name: Annotated[str, typer.Argument(help="The name that it will be run by, and of the new folder.")],
    kind: Annotated[
        str,
        typer.Option(
            "--kind", metavar="KIND", help="strategy, scenario, scorer, policy, dataset, backbone, encoder or metric."
        ),
    ] = "strategy",
) -> None:
    """Write a small package that installs, runs and passes its own test."""
    from ..checks.scaffold import write_package

    for line in write_package(name, kind, Path()):
        console().print(plain(line), soft_wrap=True)


@app.command(cls=flags.Command)
def check(
    name: Annotated[str, typer.Argument(help="The name of anything that a plugin provides.")],
    assignments: flags.Set = None,
    data: flags.Data = None,
    plugins: flags.Plugins = None,
    data_dir: flags.DataDir = None,
) -> None:
    """Check that a plugin keeps to the protocol. Exits with 1 if it does not."""
    from ..checks.conformance import examine
    from ..planning.options import parse_assignments

    options = parse_assignments(assignments or ())
    findings = examine(name, options=options, data=data or (), plugins=plugins or (), data_dir=data_dir)
    show_table(("", "", ""), [(finding.status, finding.check, finding.advice) for finding in findings], title=name)
    raise typer.Exit(int(any(finding.status == "FAIL" for finding in findings)))
