"""An exported model, in ONNX Runtime, answers as `predict` does."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import cl_bench
from cl_bench.data import read_sounds
from support.runs import built_in, own, run, small, toy
from support.samples import (
    VIT_FILE,
    digits,
    machines,
    queries,
    saved,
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
    logits, scores = session.run(["logits", "score"], {"x": x})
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


def test_a_table_goes_in_with_its_own_units_gaps_and_categories():
    record, fresh = own(saved(machines(), "machines.csv")), machines(("idle", "worn", "burnt"), 10, 1)
    fresh.loc[0, "heat"] = np.nan
    x = fresh.drop(columns=["label", "id"]).assign(site=(fresh.site == "south") * 1).to_numpy(np.float32)
    facts = agrees(record, x, fresh, false_reject_rate=0.2)
    assert facts["columns"][-1]["categories"] == ["north", "south"]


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
def test_for_text_and_sound_it_says_what_the_caller_must_do():
    record = own(saved(queries(["bank", "rain"]), "queries.csv"), **word_encoder())
    texts = queries(["bank", "rain", "taxi"], 5, 1).text.tolist()
    names = {}
    exec(Path("words.py").read_text(), names)
    assert "first embed it" in agrees(record, names["build"]("")(texts).numpy(), texts, "words.py")["input"]
    files = [
        write_tone(Path(f"tones/{n}/{i}.wav"), hertz + 7 * i)
        for n, hertz in (("a", 300), ("b", 900))
        for i in range(15)
    ]
    record = own("tones", options=small("analytic"))
    x = read_sounds(files, whole=True).transpose(0, 2, 3, 1).repeat(3, 3)
    assert "spectrogram" in agrees(record, x, files)["input"]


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
