"""`cl-bench report`."""

import typer

from ..common.console import plain
from . import flags


def command(run_dir: flags.RunDir, output: flags.Output = None) -> None:
    """Write one HTML page about a finished run, by default report.html in its folder."""
    from ..results.report import write_report

    typer.echo(plain(write_report(run_dir, output)))
