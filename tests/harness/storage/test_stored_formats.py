"""What a released version stored opens in every later one. The fixtures are never made again."""

import json
import shutil
from pathlib import Path

import pytest

import cl_bench
from cl_bench.storage.record_reader import read_record
from support.samples import digits, machines, saved, write_image_folder

RUNS = sorted((Path(__file__).parents[2] / "fixtures").glob("format-*/*"))
each_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")


def test_every_format_has_fixtures():
    from cl_bench.storage import checkpoint, record

    assert {run.parent.name for run in RUNS} == {
        f"format-{n + 1}" for n in range(max(record.FORMAT, checkpoint.FORMAT))
    }


@each_run
def test_a_record_opens_whole(run, cli):
    stored, now = (
        json.loads((run / "result.json").read_text()),
        read_record(run).model_dump(mode="json", exclude_unset=True),
    )
    config = stored["strategy"]["config"]
    if "one_cycle" in config:
        config["schedule"] = {True: "one-cycle", False: "constant"}[config.pop("one_cycle")]
    if "beta1" in config:
        config["momentum"] = config.pop("beta1")
    if stored["format"] == 1:
        stored["train"] |= {"lr": 0.001, "schedule": "constant"}
    stored["scenario"].setdefault("encoder", None)
    assert now == stored
    assert read_record(run).strategy.name in cli("leaderboard --format csv", run).out


@each_run
def test_a_checkpoint_answers_as_it_did_and_learns_on(run):
    then, is_table = json.loads((run / "answers.json").read_text()), run.name == "table"
    now = cl_bench.load(run).predict(machines(each=4, seed=1) if is_table else digits().test.x[: len(then)])
    assert [[p.label, pytest.approx(p.confidence, abs=1e-3), p.unknown] for p in now] == then
    more = saved(machines(("seven",)), "more.csv") if is_table else write_image_folder(Path("more"), {7: "seven"})
    assert cl_bench.learn(shutil.copytree(run, "old"), more, quiet=True).scenario.classes[-1] == "seven"
