"""`cl-bench sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import flags

if TYPE_CHECKING:
    from ..workflows.sweep.commands import Settings


def settings(values: dict[str, Any]) -> "Settings":
    """From the arguments that `sweep` and `tune` share."""
    from ..planning.options import parse_assignments
    from ..planning.plan import Request
    from ..workflows.sweep.commands import Settings

    base = Request(
        strategy="",
        scenario="",
        scorers=flags.names(values["scorers"]) or None,
        data=values["data"] or (),
        options=parse_assignments(values["assignments"] or ()),
        plugins=values["plugins"] or (),
        risk=values.get("risk"),
        **{key: values[key] for key in ("preset", "data_dir", "out", "device", "threads")},
    )
    rest = {key: values[key] for key in ("config", "seeds", "jobs", "scheduler", "wandb", "as_json")}
    rest["baselines"] = values.get("baselines", False)
    return Settings(
        base=base, strategies=flags.names(values["strategies"]), scenarios=flags.names(values["scenarios"]), **rest
    )


def command(
    *,
    strategies: flags.Strategies = None,
    scenarios: flags.Scenarios,
    baselines: Annotated[
        bool, typer.Option("--baselines", help="Also run the rows of the scenario's reference table, on your data.")
    ] = False,
    seeds: flags.Seeds = 3,
    jobs: flags.Jobs = 1,
    scheduler: flags.Scheduler = None,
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
    risk: flags.Risk = None,
    wandb: flags.Wandb = None,
    as_json: flags.Json = False,
) -> None:
    """Run strategies x scenarios x seeds, and end in a leaderboard."""
    chosen = settings(locals())
    from ..workflows.sweep.commands import sweep

    raise typer.Exit(sweep(chosen))
