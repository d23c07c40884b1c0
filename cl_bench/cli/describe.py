"""`cl-bench describe`."""

from typing import Annotated

from typer import Argument

from . import flags


def command(
    name: Annotated[str, Argument(help="The name of anything that a plugin provides.")], plugins: flags.Plugins = None
) -> None:
    """Show what something is, and its options."""
    from ..planning.registry import Registry
    from ..workflows.catalogue import show_description

    show_description(Registry(plugins or ()), name)
