"""Publishing to Weights & Biases from a process of its own, so that wandb can neither prompt, hang nor crash a run."""

import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...common.console import say
from ...common.errors import UsageError
from ...plugin.registry import Registry
from ...storage.record import Record

if TYPE_CHECKING:
    from ..leaderboard.ranking import Board

SECONDS = 120
SECONDS_PER_RUN = 60
START_SECONDS = 60
"""For so long wandb tries to start a run, even one whose id was deleted."""
DELETED = "An id was deleted."


def check_project(target: str | None) -> None:
    """By wandb's own rule, and before any training."""
    if target is not None and not re.fullmatch(r"([^/\\#?%:\s]+/)?(?!\s)[^/\\#?%:]{1,128}", target):
        raise UsageError(
            f"--wandb takes PROJECT or ENTITY/PROJECT, not {target!r}. A name has up to 128 characters, "
            "and none of / \\ # ? % :"
        )


def _environment() -> dict[str, str]:
    """wandb stages and caches a run's files in the home folder, where an offline run could not take them along."""
    folder = Path(os.environ.get("WANDB_DIR") or ".").absolute() / "wandb"
    defaults = {"WANDB_DATA_DIR": str(folder), "WANDB_CACHE_DIR": str(folder / "cache")}
    return {**defaults, "WANDB_ERROR_REPORTING": "false", **os.environ}  # its crash reports go to a third party


def _run_client(work: str, seconds: float) -> subprocess.CompletedProcess[str]:
    """The client gets `seconds`, and more for each deleted id that it reports."""
    with tempfile.TemporaryDirectory() as scratch:
        given, printed, said = (Path(scratch, name) for name in ("work", "printed", "said"))
        given.write_text(work, encoding="utf-8")
        with given.open("rb") as stdin, printed.open("wb") as stdout, said.open("wb") as stderr:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.client"],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,  # without a terminal, wandb cannot ask for a key
                env=_environment(),
            )
        try:
            deleted = 0
            while process.poll() is None:
                try:
                    process.wait(seconds)
                except subprocess.TimeoutExpired:
                    before, deleted = deleted, printed.read_bytes().count(DELETED.encode())
                    seconds = (START_SECONDS + 5) * (deleted - before)
                    if not seconds:
                        raise
        finally:
            process.kill()
            process.wait()
        output = (file.read_text(encoding="utf-8", errors="replace") for file in (printed, said))
        return subprocess.CompletedProcess(process.args, process.returncode, *output)


def publish(
    project: str, *, runs: Sequence[Record] = (), boards: Sequence["Board"] = (), registry: Registry | None = None
) -> bool:
    """Publish records that are already on disk, and leaderboards. A failure is a warning, and returns False."""
    from ..leaderboard import measures
    from ..leaderboard.formats import flat
    from ..leaderboard.ranking import with_default_scorer

    known = boards[0].measures if boards else measures.load(registry)
    known = {name: metric for name, metric in known.items() if name not in measures.COSTS}
    work = {
        "project": project,
        "runs": [
            {
                "path": str(record.path),
                "label": record.label,
                "metrics": measures.values_of(with_default_scorer(record), known),
            }
            for record in runs
        ],
        "boards": [{"title": board.title, "measure": board.measure, "table": flat([board])} for board in boards],
    }
    say(f"Publishing to the wandb project {project}")
    try:
        result = _run_client(json.dumps(work), SECONDS + SECONDS_PER_RUN * len(runs))
    except subprocess.TimeoutExpired:
        cause = "it did not answer in time"
    else:
        if result.returncode == 0:
            say(result.stdout.strip().rpartition("\n")[2])
            return True
        cause = result.stderr.strip().rpartition("\n")[2] or f"exit code {result.returncode}"
    remedy = "Run `wandb login`" if re.search("(?i)log ?in|api.key|auth|permission", cause) else "Mend that"
    warnings.warn(
        f"wandb failed ({cause}). The results are safe on disk. {remedy} or set WANDB_MODE=offline, "
        "and repeat the command: finished runs are only published.",
        stacklevel=1,
    )
    return False
