"""`scenario.encoder=patches`: one input for every method, and the privilege of a method that brings its own."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench import networks
from cl_bench.data import Experience, Sources, Stream
from cl_bench.encoders import patches
from support.runs import Stateless, own, run, small, with_plugins
from support.samples import digits, machines, saved, write_image_folder

pytestmark = pytest.mark.usefixtures("small_networks")
PATCHES = {"scenario.encoder": "patches"}


def tables(cli, flags=""):
    return json.loads(cli(f"leaderboard runs --format json {flags}").out)


@pytest.mark.parametrize("name", ["patches", "random-patches"])
def test_nothing_but_the_first_experiences_training_data_shapes_them(name):
    def features(change):
        plain, other = Sources().load("digits", train=100, test=20), digits(train=100).map(change)
        experiences = [Experience("a", plain.train, other.test), Experience("b", other.train, other.test)]
        return Stream(experiences, plain.classes).converted(None, name).experiences[0].train.x

    assert np.array_equal(features(lambda x: x), features(np.invert))


def test_a_second_run_finds_them_in_the_cache(monkeypatch):
    first = run("ncm", "split-digits", options=PATCHES)
    monkeypatch.setattr(patches.PatchEncoder, "forward", None)
    assert run("ncm", "split-digits", options=PATCHES, out="again").metrics == first.metrics


def test_a_table_has_one_input_and_every_format_names_it(cli):
    for options in ({}, PATCHES):
        run("ncm", "split-digits", options=options)
    titles = ["split-digits, smoke, on patches", "split-digits, smoke, on pixels"]
    assert [table["title"] for table in tables(cli)] == titles
    for flags in (
        f"--format {name} {across}"
        for name in ("markdown", "csv", "latex", "json")
        for across in ("", "--across-scenarios")
    ):
        text = cli(f"leaderboard runs {flags}").out
        assert ("on patches" in text, "on pixels" in text, "pretrained" in text) == (True, True, False), flags


class Peeks(Stateless):
    def after_training_exp(self, strategy, **kwargs):
        networks.WhitenedPatches((1, 8, 8), 6, 9)(strategy.experience.dataset[0][0][None])


@pytest.mark.parametrize("strategy", ["analytic", "patch-lda", with_plugins(Peeks())], ids=["analytic", "lda", "mine"])
def test_features_of_its_own_are_noticed_and_cost_a_method_its_rank(strategy, cli):
    record = run(strategy, "split-digits", options=small(strategy) if isinstance(strategy, str) else {})
    (row,) = tables(cli)[0]["rows"]
    assert (record.strategy.privileges, row["rank"]) == (["own_features"], None)
    assert "features of its own" in row["reason"]


@pytest.mark.parametrize("strategy", ["analytic", "patch-lda"])
def test_on_the_scenarios_features_they_have_none(strategy):
    assert run(strategy, "split-digits", options=small(strategy) | PATCHES).strategy.privileges == []


@pytest.mark.parametrize("strategy", ["openvae", "limix", "dgr"])
def test_a_report_draws_what_a_model_generates_in_them(strategy):
    record = run(strategy, "split-digits", options=PATCHES)
    info = next(info for info in record.artifacts if info.kind == "images")
    assert ("drawn from features" in info.title, record.overrides) == (True, {})
    assert np.load(record.folder / info.file)["values"].shape[1:] == (1, 8, 8)


def test_the_drawing_of_real_features_resembles_their_image():
    data = digits()
    stream = Stream([Experience("all", data.train, data.test)], data.classes).converted(None, "patches")
    images, drawn = data.test.x / 255, stream.drawing(stream.experiences[0].test.x)
    assert np.square(drawn - images).mean() < images.var(0).mean() / 3


def test_on_own_images_they_are_stored_and_serve_predict_and_learn():
    first = own(write_image_folder(Path("first"), {0: "zero", 1: "one"}), "ncm", options=PATCHES)
    later = cl_bench.learn(first.folder, write_image_folder(Path("more"), {7: "seven"}), quiet=True)
    stored = [torch.load(one.folder / "checkpoint.pt")["preprocessing"]["patches"] for one in (first, later)]
    assert torch.equal(stored[0]["projection"], stored[1]["projection"])
    answers = cl_bench.load(later.folder).predict(digits().test.of_classes([7]).x[:, 0])
    assert np.mean([answer.label == "seven" for answer in answers]) > 0.8


@pytest.mark.slow
def test_they_are_exported(cli):
    import onnxruntime

    record, x = run("limix-plus", "split-digits", options=PATCHES), digits().test.x[:30]
    assert cli("export --output model.onnx", record.folder).code == 0
    feed = {"x": x.repeat(3, 1).transpose(0, 2, 3, 1)}
    labels = onnxruntime.InferenceSession("model.onnx").run(None, feed)[0].argmax(1)
    assert list(map(str, labels)) == [answer.label for answer in cl_bench.load(record.folder).predict(x[:, 0])]


def test_what_cannot_have_them_is_refused_and_what_they_replace_names_them(refused):
    table = saved(machines(), "rows.csv")
    assert "images and spectrograms" in refused("run --set scenario.encoder=patches --data", table)
    for strategy in ("openvae", "openvae-plus", "dgr"):
        assert "scenario.encoder=patches" in refused(
            f"run --strategy {strategy} --scenario split-digits --set strategy.space=pixels"
        )
    with pytest.raises(ImportError, match=r"scenario\.encoder=patches"):
        networks.FeatureSpace  # noqa: B018


@pytest.mark.parametrize(
    ("strategy", "options", "remark"),
    [
        ("dgr", {"strategy.residual": 1}, "our residuals"),
        ("dgr", {}, None),
        ("batch-ensemble", {}, "our router on layers"),
    ],
)
def test_an_addition_of_ours_to_a_rival_shows_in_its_row(strategy, options, remark, cli):
    run(strategy, "split-digits", options=options)
    text = cli("leaderboard runs --format markdown").out
    assert f"{strategy} (with {remark})" in text if remark else "(with" not in text
