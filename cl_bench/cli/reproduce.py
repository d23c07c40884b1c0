"""`cl-bench reproduce`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..checks import TOLERANCE
from . import flags


def command(
    name: Annotated[
        str, Argument(metavar="RECORD", help="A result.json, its folder, or a reference run as SCENARIO/LABEL.")
    ],
    tolerance: Annotated[
        float, Option("--tolerance", metavar="X", min=0, max=1, help="How far an accuracy may be off, as a fraction.")
    ] = TOLERANCE,
    data: flags.Data = None,
    plugins: flags.Plugins = None,
    data_dir: flags.DataDir = None,
    out: flags.Out = Path("runs"),
    device: flags.Device = "auto",
    threads: Annotated[int | None, Option("--threads", metavar="N", help="CPU threads. Default: the record's.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Run a record's settings again, and compare the figures."""
    from ..checks import reproduction

    record = reproduction.find(name)
    request = reproduction.request_for(
        record, data=data or (), plugins=plugins or (), data_dir=data_dir, out=out, device=device, threads=threads
    )
    with redirect_stdout(sys.stderr):  # whatever a plugin prints
        again = reproduction.run_again(record, request)
    if not reproduction.show(record, again, tolerance, as_json=as_json):
        raise typer.Exit(1)
