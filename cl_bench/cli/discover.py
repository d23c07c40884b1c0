"""`cl-bench discover`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from . import flags


def command(
    run_dir: flags.RunDir,
    data: Annotated[str, Option("--data", metavar="PATH", help="Unlabelled data: a table, a folder or an .npz.")],
    labels: Annotated[
        int, Option("--labels", metavar="N", help="How many samples you will label: two or three a new class.")
    ],
    output: Annotated[Path, Option("--output", metavar="DIR", help="Where groups.csv and groups.html go.")],
    plugins: flags.Plugins = None,
    data_dir: flags.DataDir = None,
    device: flags.Device = "auto",
) -> None:
    """Group the unknowns in unlabelled data, and choose the few samples to label."""
    from ..api import discover

    with redirect_stdout(sys.stderr):
        discover(run_dir, data, labels=labels, output=output, plugins=plugins or (), data_dir=data_dir, device=device)
