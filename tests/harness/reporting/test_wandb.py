"""What the real client writes when it is offline, read back from its log."""

import contextlib
import json
import struct
import subprocess
from pathlib import Path

import pytest

from cl_bench.reporting.wandb import publish as publishing
from support.records import variant, write_records
from support.runs import run

BLOCK = 32_768


def read_log(path):
    """A .wandb file is a LevelDB log of protocol buffers, after a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, pending, records = path.read_bytes(), 7, b"", []
    while at + 7 <= len(content):
        if BLOCK - at % BLOCK < 7:
            at += BLOCK - at % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pending, at = pending + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # whole, or the last piece
            records.append(Record.FromString(pending))
            pending = b""
    return records


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def offline_runs(folder):
    for path in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        records = read_log(path)
        yield {
            "run": next(record.run for record in records if record.HasField("run")),
            "history": [values(record.history.item) for record in records if record.HasField("history")],
            "summary": {key: value for record in records for key, value in values(record.summary.update).items()},
            "artifacts": [record.artifact for record in records if record.HasField("artifact")],
            "metrics": [record.metric for record in records if record.HasField("metric")],
            "files": path.parent / "files",
        }


@pytest.fixture(autouse=True)
def _own_wandb_folders(tmp_path, monkeypatch):
    (tmp_path / "logs").mkdir()
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path / "logs"))


@pytest.mark.slow
def test_nothing_touches_wandb_unless_asked_and_a_finished_run_can_be_published_later(cli):
    record = run("limix", "open-world-digits", options={"scenario.experiences": 2})
    assert not list(Path("logs").iterdir())
    command = "run --strategy limix --scenario open-world-digits --preset smoke --set scenario.experiences=2"
    assert "already finished" in cli(command, "--wandb my-team/my-project").err
    (logged,) = offline_runs(Path("logs"))
    assert (logged["run"].entity, logged["run"].project) == ("my-team", "my-project")
    assert values(logged["run"].config.update)["strategy"]["config"] == record.strategy.config
    exams = [step for step in logged["history"] if "experience" in step]
    assert max(step["train/step"] for step in logged["history"] if "train/loss" in step) == record.cost.steps
    assert [(step["experience"], step["accuracy/experience_1"]) for step in exams] == [
        (t + 1, row[0]) for t, row in enumerate(record.accuracy_matrix)
    ]
    assert "experience" in {metric.step_metric for metric in logged["metrics"]}
    assert logged["summary"]["final_accuracy"] == record.metrics.final_accuracy
    assert logged["summary"]["open_set/novelty/auroc"] == record.open_set["novelty"].auroc
    assert list(logged["files"].rglob("component_growth*.png"))
    assert [entry.path for artifact in logged["artifacts"] for entry in artifact.manifest.contents] == ["result.json"]


@pytest.mark.slow
def test_a_leaderboard_is_a_table_with_charts_beside_runs_grouped_by_config(record, cli):
    bare = {"artifacts": [], "open_set": {}}
    contents = [variant(record, seed=seed, accuracy=0.5 + seed / 10, **bare) for seed in (0, 1)]
    assert cli("leaderboard --wandb my-project --with-runs", write_records(Path("runs"), contents)).code == 0
    logged = sorted(offline_runs(Path("logs")), key=lambda found: found["run"].job_type)
    board, first, second = logged
    assert first["run"].run_group == second["run"].run_group != ""
    assert first["run"].run_id != second["run"].run_id
    (file,) = board["files"].rglob("table_*.table.json")
    table = json.loads(file.read_text())
    row = dict(zip(table["columns"], table["data"][0], strict=True))
    assert (row["strategy"], row["n"], row["final_accuracy_mean"]) == ("openvae", 2, pytest.approx(0.55))
    assert len(list(board["files"].rglob("*.table.json"))) == 4


def test_without_a_login_there_is_a_warning_no_prompt_and_the_result_is_kept(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("NETRC", str(tmp_path / "no-netrc"))
    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    result = cli("run --strategy finetune --scenario digits-domains --preset smoke --wandb my-project --json")
    assert result.code == 0
    assert "wandb failed" in result.err
    assert json.loads(result.out) == json.loads(next(Path("runs").rglob("result.json")).read_text())


@pytest.mark.slow
def test_offline_a_run_is_written_once_and_all_of_it_under_wandb_dir(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("WANDB_DATA_DIR")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    command = "run --strategy ncm --scenario split-digits --preset smoke --wandb my-project"
    assert ["has this run already" in cli(command).err for _ in range(2)] == [False, True]
    (logged,) = offline_runs(Path("logs"))
    assert Path(logged["artifacts"][0].manifest.contents[0].local_path).is_relative_to(tmp_path / "logs")


def test_a_malformed_project_is_refused_before_training(refused):
    assert "PROJECT" in refused("run --strategy ncm --scenario split-digits --wandb a/b/c")


def test_the_id_of_a_deleted_run_gives_way_to_the_next(monkeypatch):
    from cl_bench.reporting.wandb import client

    def start(target, id):
        if id == "first":
            raise client.wandb.errors.CommError("run first was previously created and deleted; try a new run id")
        return id

    monkeypatch.setattr(client, "_start", start)
    assert client._start_as_one_of(["first", "second"], "my-project") == "second"


@pytest.mark.parametrize(("printed", "finishes"), [(publishing.DELETED, True), ("Something else.", False)])
def test_each_deleted_id_adds_to_the_time_limit(monkeypatch, printed, finishes):
    Path("slow").mkdir()
    Path("slow/client.py").write_text(f"import time; print({printed!r}, flush=True); time.sleep(3)")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setattr(publishing, "__package__", "slow")
    with contextlib.nullcontext() if finishes else pytest.raises(subprocess.TimeoutExpired):
        assert publishing._run_client("", 2).returncode == 0
