import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench.data import Sources
from cl_bench.data.cache import cache_dir
from cl_bench.data.encoders import Encoder
from cl_bench.engine.job import build_scenario
from cl_bench.planning.plan import Request, resolve
from support import run, write_image_folder

timm = pytest.importorskip("timm")
safetensors = pytest.importorskip("safetensors.torch")


def features(encoder):
    return Sources().own(["shapes"], encoder=encoder, image_size=32)[0][0][1]


@pytest.fixture
def model():
    write_image_folder(Path("shapes"), {0: "ring", 1: "bar"})
    model = timm.create_model("test_resnet").eval()
    safetensors.save_file(model.state_dict(), "test_resnet.safetensors")
    return model


def test_features_are_timms_own_from_either_kind_of_file(model):
    torch.save(model.state_dict(), "test_resnet.pth")
    pixels = torch.from_numpy(Sources().own(["shapes"], image_size=32)[0][0][1].test.x).expand(-1, 3, -1, -1) / 255
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    expected = model.forward_head(model.forward_features((pixels - mean) / std), pre_logits=True).detach()
    for file in ("test_resnet.safetensors", "test_resnet.pth"):
        np.testing.assert_allclose(features(file).test.x, expected, atol=1e-4)


def test_predict_uses_the_same_encoder_and_notices_other_weights(model):
    options = {"scenario.encoder": "test_resnet.safetensors", "scenario.image_size": 32}
    predictor = cl_bench.load(run("patch-lda", "split", data="shapes", options=options).folder)
    assert {prediction.label for prediction in predictor.predict("shapes/ring")} == {"ring"}
    safetensors.save_file(timm.create_model("test_resnet").state_dict(), "test_resnet.safetensors")
    with pytest.raises(cl_bench.UsageError, match="not those that this run was trained on"):
        predictor.predict("shapes/ring")


@pytest.mark.parametrize("source", ["shapes", "shapes.npz", "digits"])
def test_a_stream_of_features_is_known_by_its_images_and_weights_whatever_the_processor(model, monkeypatch, source):
    def described(size=16):
        shutil.rmtree(cache_dir() / "derived", ignore_errors=True)
        options = {"scenario.encoder": "test_resnet.safetensors", "scenario.image_size": size}
        request = Request(strategy="patch-lda", scenario="split", data=(source,), options=options)
        return build_scenario(resolve(request))[1]

    def save():
        data = Sources().own(["shapes"])[0][0][1]
        np.savez("shapes.npz", x_train=data.train.x, y_train=data.train.y, x_test=data.test.x, y_test=data.test.y)

    save()
    here, encode = described(), Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda *arguments: np.nextafter(encode(*arguments), np.float32(9)))
    assert described() == here
    changed = [here, described(size=24)]
    safetensors.save_file(timm.create_model("test_resnet").state_dict(), "test_resnet.safetensors")
    changed.append(described())
    if source != "digits":
        shutil.copy(min(Path("shapes/bar").iterdir()), min(Path("shapes/ring").iterdir()))
        save()
        changed.append(described())
    assert len({scenario.fingerprint for scenario in changed}) == len(changed)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet81", "timm has no model"),
        ("gone.pt", "does not exist"),
        ("mine.pt", "Name .* after its timm model"),
        ("resnet18.pt", "no plain state dict"),
    ],
)
def test_an_encoder_that_cannot_be_had_is_refused(model, name, message):
    torch.save(model, "resnet18.pt")  # a pickle of the whole model
    torch.save(model.state_dict(), "mine.pt")
    with pytest.raises(cl_bench.UsageError, match=message):
        features(name)
