"""`cl-bench status`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from . import flags


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that run or sweep writes to.")] = Path("runs"),
    as_json: flags.Json = False,
) -> None:
    """List the runs below a folder, each with its label, options, state and folder."""
    from ..sweep import status

    status.show(status.runs_in(folder.expanduser()), as_json=as_json)
