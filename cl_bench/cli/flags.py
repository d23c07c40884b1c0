"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Preset = Annotated[str, Option("--preset", metavar="NAME", help="smoke, standard or paper.")]
Scorers = Annotated[
    list[str] | None, Option("--scorer", metavar="NAME", help="A way to tell known from unknown. May be repeated.")
]
Data = Annotated[
    list[str] | None, Option("--data", metavar="PATH", help="Your own data: a data set's name, an .npz or a folder.")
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
Device = Annotated[str, Option("--device", metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
Threads = Annotated[int | None, Option("--threads", metavar="N", help="CPU threads. Default: torch's choice.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else on stdout.")]


def names(values: list[str] | None) -> list[str]:
    """Names from a flag that is repeated, or holds several with commas between."""
    return list(dict.fromkeys(name.strip() for value in values or () for name in value.split(",") if name.strip()))
