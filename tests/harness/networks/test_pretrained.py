"""Backbones from plugins and from timm."""

import json
from pathlib import Path

import pytest
import torch

import cl_bench
from cl_bench import networks
from cl_bench.data.preprocessing import Preprocessing
from cl_bench.planning.plan import Request, resolve
from cl_bench.training.job import build_scenario
from support.records import part, same, weights
from support.runs import ON_A_VIT, run, toy
from support.samples import VIT_FILE

timm = pytest.importorskip("timm")
safetensors = pytest.importorskip("safetensors.torch")

VIT = f"timm:{VIT_FILE}"
OPTIONS = {"train.backbone": VIT, "scenario.image_size": 32, "scenario.experiences": 2, "scenario.train_size": 100}


@pytest.fixture
def vit():
    model = timm.create_model("test_vit", num_classes=0).eval()
    safetensors.save_file(model.state_dict(), VIT_FILE)
    return model


def test_a_vit_takes_another_size_and_grey_images_and_normalises_them_itself(vit):
    x, config = torch.rand(2, 1, 32, 48), vit.pretrained_cfg
    body, features = networks.encoder(VIT, (1, 32, 48), normalization=([9], [9]))
    vit.set_input_size((32, 48))
    mean, std = (torch.tensor(config[key]).view(3, 1, 1) for key in ("mean", "std"))
    torch.testing.assert_close(body.eval()(x), vit((x - mean) / std))
    assert features == 64


def test_it_trains_and_is_no_privilege_when_everybody_has_it(vit):
    record = run("replay", "split-digits", options=OPTIONS)
    assert (record.strategy.privileges, record.overrides) == ([], {})
    assert not torch.equal(part(record, "body.1.model.norm.weight").popitem()[1], vit.norm.weight)


def test_weights_that_only_one_method_has_are_a_privilege(vit, cli):
    strategy = toy(lambda context: cl_bench.Learner(model=networks.classifier(VIT, context.input_shape, 10)))
    record = run(strategy, "split-digits", options=OPTIONS | {"train.backbone": "mlp-2x100"})
    assert record.strategy.privileges == ["pretrained"]
    assert json.loads(cli("leaderboard runs --format json").out)[0]["rows"][0]["rank"] is None


@pytest.mark.parametrize("name", [*ON_A_VIT, "ncm"])
@pytest.mark.slow
def test_these_leave_the_backbone_frozen_and_keep_to_the_protocol(vit, name):
    record = run(name, "split-digits", options=OPTIONS)
    assert same({"w": part(record, "body.1.model.norm.weight").popitem()[1]}, {"w": vit.norm.weight.detach()})
    options = {"train.backbone": VIT, "scenario.image_size": 32, "train.epochs": 1}
    assert {finding.status for finding in cl_bench.check(name, options=options)} == {"ok"}


@pytest.mark.parametrize(("prefix", "checks"), [("timm:", 6), ("unnormalized:", 3)])
def test_a_timm_model_passes_plugin_check_as_a_backbone_and_as_either_encoder(vit, prefix, checks):
    assert [finding.status for finding in cl_bench.check(prefix + VIT_FILE)] == ["ok"] * checks


def test_a_strangers_backbone_serves_every_method_and_its_code_is_part_of_the_table(cli):
    cli("plugin new thin --kind backbone")
    file, options = (
        Path("thin/cl_bench_plugin_thin.py"),
        {"train.backbone": "thin", "scenario.order": "digits,inverted"},
    )
    record = run("limix", plugins=file, options=options)
    assert record.overrides == {}
    assert any(200 in weight.shape for weight in weights(record).values())
    assert cl_bench.load(record.folder, plugins=file).classes == list("0123456789")
    file.write_text(file.read_text().replace("200", "20"))
    run("finetune", plugins=file, options=options)
    assert len(json.loads(cli("leaderboard runs --format json").out)) == 2


@pytest.mark.slow
def test_a_model_downloads_by_name_and_tells_the_digits_apart(monkeypatch):
    import huggingface_hub

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    options = {"scenario.encoder": "resnet18.a1_in1k", "scenario.image_size": 64}
    assert run("ncm", "split-digits", options=options).metrics.final_accuracy > 0.8


@pytest.mark.parametrize("native", [True, False])
def test_an_encoder_in_bfloat16_has_near_features_and_a_table_that_names_it(vit, cli, refused, monkeypatch, native):
    monkeypatch.setattr("cl_bench.encoders.frozen.has_bfloat16", lambda device: native)
    exact = {"scenario.encoder": VIT, "scenario.image_size": 32, "scenario.train_size": 100}
    rounded = exact | {"scenario.encoder_precision": "bfloat16"}
    first, second = (
        build_scenario(resolve(Request(strategy="ncm", scenario="split-digits", options=one)))[0].experiences[0].test.x
        for one in (exact, rounded)
    )
    assert 0.001 < abs(first - second).mean() < 0.2 if native else abs(first - second).mean() < 0.001
    for options in (exact, rounded):
        run("ncm", "split-digits", options=options)
    titles = [table["title"] for table in json.loads(cli("leaderboard runs --format json").out)]
    assert sorted("bfloat16" in title for title in titles) == [False, True]
    assert "has none" in refused("run --strategy ncm --scenario split-digits --set scenario.encoder_precision=bfloat16")


@pytest.mark.parametrize("prefix", ["", "unnormalized:"])
def test_an_encoder_normalises_as_its_weights_ask_or_not_at_all(vit, prefix):
    x = torch.randint(256, (5, 3, 160, 160), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    features = Preprocessing.for_encoder(prefix + VIT_FILE, None).arrays(x.numpy(), "x")
    mean, std = (torch.tensor(vit.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    with torch.no_grad():
        torch.testing.assert_close(torch.from_numpy(features), vit(x / 255 if prefix else (x / 255 - mean) / std))


def test_a_model_on_an_unnormalized_encoder_finds_its_weights_from_another_folder(vit, monkeypatch):
    options = {"scenario.encoder": f"unnormalized:{VIT_FILE}", "scenario.image_size": 32}
    folder = run("ncm", "split-digits", options=options | {"scenario.train_size": 100}).folder.resolve()
    x = torch.rand(4, 1, 8, 8, generator=torch.Generator().manual_seed(0)).numpy()
    here = cl_bench.load(folder).predict(x)
    monkeypatch.chdir(folder)
    assert cl_bench.load(folder).predict(x) == here


@pytest.mark.slow
def test_an_encoder_keeps_to_the_threads_of_the_run(vit):
    seen, before = set(), torch.get_num_threads()

    def note(module, inputs):
        if isinstance(module, type(vit)):
            seen.add(torch.get_num_threads())

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        options = {"scenario.encoder": VIT, "scenario.image_size": 32, "scenario.train_size": 100}
        run("ncm", "split-digits", options=options, threads=before + 1)
    assert (seen, torch.get_num_threads()) == ({before + 1}, before)
