"""The only module that imports wandb. `publish` runs it, with the work as JSON on stdin."""

import io
import json
import os
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import wandb
from PIL import Image

from ...common.errors import one_line
from ...common.hashing import digest
from ...storage.curves import read_curves
from ...storage.record import FILE, Record
from ...storage.record_reader import read_record
from ..html.report import gallery
from ..plots.drawing import Picture
from .publish import DELETED, START_SECONDS

MAX_DELETED = 20  # times that one run can be deleted and published again
MAX_SAMPLES = 100  # wandb shows no more under one key
_RATES = ("auroc", "fpr95", "fpr95_unknown", "oscr", "detected", "false_rejects")


def _start(target: str, **settings: Any) -> Any:
    entity, _, project = target.rpartition("/")
    quiet = wandb.Settings(
        silent=True, console="off", init_timeout=START_SECONDS, x_disable_stats=True, x_disable_meta=True
    )
    return wandb.init(entity=entity or None, project=project, settings=quiet, **settings)


def _start_as_one_of(ids: list[str], target: str, **settings: Any) -> Any:
    """The server never takes the id of a deleted run again."""
    try:
        return _start(target, id=ids[0], **settings)
    except wandb.Error as error:
        if "deleted" not in str(error) or not ids[1:]:
            raise
    print(DELETED, flush=True)
    return _start_as_one_of(ids[1:], target, **settings)


def _log_curves(run: Any, record: Record) -> None:
    points = read_curves(record.folder)
    for name in ("step", *dict.fromkeys(name for point in points for name in point.values)):
        run.define_metric(f"train/{name.replace('*', '_')}", step_metric="train/step")
    for point in points:
        run.log(
            _defined({f"train/{name.replace('*', '_')}": v for name, v in point.values.items()})
            | {"train/step": point.step}
        )


def _defined(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _open_set(name: str, exam: Any) -> dict[str, Any]:
    return {f"open_set/{name}/{rate}": getattr(exam, rate) for rate in _RATES} | {
        f"open_set/{name}/near_auroc": exam.near.auroc
    }


def _history(record: Record) -> list[dict[str, Any]]:
    if (found := record.prequential) is not None:
        parts = enumerate(zip(found.edges[1:], found.by_part, strict=True), 1)
        return [{"experience": t, "samples": end, "accuracy/prequential": share} for t, (end, share) in parts]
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
    plots = pictures.all_plots
    samples = {key(title): [image(one) for one in group[:MAX_SAMPLES]] for title, group in pictures.samples.items()}
    return {key(plot.title): image(plot) for plot in plots} | samples


def log_run(target: str, record: Record, label: str | None, metrics: dict[str, float | None]) -> str:
    name, tuning = label or record.name, record.examined_on != "test"
    config = record.model_dump(
        mode="json", include={"strategy", "seed", "preset", "train", "overrides", "protocol", "config_hash"}
    )
    config["scenario"] = record.scenario.model_dump(mode="json", include={"name", "version", "config", "fingerprint"})
    config |= {"policy": record.policy.model_dump(mode="json")} if record.policy else {}
    # The id comes from the run, so that one that is published twice is there once.
    ids = [digest([f"{record.config_hash} {record.seed}{f' {n}' if n else ''}".encode()]) for n in range(MAX_DELETED)]
    folder, marker = Path(os.environ.get("WANDB_DIR") or ".") / "wandb", f".published-{digest([target.encode()])}"
    if wandb.setup().settings.mode in ("offline", "dryrun") and any(folder.glob(f"offline-run-*-{ids[0]}/{marker}")):
        return f"wandb is offline, and has this run already. `wandb sync` uploads what it wrote to {folder}"
    group = f"{record.scenario.name}/{name[:48]}/{record.config_hash}"
    settings = {"name": f"{name} seed {record.seed}", "group": group, "job_type": "tuning" if tuning else "run"}
    with _start_as_one_of(ids, target, resume="allow", config=config, **settings) as run:
        if not (run.resumed and run.summary.get("published")):
            run.define_metric("experience")
            run.define_metric("*", step_metric="experience")
            _log_curves(run, record)
            *steps, last = _history(record)
            for step in [*steps, last | _figures(record)]:
                run.log(step)
            summary = metrics | {f"cost/{key}": value for key, value in record.cost}
            for scorer, result in record.open_set.items():
                summary |= _open_set(scorer, result)
            artifact = wandb.Artifact(f"record-{record.config_hash}-seed{record.seed}", type="record")
            artifact.add_file(str(record.path), FILE)
            run.log_artifact(artifact)
            prefix = "validation/" if tuning else ""  # kept out of every panel that ranks by the test figures
            run.summary.update({prefix + key: value for key, value in _defined(summary).items()} | {"published": True})
        if run.offline:  # where `resume` is ignored
            (Path(run.dir).parent / marker).touch()
        return _place(run)


def log_boards(target: str, boards: list[dict[str, Any]]) -> str:
    with _start(target, name="leaderboard", job_type="leaderboard") as run:
        logged = {}
        for i, board in enumerate(boards, 1):
            header, rows = board["table"]
            title, value = board["title"], f"{board['measure']}_mean"

            def table(header: list[str] = header, rows: list[list[Any]] = rows) -> Any:
                return wandb.Table(columns=list(header), data=list(rows))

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


def _log_file(target: str, path: str, label: str | None, metrics: dict[str, float | None]) -> str:
    return log_run(target, read_record(Path(path)), label, metrics)


def main() -> None:
    work = json.load(sys.stdin)
    jobs = [partial(_log_file, work["project"], **run) for run in work["runs"]]
    jobs += [partial(log_boards, work["project"], work["boards"])] if work["boards"] else []
    places, causes = [], []
    for job in jobs:
        try:
            places.append(job())
        except Exception as error:  # one run's fault does not stop the rest, unless nothing works at all
            causes.append(one_line(error))
            if len(causes) == 3 and not places:
                break
    if causes:
        sys.exit(causes[0] + (f"; {len(places)} of {len(jobs)} were published" if places else ""))
    print(places[-1])


if __name__ == "__main__":
    main()
