"""`cl-bench tune`."""

from pathlib import Path
from typing import Annotated

import typer

from . import flags
from .sweep import settings


def command(
    *,
    strategies: flags.Strategies = None,
    scenarios: flags.Scenarios,
    grid: Annotated[list[str], typer.Option("--grid", metavar="KEY=A,B", help="Values to try. May be repeated.")],
    metric: Annotated[
        str, typer.Option("--metric", metavar="NAME", help="Any that `cl-bench list metrics` shows.")
    ] = "accuracy",
    seeds: flags.Seeds = 1,
    jobs: flags.Jobs = 1,
    scheduler: flags.Scheduler = None,
    slurm: flags.Slurm = None,
    slurm_settings: flags.SlurmSet = None,
    policies: flags.Policies = None,
    preset: flags.Preset = "standard",
    scorers: flags.Scorers = None,
    data: flags.Data = None,
    assignments: flags.Set = None,
    config: flags.ConfigFile = None,
    plugins: flags.Plugins = None,
    data_dir: flags.DataDir = None,
    out: flags.Out = Path("runs"),
    device: flags.Device = "auto",
    threads: flags.Threads = None,
    probe_every: flags.ProbeEvery = None,
    wandb: flags.Wandb = None,
    as_json: flags.Json = False,
) -> None:
    """Search a grid on validation data, and add the winner to --config (default: sweep.toml)."""
    chosen = settings(locals())
    from ..sweep.commands import tune

    raise typer.Exit(tune(chosen, grid, metric))
