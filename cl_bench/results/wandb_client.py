"""The only module that imports wandb. `publish` runs it, with the work as JSON on stdin."""

import io
import json
import re
import sys
from pathlib import Path
from typing import Any

import wandb
from PIL import Image

from ..common.errors import one_line
from ..common.hashing import digest
from .drawing import Picture
from .record import FILE, Record, read_record
from .report import gallery

MAX_SAMPLES = 100  # wandb shows no more under one key
_RATES = ("auroc", "fpr95", "fpr95_unknown", "oscr", "detected", "false_rejects")


def _start(target: str, **settings: Any) -> Any:
    entity, _, project = target.rpartition("/")
    quiet = wandb.Settings(silent=True, console="off", init_timeout=60, x_disable_stats=True, x_disable_meta=True)
    return wandb.init(entity=entity or None, project=project, settings=quiet, **settings)


def _defined(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _open_set(name: str, exam: Any) -> dict[str, Any]:
    return {f"open_set/{name}/{rate}": getattr(exam, rate) for rate in _RATES} | {
        f"open_set/{name}/near_auroc": exam.near.auroc
    }


def _history(record: Record) -> list[dict[str, Any]]:
    matrices = record.reconstruction or {"accuracy": record.accuracy_matrix or []}
    steps = []
    for t in range(len(record.scenario.experiences)):
        step: dict[str, Any] = {"experience": t + 1}
        for measure, matrix in matrices.items():
            so_far = [value for value in matrix[t][: t + 1] if value is not None]
            plain = sum(so_far) / (t + 1) if len(so_far) == t + 1 else None
            staged = record.by_experience.get(measure)  # which weighs accuracies by their classes
            step[f"{measure}/mean_so_far"] = staged[t].all if staged else plain
            step |= {f"{measure}/experience_{i + 1}": value for i, value in enumerate(matrix[t])}
        for measure, stages in record.by_experience.items():
            step |= {f"{measure}/{part}": value for part, value in stages[t]}
        for name, result in record.open_set.items():
            step |= {f"along_the_stream/{key}": v for key, v in _open_set(name, result.by_experience[t]).items()}
        steps.append(_defined(step))
    return steps


def _figures(record: Record) -> dict[str, Any]:
    def image(picture: Picture) -> Any:
        return wandb.Image(Image.open(io.BytesIO(picture.png)), caption=picture.title)

    def key(title: str) -> str:  # wandb makes a file name of it
        return "figures/" + re.sub(r"[^a-z0-9]+", "_", title.lower()).strip("_")[:60]

    pictures = gallery(record)
    plots = [*pictures.curves, *pictures.plots, *(plot for group in pictures.scorers.values() for plot in group)]
    samples = {key(title): [image(one) for one in group[:MAX_SAMPLES]] for title, group in pictures.samples.items()}
    return {key(plot.title): image(plot) for plot in plots} | samples


def log_run(target: str, record: Record, label: str | None) -> str:
    name, tuning = label or record.strategy.name, record.examined_on != "test"
    config = record.model_dump(
        mode="json", include={"strategy", "seed", "preset", "train", "overrides", "protocol", "config_hash"}
    )
    config["scenario"] = record.scenario.model_dump(mode="json", include={"name", "version", "config", "fingerprint"})
    with (
        _start(
            target,
            id=digest([f"{record.config_hash} {record.seed}".encode()]),  # so that a run published twice is there once
            resume="allow",
            name=f"{name} seed {record.seed}",
            group=f"{record.scenario.name}/{name[:48]}/{record.config_hash}",
            job_type="tuning" if tuning else "run",
            config=config,
        ) as run
    ):
        if not (run.resumed and run.summary.get("published")):
            run.define_metric("experience")
            run.define_metric("*", step_metric="experience")
            *steps, last = _history(record)
            for step in [*steps, last | _figures(record)]:
                run.log(step)
            summary = record.metrics.model_dump() | {f"cost/{key}": value for key, value in record.cost}
            for scorer, result in record.open_set.items():
                summary |= _open_set(scorer, result)
            artifact = wandb.Artifact(f"record-{record.config_hash}-seed{record.seed}", type="record")
            artifact.add_file(str(record.path), FILE)
            run.log_artifact(artifact)
            prefix = "validation/" if tuning else ""  # kept out of every panel that ranks by the test figures
            run.summary.update({prefix + key: value for key, value in _defined(summary).items()} | {"published": True})
        return _place(run)


def log_boards(target: str, boards: list[dict[str, Any]]) -> str:
    with _start(target, name="leaderboard", job_type="leaderboard") as run:
        logged = {}
        for i, board in enumerate(boards, 1):
            header, rows = board["table"]
            title, value = board["title"], f"{board['measure']}_mean"

            def table(header: list[str] = header, rows: list[list[Any]] = rows) -> Any:
                return wandb.Table(columns=list(header), data=rows)

            logged[f"leaderboard_{i}/table"] = table()
            logged[f"leaderboard_{i}/ranking"] = wandb.plot.bar(table(), "strategy", value, title=title)
            for name, cost in (("memory", "state_bytes_mean"), ("time", "train_seconds_mean")):
                logged[f"leaderboard_{i}/{name}"] = wandb.plot.scatter(table(), cost, value, title=f"{title}: {name}")
        run.log(logged)
        return _place(run)


def _place(run: Any) -> str:
    if run.offline or run.disabled:
        return f"wandb is offline. `wandb sync` uploads what it wrote to {Path(run.dir).parent.parent}"
    return f"Published: {run.url}"


def main() -> None:
    work = json.load(sys.stdin)
    try:
        places = [log_run(work["project"], read_record(Path(run["path"])), run["label"]) for run in work["runs"]]
        places += [log_boards(work["project"], work["boards"])] if work["boards"] else []
    except Exception as error:
        sys.exit(one_line(error))
    print(places[-1])


if __name__ == "__main__":
    main()
