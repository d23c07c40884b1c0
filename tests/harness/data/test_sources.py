import functools
import gzip
import hashlib
import http.server
import json
import struct
import threading
from pathlib import Path

import numpy as np
import pytest
from torchvision.datasets import MNIST

from cl_bench.data import Sources
from support.runs import run
from support.samples import write_named_datasets

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 28, 28), dtype=np.uint8)
LABELS = np.arange(40, dtype=np.uint8) % 10


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serve small files in MNIST's format from loopback, to torchvision's own downloader."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    for name, _ in MNIST.resources:
        array = PIXELS if "images" in name else LABELS
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (folder / name).write_bytes(gzip.compress(header + array.tobytes()))
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
    monkeypatch.setattr(
        MNIST, "resources", [(f.name, hashlib.md5(f.read_bytes()).hexdigest()) for f in folder.iterdir()]
    )
    yield folder
    server.shutdown()
    server.server_close()


def states(cli):
    return {row["name"]: row["state"] for row in json.loads(cli("data status --json").out)}


def test_fetch_fills_the_data_folder_and_status_shows_it(mirror, cli):
    assert states(cli)["mnist"] == "missing"
    assert cli("data fetch mnist").code == 0
    assert states(cli)["mnist"] == "ready"
    data = Sources().load("mnist")
    assert Path("data/mnist.npz").exists()
    assert np.array_equal(data.train.x[:, 0], PIXELS)
    assert np.array_equal(data.test.y, LABELS)


def test_a_run_downloads_into_the_cache_and_only_reads_the_data_folder(mirror, cli):
    assert len(Sources().load("mnist").train) == 40
    assert not Path("data").exists()
    for file in mirror.iterdir():
        file.unlink()
    assert cli("data fetch mnist").code == 0
    assert Path("data/mnist.npz").exists()


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(b"not the file")])
def test_a_failed_download_says_how_to_supply_the_data(mirror, refused, harm):
    harm(mirror / "t10k-labels-idx1-ubyte.gz")
    message = refused("run --strategy finetune --scenario split-mnist")
    assert "put mnist.npz" in message
    assert "404" in message or "corrupted" in message
    assert not list(Path().rglob("*.npz"))


def test_damaged_data_is_named(refused, cli):
    write_named_datasets(Path("data"))
    Path("data/svhn.npz").write_bytes(Path("data/svhn.npz").read_bytes()[:9000])
    assert "svhn.npz is damaged" in refused("run --strategy limix --scenario msfirc")
    assert states(cli)["svhn"] == "damaged"


def test_other_data_under_the_same_name_is_another_run():
    write_named_datasets(Path("data"), train=100)
    first = run("finetune", "split-mnist")
    write_named_datasets(Path("data"), train=110)
    second = run("finetune", "split-mnist")
    assert first.folder != second.folder
    assert first.scenario.fingerprint != second.scenario.fingerprint
    assert [(info.name, info.train) for info in second.scenario.datasets] == [("mnist", 110)]


def test_a_part_is_the_first_samples_and_is_hashed_alone():
    write_named_datasets(Path("data"))
    sources = Sources()
    whole, part = sources.load("mnist"), sources.load("mnist", train=30, test=10)
    assert np.array_equal(part.train.x, whole.train.x[:30])
    assert sources.used[1].hash == part.content_hash() != sources.used[0].hash


def test_clinc150_is_fetched_from_its_authors_json_as_tables(cli, monkeypatch):
    splits = {"train": [["is it cold, today", "weather"]], "test": [["hi", "greeting"]], "oos_test": [["why", "oos"]]}
    Path("data_full.json").write_text(json.dumps(splits))
    monkeypatch.setattr("cl_bench_scenarios.intents.URL", Path("data_full.json").absolute().as_uri())
    assert cli("data fetch clinc150 clinc150-out-of-scope --data-dir here").code == 0
    assert Path("here/clinc150/train.csv").read_text() == 'text,label\n"is it cold, today",weather\n'
    assert Path("here/clinc150-out-of-scope.csv").read_text() == "text,label\nwhy,oos\n"
