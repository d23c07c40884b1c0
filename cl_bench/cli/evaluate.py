"""`cl-bench evaluate`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from ..common.console import show_json
from . import flags


def command(
    run_dir: flags.RunDir,
    data: Annotated[str, Option("--data", metavar="PATH", help="Fresh labelled data.")],
    unknowns: Annotated[
        list[str] | None, Option("--unknowns", metavar="PATH", help="Data of no taught class. May be repeated.")
    ] = None,
    against: Annotated[Path | None, Option("--against", metavar="RUN_DIR", help="Another run to compare with.")] = None,
    scorer: flags.OneScorer = None,
    rate: flags.Rate = None,
    threshold: flags.Threshold = None,
    keep: Annotated[bool, Option("--keep", help="Keep this scorer and threshold for predict and export.")] = False,
    plugins: flags.Plugins = None,
    data_dir: flags.DataDir = None,
    device: flags.Device = "auto",
    as_json: flags.Json = False,
) -> None:
    """Measure a finished run on fresh labelled data, and choose its threshold."""
    from ..api import evaluate
    from ..reporting.evaluation_summary import show

    with redirect_stdout(sys.stderr):
        result = evaluate(
            run_dir,
            data,
            unknowns=unknowns or (),
            against=against,
            scorer=scorer,
            false_reject_rate=rate,
            threshold=threshold,
            keep=keep,
            plugins=plugins or (),
            data_dir=data_dir,
            device=device,
        )
    (show_json if as_json else show)(result)
