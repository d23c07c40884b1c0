"""Images that stay on disk give the same run as those in memory."""

import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cl_bench
from cl_bench.data import Sources, batches, tensor_dataset
from cl_bench.io import lazy_images
from cl_bench.io.lazy_images import transformed
from support.records import numbers
from support.runs import run
from support.samples import write_flowers

pytestmark = pytest.mark.usefixtures("small_networks")


@given(st.lists(st.integers(0, 11), max_size=20), st.slices(20))
def test_picking_and_joining_rows_agrees_with_numpy(index, part):
    x = np.arange(12 * 4, dtype=np.uint8).reshape(12, 1, 2, 2)
    lazy = lazy_images.join([lazy_images.transformed(x[:5], np.invert), x[5:5], x[5:]])
    eager, index = np.concatenate([255 - x[:5], x[5:]]), np.array(index, dtype=int)
    np.testing.assert_array_equal(np.asarray(lazy[index][part]), eager[index][part])


@pytest.mark.parametrize("strategy", ["replay", "joint", "icarl", "openvae"])
def test_a_run_from_the_cache_on_disk_equals_one_from_memory(strategy, monkeypatch):
    write_flowers(Path("photos"))
    options = {"scenario.image_size": 8, "train.backbone": "mlp-2x100", "train.normalize": True}
    in_memory = run(strategy, "open-world", data=["photos", "photo-patches"], options=options, out="memory")
    monkeypatch.setattr(lazy_images, "LARGE", 1000)
    assert isinstance(Sources().own(["photos"], image_size=8)[0][0][1].train.x, lazy_images.LazyImageArray)
    on_disk = run(strategy, "open-world", data=["photos", "photo-patches"], options=options)
    assert numbers(on_disk) == numbers(in_memory)
    assert len(list(Path("cache").rglob("*.pixels"))) == 1
    assert len(cl_bench.load(on_disk.folder).predict("photos/roses")) == 20


def test_arrays_that_would_be_large_at_image_size_are_scaled_as_they_are_read(monkeypatch):
    options = {"scenario.image_size": 12}
    in_memory = run("finetune", "split-digits", options=options, out="memory")
    monkeypatch.setattr(lazy_images, "LARGE", 1000)
    assert numbers(run("finetune", "split-digits", options=options)) == numbers(in_memory)


def test_a_loader_reads_them_ahead_in_another_thread_and_in_their_order():
    x, y, threads = np.arange(10, dtype=np.uint8).reshape(10, 1, 1, 1), torch.arange(10), []
    lazy = transformed(x, lambda part: threads.append(threading.get_ident()) or part)
    threads.clear()
    parts = list(batches(tensor_dataset(lazy, y, 0 * y), 3, "cpu", shuffle=True))
    assert all(torch.equal((255 * images.flatten()).round().long(), labels) for images, labels, _ in parts)
    assert (len(threads), threading.get_ident() in threads) == (3, False)
