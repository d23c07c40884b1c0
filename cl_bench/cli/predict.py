"""`cl-bench predict`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument, Exit, Option

from ..common.console import show_columns, show_json
from . import flags

_VERDICT = {True: "unknown", False: "known", None: "-"}


def command(
    run_dir: flags.RunDir,
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Tables, images, sounds, folders, .npy or .npz; or texts.")
    ],
    scorer: flags.OneScorer = None,
    rate: flags.Rate = None,
    threshold: flags.Threshold = None,
    top: Annotated[int, Option("--top", metavar="N", min=1, help="How many classes to give for each sample.")] = 3,
    plugins: flags.Plugins = None,
    device: flags.Device = "auto",
    as_json: flags.Json = False,
) -> None:
    """Classify samples with a finished run, and say which are unknown."""
    from ..api import load

    with redirect_stdout(sys.stderr):
        predictor = load(run_dir, plugins=plugins or (), device=device)
        predictions = predictor.predict(files, scorer=scorer, false_reject_rate=rate, threshold=threshold, top=top)
    if as_json:
        show_json([vars(p) | {"top": [{"label": name, "confidence": c} for name, c in p.top]} for p in predictions])
    else:
        rows = [
            (p.file, "unreadable", "", "", "", "")
            if p.error
            else (
                p.file,
                _VERDICT[p.unknown],
                p.label,
                f"{p.confidence:.1%}",
                "-" if p.score is None else f"{p.score:.4g}",
                ", ".join(f"{name} {chance:.1%}" for name, chance in p.top[1:]),
            )
            for p in predictions
        ]
        show_columns(("file", "verdict", "nearest class", "confidence", "score", "next"), rows, left=3)
    if any(prediction.error for prediction in predictions):
        raise Exit(2)
