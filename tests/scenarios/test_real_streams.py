"""Drift in time, PACS and ESC-10."""

import functools
import http.server
import itertools
import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import make_blobs

import cl_bench
from cl_bench import data, networks
from cl_bench.common.files import hash_files
from cl_bench.storage import answer_sheets
from cl_bench_baselines.models.prototypes import NearestMean
from cl_bench_scenarios import drift, pacs, sounds
from support.runs import context
from support.samples import write_esc10, write_image_folder, write_pacs


def table(rows=1600, swap_at=None, seed=0):
    x, y = make_blobs(rows, 4, centers=3, random_state=seed)
    if swap_at is not None:
        y[swap_at:] = np.array([1, 0, 2])[y[swap_at:]]
    return pd.DataFrame(x).add_prefix("x").assign(label=np.array(["a", "b", "c"])[y])


def on_drift(frame, strategy="analytic", **options):
    frame.to_csv("rows.csv", index=False)
    options = {key.replace("__", "."): value for key, value in options.items()}
    return cl_bench.run(strategy, "drift", data="rows.csv", options=options, quiet=True)


@pytest.fixture
def served(tmp_path):
    """A folder, and its address on loopback."""
    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def named(served, monkeypatch):
    """Made-up rows in the place of a named stream, which is downloaded."""
    folder, address = served
    table(700).to_csv(folder / "made-up.csv", index=False)
    monkeypatch.setattr(drift, "URL", address)
    monkeypatch.setattr(drift, "SETS", {"made-up": ("made-up.csv", "Blobs", hash_files([folder / "made-up.csv"]))})
    return folder / "made-up.csv"


@pytest.mark.parametrize(("delay", "right"), [(0, 6), (2, 5), (4, 5)])
def test_a_label_comes_only_after_its_chunk_is_answered(delay, right):
    # After "ab": at a delay of 2 the answers are bb bb aa aa, and at 4 they are bbbb aaaa.
    labels = list("ab" + "bbba" + "aabb")
    frame = pd.DataFrame({"x": np.random.RandomState(0).rand(10), "label": labels})
    record = on_drift(frame, "last-label", scenario__warm_up=2, scenario__delay=delay)
    assert record.metrics.prequential_accuracy == right / 8
    assert record.prequential.last_label_right == right


@pytest.mark.parametrize("strategy", ["analytic", "ncm"])
def test_fading_follows_two_classes_that_swap(strategy):
    frame = table(swap_at=1000)
    fading, steady = on_drift(frame, strategy), on_drift(frame, strategy, strategy__half_life="none")
    assert (fading.strategy.config["half_life"], steady.strategy.config["half_life"]) == ("auto", None)
    assert fading.prequential.by_part[-3] > 0.9 > 0.6 > steady.prequential.by_part[-3]
    answers = cl_bench.load(fading.folder).predict(frame[-100:].drop(columns="label"))
    assert np.mean([one.label for one in answers] == frame.label[-100:]) > 0.9


def test_a_model_of_a_stream_gets_its_threshold_from_fresh_rows_and_goes_on(cli):
    frame = table(900)
    frame[:500].to_csv("rows.csv", index=False)
    frame[500:].to_csv("fresh.csv", index=False)
    record = cl_bench.run(scenario="drift", data="rows.csv", scorers=["novelty"], quiet=True)
    assert cli(f"evaluate {record.folder} --data fresh.csv --false-reject-rate 0.05 --keep").code == 0
    answers = cl_bench.load(record.folder).predict(frame[500:].drop(columns="label"))
    assert 0.02 < np.mean([one.unknown for one in answers]) <= 0.05
    assert cl_bench.learn(record.folder, "fresh.csv", quiet=True).incoming.accuracy > 0.85


def test_later_rows_change_no_earlier_answer():
    frame = table(800).assign(late=np.r_[np.zeros(420), np.random.RandomState(0).rand(380)])
    other = frame.copy()
    other.loc[600:, ["x0", "late"]] *= 3
    first, second = (on_drift(one).prequential for one in (frame, other))
    assert first.right[:8] == second.right[:8]


def test_fading_sums_are_weighted_sums():
    x, y = torch.randn(30, 3, generator=torch.Generator().manual_seed(0)), torch.arange(30) % 2
    gaussians = networks.GaussianClassifier(3)
    for rows in torch.arange(30).split(10):
        gaussians.fade(0.5)
        gaussians.update(x[rows], y[rows])
    weights = torch.tensor([0.25, 0.5, 1.0]).repeat_interleave(10)
    assert torch.allclose(gaussians.products.float(), x.T @ (weights[:, None] * x), atol=1e-5)
    assert gaussians.counts.tolist() == [8.75, 8.75]


def test_learn_names_the_option_which_then_follows_the_change_and_forbids_forget():
    frame, options = table(1200, swap_at=700), {"strategy.features": 128}
    frame[:700].to_csv("old.csv", index=False)
    frame[700:].to_csv("new.csv", index=False)
    accuracies = []
    for half_life, hint in ((None, "half_life=auto"), ("auto", "old run.$")):
        first = cl_bench.run(data="old.csv", options=options | {"strategy.half_life": half_life}, quiet=True)
        with pytest.warns(UserWarning, match=f"drifted.*{hint}"):
            later = cl_bench.learn(first.folder, "new.csv", quiet=True)
        answers = cl_bench.load(later.folder).predict(frame[700:].drop(columns="label"), false_reject_rate=0.01)
        accuracies.append(np.mean([one.label for one in answers] == frame.label[700:]))
    assert accuracies[0] < 0.7 < 0.9 < accuracies[1]
    with pytest.raises(cl_bench.UsageError, match="sums have faded"):
        cl_bench.forget(later.folder, "new.csv")


