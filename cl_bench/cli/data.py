"""`cl-bench data`."""

from typing import Annotated

import typer

from . import flags

app = typer.Typer(help="Fetch data sets, and see which are there.", rich_markup_mode=None)


@app.command(cls=flags.Command)
def fetch(
    names: Annotated[list[str] | None, typer.Argument(help="Data sets. Default: all that can be downloaded.")] = None,
    data_dir: flags.DataDir = None,
    plugins: flags.Plugins = None,
) -> None:
    """Download data sets into the data folder, which can then be copied to a machine without a network."""
    from ..data.inventory import fetch_all
    from ..plugin.registry import Registry

    fetch_all(Registry(plugins or ()), flags.names(names), data_dir)


@app.command(cls=flags.Command)
def status(data_dir: flags.DataDir = None, plugins: flags.Plugins = None, as_json: flags.Json = False) -> None:
    """Show which data sets are there, and where."""
    from ..data.inventory import show_status
    from ..plugin.registry import Registry

    show_status(Registry(plugins or ()), data_dir, as_json=as_json)
