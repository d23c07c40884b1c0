"""`cl-bench data`."""

from typing import Annotated

import typer

from . import flags

app = typer.Typer(help="Fetch data sets, see which are there, and clear the cache.", rich_markup_mode=None)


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


@app.command(cls=flags.Command)
def clear() -> None:
    """Remove the features, spectrograms and decoded images from the cache. Data sets, models and runs stay."""
    from ..common.console import say
    from ..encoders import cache

    say(f"Removed {cache.clear()}. What a run needs of it is computed again.")