def test_a_named_stream_downloads_and_is_ranked_reported_and_checked(named, cli):
    for strategy, seed in [("last-label", 0), ("replay", 0), *(("ncm", seed) for seed in range(3))]:
        assert cli(f"run --scenario drift-made-up --strategy {strategy} --seed {seed}").code == 0
    shown = cli("leaderboard runs --format markdown").out
    assert "| prequential % | 95% interval | last-label % |" in shown
    assert shown.index("| ncm") < shown.rindex("| last-label")
    assert cli("leaderboard runs --output board.html").code == cli("leaderboard runs --output board.pdf").code == 0
    assert cli("submit runs --strategy ncm --output entry").code == 0
    assert "Checked" in cli("verify entry").out
    record = cl_bench.run("ncm", "drift-made-up", quiet=True)
    assert cli(f"report {record.folder}").code == 0
    assert "Prequential accuracy along" in (record.folder / "report.html").read_text()


def test_tuning_scores_only_the_warm_up(cli):
    table(700).to_csv("rows.csv", index=False)
    tune = "tune --scenario drift --data rows.csv --strategy ncm --grid strategy.half_life=100,400"
    assert "Raise scenario.warm_up" in cli(tune).err
    assert cli(f"{tune} --set scenario.warm_up=400").code == 0
    trials = [json.loads(file.read_text()) for file in Path("runs/tuning").rglob("result.json")]
    assert [one["prequential"]["edges"][-1] for one in trials] == [400, 400]


@pytest.mark.parametrize("strategy", ["open-limix", "limix-plus"])
def test_a_domain_that_returns_goes_to_its_component(strategy):
    options = {"scenario.order": "digits,inverted,digits,inverted", "train.epochs": 3}
    record = cl_bench.run(strategy, "digits-domains", options=options, quiet=True)
    (info,) = (one for one in record.artifacts if "imeline" in one.title)
    with np.load(record.folder / info.file) as stored:
        chosen = stored["values"].argmax(0) if strategy == "open-limix" else stored["values"][1]
    assert [component for component, _ in itertools.groupby(chosen)] == [0, 1, 0, 1]


def test_answers_that_do_not_give_the_record_are_found(named):
    from cl_bench.checks.entries.regrading import regrade
    from cl_bench.plugin.registry import Registry

    record = cl_bench.run("last-label", "drift-made-up", quiet=True)
    assert regrade(record, Registry(), None) is None
    sheet = answer_sheets.read(record.folder, 1)
    sheet.ahead[:] = (sheet.ahead + 1) % 3
    answer_sheets.save(record.folder, 1, sheet)
    assert "prequential.right[0]" in regrade(record, Registry(), None)


def test_other_data_cannot_take_a_name(named):
    table(700, seed=1).to_csv(named, index=False)
    with pytest.raises(cl_bench.UsageError, match="is not made-up as it was published"):
        cl_bench.run("last-label", "drift-made-up", quiet=True)


def test_what_cannot_drift_is_refused():
    with pytest.raises(cl_bench.UsageError, match="no order in time"):
        cl_bench.run("ncm", "drift", data=write_image_folder(Path("images"), {0: "zero", 1: "one"}), quiet=True)
    with pytest.raises(cl_bench.UsageError, match="needs task boundaries"):
        on_drift(table(300), "ewc")
    with pytest.raises(cl_bench.UsageError, match=r"Lower scenario\.warm_up"):
        on_drift(table(100))


def test_esc10_downloads_and_is_divided_by_its_folds(served, monkeypatch, tmp_path, cli):
    folder, address = served
    write_esc10(Path("archive/ESC-10-553c8f1"))
    shutil.make_archive(folder / "esc", "zip", "archive")
    monkeypatch.setattr(sounds, "URL", f"{address}/esc.zip")
    monkeypatch.setattr(sounds, "CHECKSUM", None)
    assert cli(f"data fetch esc10 --data-dir {tmp_path / 'data'}").code == 0
    found = data.Sources(tmp_path / "data").load("esc10")
    assert (found.classes, len(found.train), len(found.test)) == (["dog bark", "rain"], 12, 8)


def test_a_domain_that_returns_has_fresh_images(monkeypatch, tmp_path):
    write_pacs(tmp_path / "data/pacs")
    config = pacs.PacsConfig(order=("photo", "sketch", "photo"), image_size=8)
    with pytest.raises(cl_bench.UsageError, match="is not pacs-photo as it was published"):
        pacs.build(config, data.Sources(tmp_path / "data"))
    monkeypatch.setattr(pacs, "DOMAINS", {name: (name, None) for name in ("photo", "sketch")})
    first, sketches, again = pacs.build(config, data.Sources(tmp_path / "data")).experiences
    assert [(one.name, len(one.train), len(one.test)) for one in (first, sketches, again)] == [
        ("photo 1", 14, 4),
        ("sketch", 30, 8),
        ("photo 2", 14, 4),
    ]
    assert not {row.tobytes() for row in first.train.x} & {row.tobytes() for row in again.train.x}


def test_auto_judges_by_a_file_whose_classes_come_in_a_fixed_cycle():
    x, y = torch.eye(4).repeat(100, 1), torch.arange(4).repeat(100)

    model = networks.Fading(torch.nn.Identity(), lambda: NearestMean(context((4,), 4), "euclidean", None), "auto")
    for labels in (y, (y + 1) % 4):
        model.learn(data.tensor_dataset(x, labels, torch.zeros_like(y)), in_order=False)
    assert model.errors[0] > model.errors[-1]
    assert model(x).argmax(1).tolist() == labels.tolist()
