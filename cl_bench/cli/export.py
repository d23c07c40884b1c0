"""`cl-bench export`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from . import flags


def command(
    run_dir: flags.RunDir,
    output: Annotated[Path, Option("--output", metavar="MODEL.onnx", help="The file to write.")],
    scorer: flags.OneScorer = None,
    rate: flags.Rate = None,
    threshold: flags.Threshold = None,
    plugins: flags.Plugins = None,
) -> None:
    """Write a finished run as one ONNX file, with its preprocessing, scorer and threshold."""
    from ..api import export

    with redirect_stdout(sys.stderr):
        export(run_dir, output, scorer=scorer, false_reject_rate=rate, threshold=threshold, plugins=plugins or ())
