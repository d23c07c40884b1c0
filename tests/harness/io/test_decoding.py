"""Images and sounds of which a plain decoding would lose the very thing that tells their classes apart."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

import cl_bench
from cl_bench.io.audio import read_wave
from cl_bench.io.photos import read_image
from support.runs import own

KINDS = np.arange(40) % 2
BANDS = np.tile(np.arange(12) // 3 % 2, (12, 1))
STRIPES = np.stack([BANDS if kind else BANDS.T for kind in KINDS]) + 0.2 * np.random.RandomState(0).rand(40, 12, 12)
GREY = [Image.fromarray((200 * x).astype(np.uint8)) for x in STRIPES]


def at(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return name


@pytest.mark.parametrize("form", ["files", "uint16", "float"])
def test_a_narrow_range_is_stretched_and_what_lies_outside_is_not_answered(form):
    x = (29_200 + 60 * STRIPES).astype(np.uint16)
    x = x / 65_535 if form == "float" else x
    later = np.stack([x[1], x[1] / 2]).astype(x.dtype)
    if form == "files":
        for i, kind in enumerate(KINDS):
            Image.fromarray(x[i]).save(at(f"deep/{kind}/{i}.tif"))
        later = list(map(Image.fromarray, later))
    record = own("deep" if form == "files" else (x, KINDS), "ncm")
    with pytest.warns(UserWarning, match="the narrow range of the training images"):
        answers = cl_bench.load(record.folder).predict(later)
    assert (record.metrics.final_accuracy, [answer.label for answer in answers]) == (1, ["1", None])


def test_channels_that_cancel_are_read_as_the_loudest_and_others_as_their_mean():
    tone, other = (0.4 * np.sin(np.arange(800) * step) for step in (0.3, 1.1))
    for right, expected in ((-0.9 * tone, tone), (other, (tone + other) / 2), (0 * tone, tone / 2)):
        soundfile.write("two.wav", np.c_[tone, right], 8000, "FLOAT")
        np.testing.assert_allclose(read_wave(Path("two.wav"), 8000, None), expected, atol=1e-6)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
def test_a_file_of_several_pages_is_refused(refused, suffix):
    for i in range(6):
        GREY[0].save(at(f"pages/{i % 2}/{i}.{suffix}"), save_all=True, append_images=GREY[1:3])
    assert "has 3 pages or frames" in refused("run --data pages")


def test_a_phones_photograph_with_a_second_picture_inside_is_one_image():
    GREY[0].save("phone.jpg", "MPO", save_all=True, append_images=GREY[1:2], quality=100)
    assert np.abs(read_image(Path("phone.jpg"), (1, 12, 12))[0] - np.asarray(GREY[0], int)).max() < 5


@pytest.mark.parametrize("names", [("{}.jpg", "{}.png"), ("{}.png", "{}_mask.png"), ("images/{}.png", "masks/{}.png")])
def test_masks_beside_their_pictures_are_refused_and_a_table_can_choose(refused, names):
    for i, kind in enumerate(KINDS):
        for name in names:
            GREY[i].save(at(f"set/c{kind}/{name.format(i)}"))
    assert "20 pairs of files" in refused("run --data set")
    rows = (f"c{kind}/{names[0].format(i)},{kind}\n" for i, kind in enumerate(KINDS))
    Path("set/labels.csv").write_text("".join(["file,label\n", *rows]))
    (read,) = own("set", "ncm").scenario.datasets
    assert read.train + read.test == 40
