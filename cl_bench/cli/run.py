"""`cl-bench run`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from . import flags


def command(
    strategy: Annotated[
        str | None,
        Option("--strategy", metavar="NAME", help="The method, several joined by +, or avalanche:NAME."),
    ] = None,
    scenario: Annotated[
        str | None, Option("--scenario", metavar="NAME", help="The stream. Own data has a default.")
    ] = None,
    seed: Annotated[int, Option("--seed", metavar="N", help="One seed gives one result.")] = 0,
    preset: flags.Preset = "standard",
    scorers: flags.Scorers = None,
    policy: Annotated[
        str | None, Option("--policy", metavar="NAME", help="Who asks, in a scenario of discovery.")
    ] = None,
    data: flags.Data = None,
    assignments: flags.Set = None,
    config: flags.ConfigFile = None,
    plugins: flags.Plugins = None,
    data_dir: flags.DataDir = None,
    out: flags.Out = Path("runs"),
    device: flags.Device = "auto",
    threads: flags.Threads = None,
    risk: flags.Risk = None,
    probe_every: flags.ProbeEvery = None,
    wandb: flags.Wandb = None,
    as_json: flags.Json = False,
) -> None:
    """Train a strategy on a scenario, or go on with an unfinished run."""
    from ..planning.options import parse_assignments
    from ..reporting.summary import show
    from ..training.launch import run

    with redirect_stdout(sys.stderr):  # whatever a plugin prints
        record = run(
            strategy,
            scenario,
            seed=seed,
            preset=preset,
            scorers=flags.names(scorers) or None,
            policy=policy,
            data=data or (),
            options=parse_assignments(assignments or ()),
            config=config,
            plugins=plugins or (),
            data_dir=data_dir,
            out=out,
            device=device,
            threads=threads,
            risk=risk,
            probe_every=probe_every,
            wandb=wandb,
        )
    show(record, as_json=as_json)
