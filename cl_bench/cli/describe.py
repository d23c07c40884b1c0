"""`cl-bench describe`."""

from typing import Annotated

from typer import Argument

from . import flags


def command(
    name: Annotated[str, Argument(help="The name of anything that a plugin provides.")], plugins: flags.Plugins = None
) -> None:
    """Show what something is, and its options."""
    from ..planning.catalogue import show_description
    from ..plugin.registry import Registry

    show_description(Registry(plugins or ()), name)
