"""The command line. Each command imports what it needs when it runs, so that `--help` and `list` stay quick."""

import errno
import io
import os
import sys
import warnings
from typing import Annotated

import typer

from ..common.console import quiet, say
from ..common.errors import RunError, UsageError
from ..common.process import own_the_process
from . import (
    data,
    describe,
    discover,
    edit,
    evaluate,
    export,
    flags,
    forget,
    leaderboard,
    learn,
    listing,
    plugin,
    predict,
    report,
    reproduce,
    run,
    status,
    submit,
    sweep,
    tune,
    verify,
)

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
_COMMANDS = {
    "run": run,
    "sweep": sweep,
    "status": status,
    "tune": tune,
    "leaderboard": leaderboard,
    "report": report,
    "reproduce": reproduce,
    "submit": submit,
    "verify": verify,
    "predict": predict,
    "learn": learn,
    "forget": forget,
    "edit": edit,
    "evaluate": evaluate,
    "discover": discover,
    "export": export,
    "list": listing,
    "describe": describe,
}
for _name, _module in _COMMANDS.items():
    app.command(_name, cls=flags.Command)(_module.command)
app.add_typer(data.app, name="data")
app.add_typer(plugin.app, name="plugin")

# Typer does not export the base class of its own usage errors.
_ArgumentError: type[Exception] = typer.BadParameter.__mro__[1]


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """Benchmarks for continual learning, with a sealed exam and open-set metrics."""
    if version:
        from importlib import metadata

        typer.echo(f"cl-bench {metadata.version('cl-bench')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    with quiet(False):
        say(f"warning: {message}")


def invoke(arguments: list[str]) -> int:
    """Run a command and return its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            warnings.filterwarnings("default", module="cl_bench")
            warnings.filterwarnings("ignore", module="PIL")  # about damaged metadata
            code = int(app(arguments, prog_name="cl-bench", standalone_mode=False) or 0)
            sys.stdout.flush()
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except _ArgumentError as error:
        say(f"error: {error.format_message()} See --help.")  # type: ignore[attr-defined]
        code = 2
    except (UsageError, RunError) as error:
        say(f"error: {error}")
        code = 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE):
            raise
        if error.errno != errno.EPIPE:  # as when the output goes to head
            say(f"error: Cannot write {error.filename or 'the output'}: {error.strerror}. Free some space.")
        code = 2
    if code == 130:
        say("Interrupted. The same command goes on from the last finished experience.")
    return code


def main() -> None:
    own_the_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # what goes to a file or a pipe is UTF-8, as every file of ours is
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    code = invoke(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # which has been told, and which Python would report again as it ends
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)
