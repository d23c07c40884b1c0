"""Where the benchmarks of speed keep their figures, with the machine that gave them."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from cl_bench.common.files import write_text
from cl_bench.engine.devices import processor

FOLDER = Path(__file__).parent / "measured"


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


def usage(*arguments: object, folder: Path | None = None) -> Usage:
    """What it takes to run Python with these arguments, on one thread."""
    environment = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=printed, stderr=errors, cwd=folder, env=environment)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(errors.read()[-2000:])
        return Usage(round(used.ru_utime + used.ru_stime, 2), round(used.ru_maxrss * 1024 / 1e6), printed.read())


def command(line: str, folder: Path) -> Usage:
    return usage("-m", "cl_bench", *shlex.split(line), folder=folder)
