"""`cl-bench verify`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..common.console import plain, say, show_json
from . import flags

MEANINGS = {
    "reported": "It has failed. A leaderboard shows its rows, and does not rank them.",
    "checked": "Checked: it agrees with itself and the data. Only --rerun can tell that its code gave these answers.",
    "reproduced": "Reproduced: its code gave the very same answers again.",
}
CLOSE = "Checked, and not reproduced: the rerun came close, as it may on another machine, but was not the same."


def command(
    bundle: Annotated[Path, Argument(metavar="BUNDLE", help="The folder that submit wrote.")],
    rerun: Annotated[bool, Option("--rerun", help="Run its code again, with your rights, and compare.")] = False,
    data_dir: flags.DataDir = None,
    device: flags.Device = "auto",
    as_json: flags.Json = False,
) -> None:
    """Work a bundle's figures out again from its answers, and check its protocol, seeds and budget."""
    from ..checks.entries.verification import verify
    from ..storage.bundle import verdict_file

    bundle = bundle.expanduser()
    verdict = verify(bundle, rerun=rerun, data_dir=data_dir, device=device)
    if as_json:
        show_json(verdict.model_dump())
    else:
        meaning = CLOSE if verdict.status == "checked" and verdict.remarks else MEANINGS[verdict.status]
        print(*map(plain, [*verdict.problems, *verdict.remarks, meaning]), sep="\n")
    say(f"The verdict is in {verdict_file(bundle)}")
    if verdict.status == "reported" or (rerun and verdict.status != "reproduced"):
        raise typer.Exit(1)
