"""`cl-bench list`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument

from . import flags


def command(
    kind: Annotated[
        str | None,
        Argument(help="strategies, scenarios, scorers, policies, datasets, backbones, encoders, metrics or plugins."),
    ] = None,
    plugins: flags.Plugins = None,
    as_json: flags.Json = False,
) -> None:
    """Show what is installed."""
    from ..planning.catalogue import show_list
    from ..plugin.registry import Registry

    with redirect_stdout(sys.stderr):
        registry = Registry(plugins or ())
    show_list(registry, kind, as_json=as_json)
