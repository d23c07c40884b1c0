"""What the cache gives is what would have been computed."""

from pathlib import Path

import numpy as np
import pytest

from cl_bench.common.locations import cache_dir
from cl_bench.encoders import cache
from support.runs import own
from support.samples import queries, saved, sentence_model


@pytest.mark.slow
def test_an_encoder_with_another_config_gets_neither_the_features_nor_the_run_of_the_first():
    frame = queries(["refund", "login"], each=20)
    saved(frame.assign(text="please " * 6 + frame.label), "asks.csv")
    runs, features = [], []
    for length in (4, 32):
        sentence_model("model", length)
        runs.append(own("asks.csv", "ncm", options={"scenario.encoder": "model"}))
        features.append(len(list((cache_dir() / "derived").rglob("*.npz"))))
    assert runs[0].folder != runs[1].folder
    assert features[1] == 2 * features[0] > 0


def damaged_everywhere(pattern):
    """Yields after each of many ways to damage the cache's one file."""
    content = next(cache_dir().rglob(pattern)).read_bytes()
    for place in range(0, len(content), 5):
        for file in cache_dir().rglob(pattern):
            file.write_bytes(content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :])
        yield


def test_a_damaged_entry_is_made_again():
    x = np.arange(48, dtype=np.uint8).reshape(4, 3, 2, 2)
    files = [Path(f"{i}.bin") for i in range(4)]
    for i, file in enumerate(files):
        file.write_text(str(i))
    readers = {
        "features-*/*.npz": lambda: cache.cached_features("a", [b"0", b"1", b"2", b"3"], lambda i: x[i]),
        "derived/*.npz": lambda: cache.cached_constant("b", lambda: x),
        "*.pixels": lambda: cache.decoded(files, (3, 2, 2), lambda file: x[int(file.stem)]),
    }
    for pattern, read in readers.items():
        read()
        for _ in damaged_everywhere(pattern):
            assert np.array_equal(read(), x)
