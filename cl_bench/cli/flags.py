"""The flags that several commands share."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

RunDir = Annotated[Path, Argument(metavar="RUN_DIR", help="The folder of a finished run.")]
Preset = Annotated[str, Option("--preset", metavar="NAME", help="smoke, standard or paper.")]
Scorers = Annotated[
    list[str] | None, Option("--scorer", metavar="NAME", help="A way to tell known from unknown. May be repeated.")
]
Data = Annotated[
    list[str] | None,
    Option("--data", metavar="PATH", help="Your own data: a table, a folder, an .npz or a data set's name."),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="An option under strategy., scenario., scorer.NAME. or train."),
]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE.toml", help="Options from a file; --set wins.")]
Plugins = Annotated[list[Path] | None, Option("--plugin", metavar="FILE.py", help="Load a plugin from one file.")]
DataDir = Annotated[
    Path | None, Option("--data-dir", metavar="DIR", help="Where data sets are. Default: CL_BENCH_DATA, or the cache.")
]
Out = Annotated[Path, Option("--out", metavar="DIR", help="Where runs go.")]
Device = Annotated[str, Option("--device", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Threads = Annotated[int | None, Option("--threads", metavar="N", help="CPU threads. Default: torch's choice.")]
ProbeEvery = Annotated[
    int | None,
    Option("--probe-every", metavar="N", help="Look at the old experiences' validation data after each N steps."),
]
Risk = Annotated[
    int | None, Option("--risk", metavar="N", help="Analyse why the Nth experience is forgotten, for the report.")
]
Wandb = Annotated[str | None, Option("--wandb", metavar="[ENTITY/]PROJECT", help="Publish to Weights & Biases too.")]
Strategies = Annotated[
    list[str] | None,
    Option("--strategy", metavar="A,B", help="Strategies, or entries of --config. Default: its entries."),
]
Scenarios = Annotated[
    list[str] | None,
    Option("--scenario", metavar="X,Y", help="Scenarios. Default: those that --config has tables for."),
]
Seeds = Annotated[int, Option("--seeds", metavar="N", min=1, max=1000, help="Run the seeds 0 to N - 1.")]
Jobs = Annotated[int, Option("--jobs", metavar="N", min=1, max=1024, help="Local processes, with one thread each.")]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster.")
]
OneScorer = Annotated[str | None, Option("--scorer", metavar="NAME", help="Default: the run's first.")]
Rate = Annotated[
    float | None,
    Option(
        "--false-reject-rate",
        metavar="RATE",
        help="The share of known samples that may be rejected. Default: what evaluate kept, or 0.05.",
    ),
]
Threshold = Annotated[
    float | None, Option("--threshold", metavar="SCORE", help="In place of a rate, the highest score that is known.")
]
Policies = Annotated[list[str] | None, Option("--policy", metavar="A,B", help="Policies, for scenarios of discovery.")]
Slurm = Annotated[int | None, Option("--slurm", metavar="N", min=1, help="Start N workers as Slurm jobs.")]
SlurmSet = Annotated[
    list[str] | None,
    Option("--slurm-set", metavar="KEY=VALUE", help="A setting of those jobs, such as queue, walltime or memory."),
]
Output = Annotated[Path | None, Option("--output", metavar="FILE", help="The file to write.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else on stdout.")]


class Command(TyperCommand):
    """Refuses a repeated flag that takes one value. Typer would use the last, and drop the others in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for flag, count in Counter(given).items():
            if count > 1 and not (flag.multiple or getattr(flag, "is_flag", False)):
                ctx.fail(f"{flag.opts[0]} is given {count} times, and {ctx.info_name} takes only one.")
        return super().parse_args(ctx, args)


def names(values: list[str] | None) -> list[str]:
    """Names from a flag that is repeated, or holds several with commas between."""
    return list(dict.fromkeys(name.strip() for value in values or () for name in value.split(",") if name.strip()))
