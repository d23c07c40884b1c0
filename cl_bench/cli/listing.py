"""`cl-bench list`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument

from . import flags


def command(
    kind: Annotated[
        str | None, Argument(help="strategies, scenarios, scorers, policies, datasets, backbones, encoders or plugins.")
    ] = None,
    plugins: flags.Plugins = None,
    as_json: flags.Json = False,
) -> None:
    """Show what is installed."""
    from ..planning.registry import Registry
    from ..workflows.catalogue import show_list

    with redirect_stdout(sys.stderr):
        registry = Registry(plugins or ())
    show_list(registry, kind, as_json=as_json)
