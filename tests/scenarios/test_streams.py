from pathlib import Path

import numpy as np
import pytest

import cl_bench
from cl_bench.data import Sources
from cl_bench.planning.plan import Request, resolve
from cl_bench.plugin.registry import Registry
from cl_bench_scenarios.speech import read_spoken_digits
from support.samples import write_named_datasets, write_spoken_digits


def build(scenario, data_dir=None, preset="smoke", **options):
    options = {f"scenario.{key}": value for key, value in options.items()}
    plan = resolve(Request(strategy="finetune", scenario=scenario, preset=preset, options=options))
    return plan.scenario.spec.build(plan.scenario.config, Sources(data_dir))


@pytest.fixture
def _named():
    write_named_datasets(Path("data"))


@pytest.mark.usefixtures("_named")
def test_msfirc_has_six_domains_with_ten_shared_labels():
    stream = build("msfirc")
    by_name = {experience.name: experience for experience in stream.experiences}
    assert list(by_name) == ["mnist", "svhn", "fashion", "ifashion", "rmnist", "cifar10"]
    assert stream.input_shape == (3, 32, 32)
    assert all(experience.labels == list(range(10)) for experience in stream.experiences)
    assert np.array_equal(by_name["ifashion"].test.x, 255 - by_name["fashion"].test.x)
    assert np.array_equal(by_name["rmnist"].train.x, by_name["mnist"].train.x[:, :, ::-1, ::-1])
    assert (len(by_name["svhn"].train), len(by_name["svhn"].validation)) == (190, 10)


@pytest.mark.usefixtures("_named")
@pytest.mark.parametrize(
    "order", ["MFS", "mnist,fashion,svhn", "[mnist, Fashion, 'svhn']", ["mnist", "fashion", "svhn"]]
)
def test_the_order_of_msfirc_can_be_set(order):
    assert [experience.name for experience in build("msfirc", order=order).experiences] == ["mnist", "fashion", "svhn"]


@pytest.mark.usefixtures("_named")
def test_rmnist_can_be_mirrored_or_turned_by_any_angle():
    plain, mirrored = (e.test.x for e in build("msfirc", order="MR", mirror=True).experiences)
    quarter, nearly = (build("msfirc", order="R", rotation=angle).experiences[0].test.x for angle in (90, 89.9))
    assert np.array_equal(mirrored, plain[..., ::-1])
    assert np.array_equal(quarter[:, :, 0], plain[:, :, :, -1])
    assert np.abs(quarter.astype(int) - nearly)[..., 2:-2, 2:-2].mean() < 2


@pytest.mark.usefixtures("_named")
def test_permuted_mnist_moves_the_pixels_of_both_splits_alike():
    assert len(build("permuted-mnist", preset="standard").experiences) == 10
    first, second, third = build("permuted-mnist").experiences

    def columns(experience):
        return np.concatenate([experience.train.x, experience.test.x]).reshape(-1, 784).T.tolist()

    assert sorted(columns(first)) == sorted(columns(second))
    assert columns(first) != columns(second) != columns(third)


def test_classes_are_dealt_out_in_the_order_given():
    assert [e.labels for e in build("split-digits").experiences] == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]
    stream = build("split-digits", experiences=3, class_order="9,8,7,6,5,4,3,2,1,0")
    assert [e.labels for e in stream.experiences] == [[6, 7, 8, 9], [3, 4, 5], [0, 1, 2]]


def test_held_out_classes_are_never_taught():
    stream = build("open-world-digits", holdout_classes=[0, 5])
    assert [e.labels for e in stream.experiences] == [[1, 2], [3, 4], [6, 7], [8, 9]]
    assert [(source.name, source.near) for source in stream.unknowns] == [
        ("held-out classes", True),
        ("photo-patches", False),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"experiences": 11}, "more than the 10 classes"),
        ({"class_order": "0,1,2"}, "leaves out 3, 4"),
        ({"class_order": "0,0"}, "twice"),
        ({"holdout_classes": "12"}, "no class"),
        ({"holdout_classes": list(range(10))}, "every class"),
        ({"unknowns": "digits"}, "what is taught"),
        ({"unknowns": "photo-patch"}, "Did you mean photo-patches"),
    ],
)
def test_options_that_do_not_fit_the_data_are_refused(options, message):
    with pytest.raises(cl_bench.UsageError, match=message):
        build("open-world-digits", **options)


def test_spoken_digits_are_split_by_speaker():
    write_spoken_digits(Path("data/audiomnist"), ["01", "02", "05"])
    (Path("data/audiomnist") / "._0_01_0.wav").write_bytes(b"left by macOS")
    only_05 = read_spoken_digits(Path("data/audiomnist"), ["01", "02"]).train
    data = Sources().load("audiomnist")
    assert (len(data.train), len(data.test), data.medium) == (60, 30, "audio")
    assert np.array_equal(data.test.x, only_05.x)


def test_every_scenario_sets_every_preset():
    for entry in Registry().entries(cl_bench.Scenario):
        assert set(entry.spec.presets) == {"smoke", "standard", "paper"}
        for preset in entry.spec.presets:
            data = ["digits"] if entry.spec.takes_data else []
            assert resolve(Request(strategy="limix", scenario=entry.spec.name, preset=preset, data=data)).train


@pytest.mark.parametrize("name", ["mnist", "fashion", "cifar10"])
@pytest.mark.slow
def test_the_default_unknowns_run_on_real_data(real_data, name):
    stream = build(f"open-world-{name}", real_data)
    assert len(stream.unknowns) >= 5
    assert all(source.test.shape == (50, *stream.input_shape) for source in stream.unknowns)
