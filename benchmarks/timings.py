"""Where the benchmarks of speed keep their figures, with the machine that gave them."""

import json
import os
from importlib import metadata
from pathlib import Path
from typing import Any

from cl_bench.common.files import write_text
from cl_bench.engine.devices import processor

FOLDER = Path(__file__).parent / "measured"


def store(name: str, figures: dict[str, Any]) -> None:
    machine = {"processor": processor(), "cores": os.cpu_count()}
    machine |= {library: metadata.version(library) for library in ("torch", "avalanche-lib")}
    write_text(FOLDER / f"{name}.json", json.dumps({"machine": machine, **figures}, indent=1) + "\n")


def load(name: str) -> Any:
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
