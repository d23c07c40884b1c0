"""`cl-bench submit`."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..common.console import say
from . import flags


def command(
    paths: Annotated[list[Path], Argument(metavar="DIR...", help="Folders with the runs, on the seeds 0, 1 and 2.")],
    strategy: Annotated[str, Option("--strategy", metavar="NAME", help="The strategy to enter.")],
    output: Annotated[Path, Option("--output", metavar="BUNDLE", help="The folder to write.")],
    plugins: flags.Plugins = None,
) -> None:
    """Gather a strategy's runs in a bundle, which others can verify and rank."""
    from ..checks.entries.submission import submit
    from ..storage.bundle import TUNING

    with redirect_stdout(sys.stderr):  # whatever a plugin prints
        manifest = submit(paths, strategy, plugins or (), output.expanduser())
    trials = sum(place.startswith(f"{TUNING}/") for place in manifest.files)
    say(f"Wrote {output}, with {len(manifest.commands)} runs of {manifest.strategy} and {trials or 'no'} tuning runs.")
    say(f"Check it with: cl-bench verify {shlex.quote(str(output))}")
