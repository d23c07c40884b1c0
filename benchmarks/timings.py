"""Where the benchmarks of speed keep their figures, with the machine that gave them."""

import json
import os
import shlex
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from cl_bench.common.files import write_text
from cl_bench.training.devices import processor

FOLDER = Path(__file__).parent / "measured"
# A process inherits its parent's peak memory, so a small one stands in between.
_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print("", used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


def store(name: str, figures: dict[str, Any]) -> None:
    machine = {"processor": processor(), "cores": os.cpu_count()}
    machine |= {library: metadata.version(library) for library in ("torch", "avalanche-lib")}
    write_text(FOLDER / f"{name}.json", json.dumps({"machine": machine, **figures}, indent=1) + "\n")


def load(name: str) -> Any:
    """None if it has not been measured."""
    file = FOLDER / f"{name}.json"
    return json.loads(file.read_text(encoding="utf-8")) if file.exists() else None


class Usage(NamedTuple):
    seconds: float
    """Of the processor, which other work on the machine changes far less than the clock's."""
    megabytes: float
    printed: str
    said: str
    """On stderr."""


def usage(*arguments: object, folder: Path | None = None) -> Usage:
    """What it takes to run Python with these arguments, on one thread."""
    environment = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command = [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=environment, check=False)
    if result.returncode:
        sys.exit(result.stderr[-2000:])
    seconds, kibibytes = map(float, result.stderr.split()[-2:])
    return Usage(round(seconds, 2), round(kibibytes * 1024 / 1e6), result.stdout, result.stderr)


def command(line: str, folder: Path) -> Usage:
    return usage("-m", "cl_bench", *shlex.split(line), folder=folder)
