import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench.common.locations import cache_dir
from cl_bench.data import Preprocessing, Sources
from cl_bench.encoders.frozen import ImageEncoder
from cl_bench.planning.plan import Request, resolve
from cl_bench.training.job import build_scenario
from support.runs import run
from support.samples import write_image_folder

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
        cl_bench.load(predictor.record.folder).predict("shapes/ring")


@pytest.mark.parametrize("source", ["shapes", "shapes.npz", "digits"])
@pytest.mark.slow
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
    here, encode = described(), ImageEncoder.encode
    monkeypatch.setattr(ImageEncoder, "encode", lambda *arguments: np.nextafter(encode(*arguments), np.float32(9)))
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


def options(**more):
    return {"scenario.encoder": "test_resnet.safetensors", "scenario.image_size": 16} | more


@pytest.mark.parametrize("scenario", ["open-world-digits", "digits-domains"])
def test_an_encoder_serves_any_scenario_and_its_unknowns(model, scenario):
    record = run("ncm", scenario, options=options(**{"scenario.train_size": 100, "scenario.test_size": 30}))
    assert record.scenario.config["encoder"] == "test_resnet.safetensors"
    if scenario == "open-world-digits":
        assert record.open_set["rmds"].by_source["photo-patches"].samples == 50
        test = Sources().load("digits", test=30).test
        answers = [int(answer.label) for answer in cl_bench.load(record.folder).predict(test.x)]
        assert (answers == test.y).mean() == record.metrics.pooled_accuracy


def test_a_built_in_stream_of_features_has_one_identity_on_any_processor(model, monkeypatch):
    def described(**more):
        shutil.rmtree(cache_dir() / "derived", ignore_errors=True)
        request = Request(strategy="ncm", scenario="open-world-digits", preset="smoke", options=options(**more))
        return build_scenario(resolve(request))[1]

    here, encode = described(), ImageEncoder.encode
    monkeypatch.setattr(ImageEncoder, "encode", lambda *arguments: np.nextafter(encode(*arguments), np.float32(9)))
    assert described() == here
    assert described(**{"scenario.order_seed": 1}).fingerprint != here.fingerprint


def test_an_interruption_loses_no_feature_and_another_order_encodes_nothing(model, monkeypatch):
    def count(self, images, normalization):
        batches.append(len(images))
        if len(batches) == 4:
            raise KeyboardInterrupt
        return encode(self, images, normalization)

    def build(**more):
        sizes = {"scenario.train_size": 100, "scenario.test_size": 40, "scenario.experiences": 1}
        return build_scenario(
            resolve(Request(strategy="ncm", scenario="split-digits", options=options(**sizes | more)))
        )

    batches, encode = [], ImageEncoder.encode
    monkeypatch.setattr(ImageEncoder, "encode", count)
    with pytest.raises(KeyboardInterrupt):
        build()
    build()
    assert len(batches) == 1 + 6 + 1 + 3  # the one that was cut short, then 90, 10 and 40 images in sixteens
    build(**{"scenario.experiences": 2, "scenario.order_seed": 3})
    assert len(batches) == 11


def test_preprocessing_comes_from_the_config_beside_the_weights(model):
    settings = {"mean": [0.1, 0.2, 0.3], "std": [1, 2, 3], "input_size": [3, 24, 24], "interpolation": "nearest"}
    Path("config.json").write_text(json.dumps({"architecture": "test_resnet", "pretrained_cfg": settings}))
    made = Preprocessing.for_encoder("test_resnet.safetensors", None)
    assert (made.shape, made.interpolation, made.normalization) == (
        (3, 24, 24),
        "nearest",
        ((0.1, 0.2, 0.3), (1, 2, 3)),
    )


def test_a_file_without_its_tag_is_refused_where_the_tags_differ_and_a_wrong_tag_is_named():
    safetensors.save_file(
        timm.create_model("mobilenetv3_small_050").state_dict(), "mobilenetv3_small_050.lamb_in1k.safetensors"
    )
    assert Preprocessing.for_encoder("mobilenetv3_small_050.lamb_in1k.safetensors", None).interpolation == "bicubic"
    safetensors.save_file(timm.create_model("efficientnet_b1").state_dict(), "efficientnet_b1.safetensors")
    with pytest.raises(cl_bench.UsageError, match="Add its tag"):
        Preprocessing.for_encoder("efficientnet_b1.safetensors", None)
    with pytest.raises(cl_bench.UsageError, match=r"no weights of resnet18 .*Did you mean resnet18.a1_in1k"):
        Preprocessing.for_encoder("resnet18.a1_in1kk", None)


def test_a_model_that_does_not_download_gets_exit_2_and_what_to_do(refused):
    message = refused("run --strategy ncm --scenario split-digits --set scenario.encoder=test_vit.r160_in1k")
    assert "download them elsewhere" in message
