"""An exported model, in ONNX Runtime, answers as `predict` does."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

import cl_bench
from support.runs import built_in, own, run, small, toy
from support.samples import (
    VIT_FILE,
    digits,
    machines,
    queries,
    saved,
    sentence_model,
    tiny_vit,
    word_encoder,
    write_flowers,
    write_photographs,
    write_tone,
)

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = [pytest.mark.usefixtures("small_networks"), pytest.mark.filterwarnings("ignore")]


def agrees(record, x, inputs, plugins=(), **choice):
    session = onnxruntime.InferenceSession(cl_bench.export(record.folder, "model.onnx", plugins=plugins, **choice))
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    x = x(facts) if callable(x) else x
    feeds = x if isinstance(x, list) else [x if isinstance(x, dict) else {"x": x}]
    logits, scores = map(np.concatenate, zip(*(session.run(None, feed) for feed in feeds), strict=True))
    served = [
        (facts["classes"][row.argmax()], bool(s > facts["threshold"])) for row, s in zip(logits, scores, strict=True)
    ]
    answers = cl_bench.load(record.folder, plugins=plugins).predict(inputs, **choice)
    assert served == [(answer.label, answer.unknown) for answer in answers]
    return facts


def some_digits():
    x = np.concatenate([digits().test.x[:30], 255 - digits().test.x[:10]]).transpose(0, 2, 3, 1).repeat(3, 3)
    return x, x


def short(name, **rest):
    options = {"scenario.experiences": 2, "train.epochs": 1} | small(name)
    return run(name, "open-world-digits", options=options, **rest)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in built_in(cl_bench.Strategy) if name != "limix-student"])
def test_every_built_in_classifier_is_exported(name):
    assert agrees(short(name), *some_digits())["classes"] == list("0123456789")


@pytest.mark.slow
def test_so_is_every_scorer():
    scorers = [name for name in built_in(cl_bench.Scorer) if name != "novelty"]
    record = short("openvae", scorers=scorers)
    assert [agrees(record, *some_digits(), scorer=name)["scorer"] for name in scorers] == scorers


def test_a_table_of_numbers_goes_in_as_one_array_with_its_own_units_and_gaps():
    record = own(machines().drop(columns="site"), options=small("analytic"))
    fresh = machines(("idle", "worn", "burnt"), 10, 1).drop(columns=["label", "id", "site"])
    fresh.loc[0, "heat"] = fresh.loc[1] = np.nan
    agrees(record, fresh.to_numpy(np.float32), fresh, false_reject_rate=0.2)


@pytest.mark.slow
def test_categories_go_in_as_they_are_written_and_edits_hold():
    written = {"a": ["North_Yard", "Straße 1"], "b": ["=sum", "café"], "c": ["007", "1.0"], "d": ["x", "y"]}
    noise = np.random.default_rng(0)
    rows = [(noise.choice(cells), noise.normal(), name) for name, cells in written.items() for _ in range(60)]
    record = own(pd.DataFrame(rows, columns=["site", "score", "label"]), options=small("analytic"))
    record = cl_bench.edit(record.folder, rename={"a": "b"}, retire="d", quiet=True)
    cells = [cell for cells in written.values() for cell in cells]
    cells += [" north  YARD", "STRASSE_1", "'=sum", "cafe\u0301", "7", "1", "", "elsewhere", "north"]
    fresh = pd.DataFrame({"site": cells, "score": np.float32(0.25)})
    facts = agrees(record, {"site": np.array(cells, object), "score": fresh.score.to_numpy()}, fresh)
    assert facts["classes"] == ["b", "c"]


@pytest.mark.slow
@given(st.text(max_size=6), st.text(max_size=6))
@example("Straße_1", " STRASSE 1")
def test_a_pattern_matches_just_the_cells_of_its_category(first, second):
    import pyarrow.compute

    from cl_bench.inference.onnx.categories import pattern_of
    from cl_bench.transforms.tabular import category_key

    pattern = f"^(?:{pattern_of(category_key(first))})$"  # Arrow has the same engine, RE2
    for cell in (first, f" {first}_", second):
        assert pyarrow.compute.match_substring_regex([cell], pattern)[0].as_py() == (
            category_key(cell) == category_key(first)
        )


@pytest.mark.slow
def test_an_image_encoder_goes_inside_and_images_may_have_any_size():
    write_flowers(Path("flowers-here"))
    tiny_vit()
    record = own("flowers-here", "ncm", options={"scenario.encoder": VIT_FILE, "scenario.image_size": 32})
    files = sorted(Path("flowers-here").rglob("7.png"))
    assert len(agrees(record, np.stack([Image.open(file) for file in files]), files)["classes"]) == 5


@pytest.mark.slow
def test_photographs_are_cropped_inside_the_file():
    files = write_photographs(Path("photos"), (150, 70))[::4]
    tiny_vit()
    record = own("photos", options={"scenario.encoder": VIT_FILE, "scenario.image_size": 32})
    x = np.stack([Image.open(file) for file in files])
    agrees(record, x, files)
    x[:, :, :25] = x[:, :, -25:] = 255
    agrees(record, x, files)


@pytest.mark.slow
@pytest.mark.parametrize("with_numbers", [False, True])
def test_text_of_any_length_needs_only_the_tokenizer_beside_the_file(with_numbers):
    from tokenizers import Tokenizer

    sentence_model("bert-here", 8)
    frame = queries(["refund", "login"])
    texts = ["refund", " LOGIN please", "please " * 30 + "login", "", "[PAD] refund", "refund " * 700]
    fresh, numbers = pd.DataFrame({"text": texts}), np.arange(6, dtype=np.float32)
    if with_numbers:
        frame["size"], fresh["size"] = np.random.default_rng(0).normal(3, 2, len(frame)), numbers
    record = own(frame, options={"scenario.encoder": "text:bert-here"} | small("analytic"))

    def feed(facts):
        ids = np.array([one.ids for one in Tokenizer.from_file(facts["tokenizer"]).encode_batch(texts)], np.int64)
        return {"text": ids, "size": numbers} if with_numbers else {"input_ids": ids}

    agrees(record, feed, fresh)


@pytest.mark.slow
def test_an_encoder_without_a_tokenizer_stays_outside_and_the_file_says_so():
    record = own(saved(queries(["bank", "rain"]), "queries.csv"), **word_encoder())
    texts = queries(["bank", "rain", "taxi"], 5, 1).text.tolist()
    names = {}
    exec(Path("words.py").read_text(), names)
    assert "encode_texts" in agrees(record, names["build"]("")(texts).numpy(), texts, "words.py")["input"]


@pytest.mark.slow
def test_a_sound_goes_in_as_its_waveform_at_any_rate():
    for name, hertz in (("a", 300), ("b", 900)):
        for i in range(15):
            write_tone(Path(f"tones/{name}/{i}.wav"), hertz + 7 * i)
    sounds = {8000: (330, 0.5), 22_050: (950, 0.5), 48_000: (2000, 3), 6000: (310, 0.5)}
    files = [write_tone(Path(f"{r}.wav"), hertz, rate=r, seconds=s) for r, (hertz, s) in sounds.items()]
    waves = [soundfile.read(file, dtype="float32") for file in files]
    feeds = [{"waveform": wave[None], "rate": np.array([rate])} for wave, rate in waves]
    agrees(own("tones", options=small("analytic")), feeds, files)


@pytest.mark.slow
@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(("rate", "seconds"), [(8000, 0.3), (11_025, 2), (44_100, 9), (4000, 1)])
def test_the_spectrogram_in_torch_is_librosas(whole, rate, seconds):
    from cl_bench.encoders.spectrogram import read_sound
    from cl_bench.encoders.waveform import Waveform

    time = np.linspace(0, 1, int(rate * seconds))
    wave = np.random.default_rng(0).normal(0, 0.1, len(time)) * (np.sin(np.pi * time) ** 8 + 1e-3)
    soundfile.write("noise.wav", wave, rate, "FLOAT")
    ours = Waveform(whole=whole)(torch.tensor(wave).float(), torch.tensor(rate))[:, :, 0].numpy()
    errors = np.abs(ours.astype(int) - read_sound(Path("noise.wav"), whole=whole)[0])
    assert (errors[1:].max() <= 1, errors.mean() < 0.1) == (True, True)  # the top row is where the filter cuts off


@pytest.mark.slow
def test_a_model_that_branches_on_its_input_is_refused_and_nothing_is_written():
    class Branches(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x.flatten(1)) * (2 if x.sum() > 9 else 1)

    spec = toy(lambda context: cl_bench.Learner(model=Branches(64, 10)))
    record = run(spec, "open-world-digits", scorers="msp")
    with pytest.raises(cl_bench.UsageError, match="torch cannot export toy"):
        cl_bench.export(record.folder, "model.onnx", plugins=spec)
    assert not Path("model.onnx").exists()
