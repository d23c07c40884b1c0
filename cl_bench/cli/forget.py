"""`cl-bench forget`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from . import flags


def command(
    run_dir: flags.RunDir,
    data: Annotated[
        list[str],
        Option("--data", metavar="PATH", help="The rows, with the labels that they had. May be repeated."),
    ],
    plugins: flags.Plugins = None,
    data_dir: flags.DataDir = None,
    out: flags.Out = Path("runs"),
    device: flags.Device = "auto",
    as_json: flags.Json = False,
) -> None:
    """Take rows out of a closed-form model, as a new run. The old run is left alone."""
    from ..api import forget
    from ..reporting.summary import show

    with redirect_stdout(sys.stderr):
        record = forget(run_dir, data, plugins=plugins or (), data_dir=data_dir, out=out, device=device)
    show(record, as_json=as_json)
