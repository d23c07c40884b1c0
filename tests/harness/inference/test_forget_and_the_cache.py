"""What `forget` and `data clear` leave in the cache, and who may read it."""

from pathlib import Path

import numpy as np
import pytest

import cl_bench
from cl_bench.common.locations import cache_dir
from cl_bench.io import lazy_images
from support.runs import own
from support.samples import machines, queries, saved, word_encoder, write_image_folder, write_tone


def cached_rows():
    return sum(len(np.load(file)["x"]) for file in cache_dir().glob("derived/features-*/*.npz"))


def test_forgotten_texts_leave_the_cache_and_the_others_stay():
    texts = queries(["refund", "login", "parcel"], each=30)
    texts["text"] += [f" {i}" for i in range(len(texts))]
    first = own(saved(texts, "all.csv"), "ncm", **word_encoder())
    (nameless := cache_dir() / "derived/0123456789abcdef.npz").write_bytes(b"samples without their keys")
    assert cached_rows() == 90
    cl_bench.forget(first.folder, saved(texts[texts.label == "parcel"], "gone.csv"), plugins="words.py", quiet=True)
    assert (cached_rows(), nameless.exists()) == (60, False)


@pytest.mark.slow
def test_forgotten_sounds_leave_the_cache():
    for name, hertz in (("low", 300), ("middle", 900), ("high", 2000)):
        for take in range(8):
            for root in ("all", "gone")[: 1 + (name == "high")]:
                Path(root, name).mkdir(parents=True, exist_ok=True)
                write_tone(Path(root, name, f"{take}.wav"), hertz + 10 * take)
    cl_bench.forget(own("all", "ncm").folder, "gone", quiet=True)
    assert cached_rows() == 16


def test_a_decoded_set_goes_if_it_has_a_forgotten_image(monkeypatch):
    monkeypatch.setattr(lazy_images, "LARGE", 8000)
    own(write_image_folder(Path("other"), {4: "four", 5: "five"}), "ncm")
    (others,) = cache_dir().rglob("*.pixels")
    first = own(write_image_folder(Path("all"), {0: "zero", 1: "one", 2: "two"}), "ncm")
    cl_bench.forget(first.folder, write_image_folder(Path("gone"), {2: "two"}), quiet=True)
    assert list(cache_dir().rglob("*.pixels")) == [others]


def test_the_cache_is_its_owners_alone_and_clear_removes_only_what_was_derived(cli):
    (cache_dir() / "derived").mkdir(0o755, parents=True)
    (cache_dir() / "data").mkdir()
    (cache_dir() / "data/mine.csv").write_text("kept")
    own(queries(["refund", "login"]), "ncm", **word_encoder())
    private = [cache_dir(), cache_dir() / "derived", *cache_dir().rglob("*.npz")]
    assert [path.stat().st_mode & 0o077 for path in private] == [0, 0, 0]
    assert [cli("data clear").code for _ in range(2)] == [0, 0]
    assert [path.name for path in cache_dir().rglob("*")] == ["data", "mine.csv"]


def test_forget_says_that_a_class_of_one_row_can_be_read(cli):
    rows = machines()
    folder = own(saved(rows, "all.csv"), "ncm").folder
    said = cli("forget", folder, "--data", saved(rows[rows.isin(["worn"]).any(axis=1)][1:], "most.csv")).err
    assert "gives away the samples of each class that has under 5" in said
