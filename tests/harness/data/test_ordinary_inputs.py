"""Files that people really bring, each with its right result."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

import cl_bench
from cl_bench.data import Sources
from cl_bench.io.photos import read_image
from support.runs import own
from support.samples import digits, write_flowers, write_image_folder

NOISE = np.random.RandomState()


@pytest.fixture(autouse=True)
def _seeded():
    NOISE.seed(0)


def blobs(counts=(100, 100, 100, 100), features=6):
    noise, y = np.random.default_rng(0), np.repeat(np.arange(len(counts)), counts)
    return noise.normal(0, 4, (len(counts), features))[y] + noise.normal(size=(len(y), features)), y


def npz(name, **arrays):
    np.savez(name, **arrays)
    return name


def read(path):
    return Sources().own([str(path)])[0][0][1]


@pytest.mark.parametrize(("train", "test"), [("seg_train", "seg_test"), ("Training", "Testing"), ("train-set", "val")])
def test_folders_that_are_named_like_splits_are_splits(train, test):
    write_image_folder(Path("scenes", train), {0: "sea", 1: "street"}, each=9)
    write_image_folder(Path("scenes", test), {0: "sea", 1: "street"}, each=4)
    data = read("scenes")
    assert (list(data.classes), len(data.train), len(data.test)) == (["sea", "street"], 18, 8)


def test_names_that_differ_by_case_are_refused_across_domains(refused):
    write_image_folder(Path("january"), {0: "Cat", 1: "Dog"})
    write_image_folder(Path("february"), {0: "cat", 1: "dog"})
    assert "Is 'cat' the class 'Cat'?" in refused("run --scenario domains --data january --data february")


def test_one_hot_labels_of_two_widths_are_refused(refused):
    x, y = blobs()
    npz("hot.npz", x_train=x, y_train=np.eye(4)[y], x_test=x[:300], y_test=np.eye(3)[y[:300]])
    message = refused("run --data hot.npz")
    assert ("4" in message, "3" in message) == (True, True)


@pytest.mark.parametrize("strategy", ["patch-lda", "replay"])
def test_an_offset_a_unit_and_a_column_that_starts_constant_do_no_harm(strategy):
    x, y = blobs()
    late = np.where(y < 2, 0, NOISE.normal(0, 500, len(y)))[:, None]
    kinds = {"plain": x, "offset": x + 1.7e9, "units": x * [1, 1000, 1, 1e-3, 1, 1], "late": np.hstack([x, late])}
    options = {"train.epochs": 3}
    found = [own(npz(f"{k}.npz", x=v, y=y), strategy, options=options).metrics.final_accuracy for k, v in kinds.items()]
    assert min(found) > max(0.8, found[0] - 0.03)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["patch-lda", "replay"])
def test_time_series_with_many_channels_are_learned_and_predicted(strategy):
    y = np.arange(240) % 3
    phase = NOISE.uniform(0, 6, (240, 1, 7))
    x = 0.01 * np.sin(phase + np.arange(60)[:, None] * (0.2 + 0.3 * y[:, None, None])) + NOISE.normal(
        0, 1e-3, (240, 60, 7)
    )
    record = own(npz("series.npz", x=x, y=y), strategy, options={"train.epochs": 5})
    assert record.metrics.final_accuracy > 0.95
    answers = cl_bench.load(record.folder).predict("series.npz")
    assert np.mean([answer.label == str(label) for answer, label in zip(answers, y, strict=True)]) > 0.95


def test_a_dark_image_is_read_alone_as_it_is_among_the_rest():
    y = np.arange(100) % 2
    x = np.where(y[:, None, None], 200 * NOISE.random((100, 8, 8)), 0.9 * NOISE.random((100, 8, 8))).astype(np.float32)
    model = cl_bench.load(own(npz("lights.npz", x=x, y=y), options={"strategy.features": 140}).folder)
    assert model.predict(x[:1])[0].label == "0"
    assert model.predict(x[:1])[0].score == pytest.approx(model.predict(x)[0].score, rel=1e-3)


def test_32_bit_tiffs_and_turned_tiffs_give_the_pixels_of_pngs():
    write_image_folder(Path("png"), {0: "zero", 1: "one"}, each=6)
    for file in Path("png").rglob("*.png"):
        (Path("tif") / file.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(file).convert("I").save(Path("tif", file.parent.name, f"{file.stem}.tif"))
    assert np.array_equal(read("tif").train.x, read("png").train.x)
    upright, exif = Image.fromarray(NOISE.randint(0, 256, (8, 12), np.uint8)), Image.Exif()
    exif[274] = 6
    upright.rotate(90, expand=True).save("turned.tif", exif=exif)
    assert np.array_equal(read_image(Path("turned.tif"), (1, 8, 12))[0], upright)


@pytest.mark.slow
def test_a_sound_that_comes_late_in_a_long_clip_is_heard():
    for name, hertz in (("low", 300), ("high", 900)):
        Path("clips", name).mkdir(parents=True)
        for i in range(15):
            wave, start = NOISE.normal(0, 1e-4, 40_000), NOISE.randint(12_000, 30_000)
            wave[start : start + 4000] += 0.5 * np.sin(2 * np.pi * (hertz + 9 * i) * np.arange(4000) / 8000)
            soundfile.write(f"clips/{name}/{i}.wav", wave, 8000)
    assert own("clips", options={"strategy.features": 140}).metrics.final_accuracy == 1


def warnings_of(cli, name):
    return cli("run --strategy ncm --data", name).err


def test_doubtful_data_gets_a_warning_that_counts_and_names(cli):
    x, y = blobs()
    shared = npz("shared.npz", x_train=x, y_train=y, x_test=x[::10], y_test=y[::10])
    assert "40 of the 40 test samples are also training samples" in warnings_of(cli, shared)
    prices = npz("prices.npz", x=x, y=NOISE.randint(0, 300, len(y)) * 10)
    assert "look like measurements" in warnings_of(cli, prices)
    x, y = blobs((400, 10, 400, 1))
    result = cli("run --strategy ncm --data", npz("rare.npz", x=x, y=y))
    assert "rare beside the largest, which has 320 training samples: 1 (8), 3 (1)" in result.err
    assert "get no test sample, so no figure covers them: 3" in result.err
    assert "balanced accuracy" in result.out
    write_image_folder(Path("twice"), {0: "zero", 1: "one"})
    for i in range(3):
        shutil.copy(f"twice/zero/00{i}.png", f"twice/one/copy{i}.png")
    assert "3 sample(s) are in more than one class" in warnings_of(cli, "twice")


def test_a_folder_name_that_is_not_utf8_is_named(refused):
    write_image_folder(Path("latin"), {0: "zero", 1: os.fsdecode(b"caf\xe9")})
    assert "is not UTF-8" in refused("run --data latin")


def test_learn_warns_when_it_makes_colour_grey(cli):
    record = own(str(write_image_folder(Path("grey"), {0: "zero", 1: "one"})), "ncm")
    write_flowers(Path("colour"))
    assert "grey" in cli("learn", record.folder, "--data colour").err


def test_small_data_holds_out_enough_for_a_threshold():
    data = digits().train[:400]
    record = own(npz("few.npz", x=data.x, y=data.y), "ncm")
    assert sum(experience.validation for experience in record.scenario.experiences) >= 50
