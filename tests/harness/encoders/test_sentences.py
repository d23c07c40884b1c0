"""Text encoders, with a tiny random model."""

import json
import shutil
import socket
from pathlib import Path

import pytest
import safetensors.torch
import torch

from cl_bench.common.errors import UsageError
from cl_bench.encoders.sentences import Sentences, SentencesAndWords
from support.runs import own
from support.samples import queries, saved, sentence_model

pytestmark = pytest.mark.slow


def test_the_end_of_a_long_text_is_read():
    frame = queries(["refund", "login"], each=20)
    saved(frame.assign(text="please " * 60 + frame.label), "asks.csv")
    sentence_model("model", 8)
    assert own("asks.csv", options={"scenario.encoder": "model"}).metrics.final_accuracy == 1


def test_a_long_text_gets_the_mean_of_its_windows():
    sentence_model("model", 4)
    encoder = Sentences("model")
    windows = encoder.first_window(["please refund", "login login"])
    torch.testing.assert_close(encoder(["please refund login login"])[0], windows.sum(0) / windows.sum(0).norm())


def test_counts_of_tokens_are_damped_by_their_root():
    sentence_model("model", 8)
    (counts,) = SentencesAndWords("model")(["login login login login refund"])[:, 8:]
    assert sorted(counts[counts != 0].abs().tolist()) == pytest.approx([5**-0.5, 2 * 5**-0.5])


def test_a_model_gets_the_prompt_that_it_asks_for():
    sentence_model("model", 8)
    expected, config = Sentences("model")(["please refund"]), Path("model/config_sentence_transformers.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"prompts": {"query": "please "}}))
    torch.testing.assert_close(Sentences("model")(["refund"]), expected)


class Planted:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_bin_weights_load_and_no_code_in_them_is_run():
    sentence_model("model", 8)
    expected, file = Sentences("model")(["refund"]), Path("model/model.safetensors")
    torch.save(safetensors.torch.load_file(file), "model/pytorch_model.bin")
    file.unlink()
    torch.testing.assert_close(Sentences("model")(["refund"]), expected)
    torch.save({"weight": Planted()}, "model/pytorch_model.bin")
    with pytest.raises(UsageError, match="Cannot get the sentence encoder"):
        Sentences("model")
    assert not Path("ran").exists()


def test_a_cached_model_opens_no_socket_and_one_that_is_not_cached_gets_exit_2(monkeypatch, refused):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub").absolute()))
    assert "Go online once" in refused("run --data", saved(queries(["refund", "login"]), "asks.csv"))
    sentence_model("model", 8)
    repository, asked = Path("hub/models--made--up"), []
    shutil.copytree("model", repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: asked.append(arguments) or [])
    torch.testing.assert_close(Sentences("made/up")(["refund"]), Sentences("model")(["refund"]))
    assert not asked


def into_the_hubs_cache(monkeypatch, without=()):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub").absolute()))
    repository = Path("hub/models--made--up")
    ignored = shutil.ignore_patterns(*without)
    shutil.copytree("model", repository / "snapshots" / ("0" * 40), ignore=ignored, dirs_exist_ok=True)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs/main").write_text("0" * 40)


def test_transformers_own_files_in_the_cache_are_not_taken_for_the_whole_model(monkeypatch):
    sentence_model("model", 8)
    into_the_hubs_cache(monkeypatch, without=("modules.json", "1_Pooling", "*sentence*"))
    with pytest.raises(UsageError, match="Go online once"):
        Sentences("made/up")
    into_the_hubs_cache(monkeypatch)
    torch.testing.assert_close(Sentences("made/up")(["refund"]), Sentences("model")(["refund"]))


def test_a_static_model_loads_by_its_name_and_has_counts(monkeypatch):
    from sentence_transformers import SentenceTransformer, models
    from tokenizers import Tokenizer

    sentence_model("bert-model", 8)
    static = models.StaticEmbedding(Tokenizer.from_file("bert-model/tokenizer.json"), embedding_dim=6)
    published = SentenceTransformer(modules=[static], device="cpu")
    published.save("model", create_model_card=False)
    into_the_hubs_cache(monkeypatch)
    (features,) = SentencesAndWords("made/up")(["please refund"])
    expected = published.encode("please refund", convert_to_tensor=True, normalize_embeddings=True)
    torch.testing.assert_close(features[:6], expected)
    assert features[6:].count_nonzero() == 2
