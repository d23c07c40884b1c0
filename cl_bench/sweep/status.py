"""`status`: how the runs below a folder stand, those that a sweep has yet to start too."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..common.console import say, show_json, show_table
from ..common.errors import UsageError
from ..common.files import write_text
from ..common.hashing import digest
from ..common.locks import is_held
from ..storage.curves import read_curves
from ..storage.record import DIVERGED_FILE, FILE
from ..storage.record_reader import read_record
from ..storage.run_folder import ABOUT, FAILURE, LOCK, LOG, About
from .grid import Run

PLANS = "sweeps"


def announce(out: Path, runs: Sequence[Run]) -> None:
    """List the runs in `out`, where `status` finds them."""
    plan = {
        run.folder.as_posix(): About.of(run.request).model_dump() | {"left_out": run.status == "left out"}
        for run in runs
        if run.folder is not None
    }
    content = json.dumps(plan, indent=1)
    write_text(out / PLANS / f"{digest([content.encode()])}.json", content + "\n")


def _found(top: Path) -> Iterator[tuple[Path, About | None]]:
    for name, inner, files in os.walk(top):
        folder = Path(name)
        inner.sort()
        for plan in sorted(folder.glob("*.json"), key=os.path.getmtime) if folder.name == PLANS else ():
            with suppress(OSError, ValueError, AttributeError):
                runs = json.loads(plan.read_bytes()).items()
                yield from [(folder.parent / place, About.model_validate(about)) for place, about in runs]
        if {ABOUT, FILE, DIVERGED_FILE, LOG} & set(files):
            yield folder, None


def _about(folder: Path) -> About:
    with suppress(OSError, ValueError):
        return About.model_validate_json((folder / ABOUT).read_bytes())
    with suppress(UsageError):
        record = read_record(folder, brief=True)
        return About(label=record.name, scenario=record.scenario.name, seed=record.seed, options={})
    seed = folder.name.partition("-")[0].removeprefix("seed")
    return About(
        label=folder.parent.name,
        scenario=folder.parent.parent.name,
        seed=int(seed) if seed.isdigit() else 0,
        options={},
    )


def _state(folder: Path, about: About) -> tuple[str, str]:
    """And a remark."""
    if (folder / FILE).exists():
        return "finished", ""
    if not folder.is_dir():
        return "left out" if getattr(about, "left_out", False) else "waiting", ""
    last = read_curves(folder)[-1:]
    where = "".join(f"experience {point.experience}, step {point.step:,}" for point in last)
    where += "".join(f", loss {loss:.4g}" for point in last if (loss := point.values.get("loss")) is not None)
    if is_held(folder / LOCK):
        return "running", where
    if (folder / DIVERGED_FILE).exists() or (folder / FAILURE).exists():
        return "diverged" if (folder / DIVERGED_FILE).exists() else "failed", f"see {folder / LOG}"
    return "interrupted", where


def runs_in(top: Path) -> list[dict[str, Any]]:
    if not top.is_dir():
        raise UsageError(f"{top} is no folder. Give the one that run or sweep wrote to.")
    abouts: dict[Path, About | None] = {}
    for folder, about in _found(top):
        abouts[folder] = about or abouts.get(folder)
    rows = []
    for folder, about in ((folder, about or _about(folder)) for folder, about in abouts.items()):
        state, remark = _state(folder, about)
        rows.append(about.model_dump(exclude={"left_out"}) | {"state": state, "remark": remark, "folder": str(folder)})
    if not rows:
        raise UsageError(f"There is no run in {top}.")
    return sorted(rows, key=lambda row: (row["scenario"], row["label"], str(row["options"]), row["seed"]))


def show(rows: Sequence[dict[str, Any]], *, as_json: bool = False) -> None:
    if as_json:
        show_json(list(rows))
        return
    cells = [
        [
            row["label"],
            row["scenario"],
            row["seed"],
            " ".join(map("=".join, row["options"].items())),
            row["state"],
            row["folder"],
            row["remark"],
        ]
        for row in rows
    ]
    show_table(("label", "scenario", "seed", "options", "state", "folder", ""), cells, left=7)
    say(", ".join(f"{count} {state}" for state, count in sorted(Counter(row["state"] for row in rows).items())) + ".")
