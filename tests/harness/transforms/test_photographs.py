"""Which encoder images get with no option, and how they are cropped for it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
from PIL import Image

import cl_bench
from cl_bench.data import Sources
from cl_bench.io.photos import read_image
from cl_bench.transforms import settings
from support.runs import own
from support.samples import VIT_FILE, tiny_vit, write_photographs


@pytest.fixture
def tiny_default(monkeypatch):
    tiny_vit()
    usual = replace(settings.default_encoder("image"), default=VIT_FILE, default_side=32)
    monkeypatch.setattr(settings, "default_encoder", lambda medium: usual)


@pytest.mark.parametrize(
    ("side", "options", "encoded"),
    [(65, {}, True), (64, {}, False), (65, {"scenario.encoder": "none"}, False)],
)
def test_only_photographs_get_an_encoder(tiny_default, side, options, encoded):
    write_photographs(Path("photos"), (side, 48))
    record = own("photos", options={"strategy.features": 140} | options)
    assert (cl_bench.load(record.folder)._model.preprocessing.encoder is not None) == encoded
    assert record.metrics.final_accuracy == 1


def test_without_a_network_or_a_cache_the_message_says_what_to_do(refused, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub").absolute()))
    write_photographs(Path("photos"), (90, 70))
    assert "scenario.encoder=none" in refused("run --data photos")


@pytest.mark.parametrize("mode", ["center", "squash"])
def test_a_photograph_is_cropped_as_timm_crops_it(mode):
    tiny_vit()
    config = {"input_size": [3, 160, 160], "crop_pct": 0.8, "crop_mode": mode, "interpolation": "bicubic"}
    Path("config.json").write_text(
        json.dumps({"architecture": "test_vit", "pretrained_cfg": config | {"tag": "r160_in1k"}})
    )
    (file, *_) = write_photographs(Path("photos"), (400, 200))
    made = Sources().own(["photos"], encoder=VIT_FILE)[1]
    pixels = read_image(file, made.shape, made.interpolation, None, made.crop)
    expected = timm.data.create_transform(**config, normalize=False)(Image.open(file)).numpy()
    assert np.abs(pixels.astype(int) - expected).mean() < 1
