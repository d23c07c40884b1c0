"""`cl-bench report`."""

import typer

from ..common.console import plain
from . import flags


def command(run_dir: flags.RunDir, output: flags.Output = None) -> None:
    """Write a page about a run, by default report.html in its folder. A .pdf or .png gets the plots alone."""
    from ..reporting.html.report import write_report

    typer.echo(plain(write_report(run_dir, output)))
