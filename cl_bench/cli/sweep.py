"""`cl-bench sweep`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import flags

if TYPE_CHECKING:
    from ..sweep.commands import Settings


def _typed(value: str) -> object:
    """A number, a switch or a list, as JSON writes them; or else the text."""
    try:
        return json.loads(value)
    except ValueError:
        return value


def settings(values: dict[str, Any]) -> "Settings":
    """From the arguments that `sweep` and `tune` share."""
    from ..planning.options import parse_assignments
    from ..planning.plan import Request
    from ..sweep.commands import Settings

    base = Request(
        strategy="",
        scenario="",
        scorers=flags.names(values["scorers"]) or None,
        data=values["data"] or (),
        options=parse_assignments(values["assignments"] or ()),
        plugins=values["plugins"] or (),
        risk=values.get("risk"),
        probe_every=values.get("probe_every"),
        **{key: values[key] for key in ("preset", "data_dir", "out", "device", "threads")},
    )
    rest = {key: values[key] for key in ("config", "seeds", "jobs", "scheduler", "wandb", "as_json")}
    rest["baselines"] = values.get("baselines", False)
    rest["policies"] = flags.names(values["policies"])
    slurm = {
        key: _typed(value) for key, value in parse_assignments(values["slurm_settings"] or (), "--slurm-set").items()
    }
    rest["slurm"] = slurm | ({"workers": values["slurm"]} if values["slurm"] else {})
    return Settings(
        base=base, strategies=flags.names(values["strategies"]), scenarios=flags.names(values["scenarios"]), **rest
    )


def command(
    *,
    strategies: flags.Strategies = None,
    scenarios: flags.Scenarios = None,
    baselines: Annotated[
        bool, typer.Option("--baselines", help="Also run the rows of the scenario's reference table, on your data.")
    ] = False,
    grid: Annotated[
        list[str] | None, typer.Option("--grid", metavar="KEY=A,B", help="Run each value of any key. May be repeated.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would run, and train nothing.")] = False,
    seeds: flags.Seeds = 3,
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
    risk: flags.Risk = None,
    probe_every: flags.ProbeEvery = None,
    wandb: flags.Wandb = None,
    as_json: flags.Json = False,
) -> None:
    """Run strategies x scenarios x seeds, and end in a leaderboard."""
    chosen = settings(locals())
    from ..sweep.commands import sweep

    raise typer.Exit(sweep(chosen, grid or (), dry=dry_run))
