"""Time what is promised to be quick: `python benchmarks/speed.py`."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import timings
from PIL import Image
from reference import RECORDS


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return round(median(times), 2)


def command(*arguments: object) -> Callable[[], subprocess.CompletedProcess[bytes]]:
    line = [sys.executable, "-m", "cl_bench", *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, capture_output=True)


def many_records(folder: Path) -> Path:
    """Copies of a stored record with three scorers, as 100 strategies with 100 seeds each."""
    record = json.loads((RECORDS / "open-world-fashion/openvae/seed0/result.json").read_text())
    for i in range(10_000):
        record["strategy"]["name"], record["seed"] = f"copy-{i // 100}", i % 100
        (folder / str(i)).mkdir(parents=True)
        (folder / str(i) / "result.json").write_text(json.dumps(record, indent=1))
    return folder


def reading(folder: Path, count: int) -> Callable[[], object]:
    from cl_bench.data import Sources

    noise = np.random.default_rng(0)
    for i in range(count):
        (folder / str(i % 10)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise.integers(0, 256, (32, 32, 3), dtype=np.uint8)).save(folder / str(i % 10) / f"{i}.png")
    return lambda: Sources().own([str(folder)])


def drawing() -> Callable[[], object]:
    import torch

    from cl_bench_plugins.openvae.sampling import draw_in_cone

    return lambda: draw_in_cone(torch.ones(60), 0.3, 48_000)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        quick = {
            "`cl-bench list`": seconds(command("list"), 5),
            "`cl-bench --help`": seconds(command("--help"), 5),
            "`cl-bench leaderboard` of 10,000 open-world records": seconds(
                command("leaderboard", many_records(scratch / "many")), 3
            ),
            "Drawing 48,000 bounded latents of 60 dimensions": seconds(drawing(), 3),
            "Reading a folder of 2,000 images": seconds(reading(scratch / "few", 2_000), 3),
            "Reading a folder of 20,000 images": seconds(reading(scratch / "more", 20_000), 3),
        }
    timings.store("speed", {"quick": quick})


if __name__ == "__main__":
    main()
