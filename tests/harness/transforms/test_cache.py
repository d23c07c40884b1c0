"""What the cache gives is what would have been computed."""

from pathlib import Path

import numpy as np
import pytest

from cl_bench.common.locations import cache_dir
from cl_bench.transforms import cache
from support.runs import own
from support.samples import queries, saved


def sentence_model(folder, length):
    """A tiny random BERT with the same weights every time, saved as sentence-transformers saves one."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "please", "refund", "login"]
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained("bert")
    BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained("bert")
    model = SentenceTransformer("bert", device="cpu")
    model.max_seq_length = length
    model.save(folder, create_model_card=False)


@pytest.mark.slow
def test_an_encoder_with_another_config_gets_neither_the_features_nor_the_run_of_the_first():
    frame = queries(["refund", "login"], each=20)
    saved(frame.assign(text="please " * 6 + frame.label), "asks.csv")
    accuracies = []
    for length in (4, 32):
        sentence_model("model", length)
        accuracies.append(own("asks.csv", "ncm", options={"scenario.encoder": "model"}).metrics.final_accuracy)
    assert accuracies == [0.5, 1.0]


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
        "derived/*.npz": lambda: cache.cached("b", files, lambda: x),
        "*.pixels": lambda: cache.decoded(files, (3, 2, 2), lambda file: x[int(file.stem)]),
    }
    for pattern, read in readers.items():
        read()
        for _ in damaged_everywhere(pattern):
            assert np.array_equal(read(), x)
