"""`cl-bench predict`."""

import dataclasses
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..common.console import show_json, show_table
from . import flags

_VERDICT = {True: "unknown", False: "known", None: "-"}


def command(
    run_dir: flags.RunDir,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Images, sounds, folders of them, .npy or .npz.")],
    scorer: Annotated[str | None, Option("--scorer", metavar="NAME", help="Default: the run's first.")] = None,
    rate: Annotated[
        float, Option("--false-reject-rate", metavar="RATE", help="The share of known samples that may be rejected.")
    ] = 0.05,
    plugins: flags.Plugins = None,
    device: flags.Device = "auto",
    as_json: flags.Json = False,
) -> None:
    """Classify files with a finished run, and say which are unknown."""
    from ..workflows.api import load

    with redirect_stdout(sys.stderr):
        predictor = load(run_dir, plugins=plugins or (), device=device)
        predictions = predictor.predict(files, scorer=scorer, false_reject_rate=rate)
    if as_json:
        show_json([dataclasses.asdict(prediction) for prediction in predictions])
    else:
        rows = [(p.file, _VERDICT[p.unknown], p.label, f"{p.confidence:.1%}") for p in predictions]
        show_table(("file", "verdict", "nearest class", "confidence"), rows, left=3)
