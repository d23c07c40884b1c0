"""`cl-bench learn`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from . import flags


def command(
    run_dir: flags.RunDir,
    data: Annotated[list[str], Option("--data", metavar="PATH", help="The new data. Each is one more experience.")],
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Only scenario.keep_validation can be set.")
    ] = None,
    plugins: flags.Plugins = None,
    data_dir: flags.DataDir = None,
    out: flags.Out = Path("runs"),
    device: flags.Device = "auto",
    threads: flags.Threads = None,
    as_json: flags.Json = False,
) -> None:
    """Teach a finished model new data, as a new run. The old run is left alone."""
    from ..api import learn
    from ..planning.options import parse_assignments
    from ..reporting.summary import show

    with redirect_stdout(sys.stderr):
        record = learn(
            run_dir,
            data,
            options=parse_assignments(assignments or ()),
            plugins=plugins or (),
            data_dir=data_dir,
            out=out,
            device=device,
            threads=threads,
        )
    show(record, as_json=as_json)
