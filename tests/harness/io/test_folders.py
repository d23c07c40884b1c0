"""Untidy folders give the same data as tidy ones, or a message that names the cause."""

import shutil
import struct
import unicodedata
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import cl_bench
from cl_bench.data import Sources
from cl_bench.io import limits
from support.runs import run
from support.samples import write_image_folder, write_tone

NAMES = {0: "café au lait", 1: "class 2", 2: "class 10"}


def load(path, **settings):
    return Sources().own([str(path)], **settings)[0][0][1]


@pytest.fixture
def tidy():
    return write_image_folder(Path("tidy"), NAMES, each=10)


def turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90).save(path, exif=exif)


def transparent(image, path):  # black ink on nothing, which a viewer shows on white
    Image.merge("LA", [Image.new("L", image.size), ImageOps.invert(image)]).convert("RGBA").save(path)


SAVERS = {
    "rgb": lambda image, path: image.convert("RGB").save(path),
    "opaque alpha": lambda image, path: image.convert("RGBA").save(path),
    "transparent": transparent,
    "palette": lambda image, path: image.convert("P").save(path),
    "16 bits": lambda image, path: Image.fromarray(np.asarray(image).astype(np.uint16) * 257).save(path),
    "exif": turned,
    "exif in a tiff": lambda image, path: turned(image, path.with_suffix(".tif")),
    "upper case": lambda image, path: image.save(path.with_suffix(".PNG")),
    "bitmap": lambda image, path: image.save(path.with_suffix(".Bmp")),
    "wrong ending": lambda image, path: image.save(path.with_suffix(".jpg"), "PNG"),
}


@pytest.mark.parametrize("form", SAVERS)
def test_how_an_image_was_saved_does_not_matter(tidy, form):
    expected = load(tidy).content_hash()
    for path in sorted(tidy.rglob("*.png"))[::2]:
        image = Image.open(path).copy()
        path.unlink()
        SAVERS[form](image, path)
    assert load(tidy).content_hash() == expected


def test_system_files_and_other_spellings_of_accents_do_not_matter(tidy):
    expected = load(tidy)
    (tidy / NAMES[0]).rename(tidy / unicodedata.normalize("NFD", NAMES[0]))
    for name in (
        ".DS_Store",
        "LICENSE.txt",
        "class 2/Thumbs.db",
        "class 2/._000.png",
        "__MACOSX/x/a.png",
        ".git/a.png",
    ):
        (tidy / name).parent.mkdir(parents=True, exist_ok=True)
        (tidy / name).write_bytes(b"junk")
    found = load(tidy)
    assert found.content_hash() == expected.content_hash()
    assert list(found.classes) == list(NAMES.values())
    assert (found.shape, found.test.y.tolist()) == ((1, 8, 8), [0, 0, 1, 1, 2, 2])


def test_mixed_sizes_and_colours_come_to_one_shape(tidy):
    Image.new("RGB", (300, 20), "red").save(tidy / "class 2" / "wide.png")
    data = load(tidy)
    assert data.shape == (3, 8, 8)
    assert [255, 0, 0] in np.concatenate([data.train.x, data.test.x])[:, :, 4, 4].tolist()
    assert load(tidy, image_size=12).shape == (3, 12, 12)


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("Train", "TEST"), ("training", "val")])
def test_a_given_split_is_kept(tidy, train, test):
    shutil.copytree(tidy, Path("split", train))
    write_image_folder(Path("split", test), NAMES, each=1)
    data = load("split")
    assert (len(data.train), len(data.test)) == (30, 3)


def test_a_class_may_be_called_train_but_splits_are_no_classes(refused):
    assert load(write_image_folder(Path("vehicles"), {0: "bus", 1: "train"})).classes == ["bus", "train"]
    write_image_folder(Path("contest"), {0: "train", 1: "valid", 2: "test"})
    assert "are splits, not classes" in refused("run --data contest")
    assert len(Sources().own(["contest"], label_column="outer")[0][0][1].classes) == 3
    assert "a first run needs two" in refused("run --data", write_image_folder(Path("alone"), {0: "train"}))


def test_a_folder_of_sounds_is_read_as_spectrograms():
    for hertz in (300, 2000):
        for i in range(5):
            write_tone(Path("sounds", f"{hertz} Hz", f"{i}.{'WAV' if i else 'flac'}"), hertz + i)
    data = load("sounds")
    assert (data.medium, data.shape, data.classes) == ("audio", (1, 32, 32), ["300 Hz", "2000 Hz"])


def claim_size(path, side):
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


FAULTS = {
    r"003\.png": lambda root: (root / "class 2/003.png").write_bytes((root / "class 2/003.png").read_bytes()[:60]),
    r"004\.png \(it is empty": lambda root: (root / "class 2/004.png").write_bytes(b""),
    "'owls' is empty": lambda root: (root / "owls").mkdir(),
    r"loose\.png is in no class": lambda root: shutil.copy(root / "class 2/000.png", root / "loose.png"),
    r"IMG\.HEIC .*Convert": lambda root: (root / "class 2/IMG.HEIC").write_bytes(b"x"),
    "both images and sounds": lambda root: write_tone(root / "class 2/a.wav", 400),
    "20,000 x 20,000; the limit": lambda root: claim_size(root / "class 2/000.png", 20_000),
    "a link to a folder that holds it": lambda root: (root / "class 2/loop").symlink_to(root.resolve()),
    "lies beside train": lambda root: write_image_folder(root / "train", {0: "a"}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(tidy, message):
    FAULTS[message](tidy)
    with pytest.raises(cl_bench.UsageError, match=message):
        load(tidy)


def test_a_test_class_that_training_lacks_is_named(cli):
    write_image_folder(Path("pets/train"), {0: "cats", 1: "dogs"})
    write_image_folder(Path("pets/test"), {0: "cat", 1: "dogs"})
    assert "count as unknowns: cat. Did you mean cats?" in cli("run --strategy ncm --data pets").err


def test_a_folder_around_the_data_is_pointed_out(tidy):
    shutil.copytree(tidy, "unzipped/tidy")
    with pytest.raises(cl_bench.UsageError, match="give unzipped/tidy"):
        load("unzipped")


def test_the_total_size_is_checked_before_any_pixel_is_read(tidy, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DISK_BYTES", 1000)
    monkeypatch.setattr(Image.Image, "load", None)
    with pytest.raises(cl_bench.UsageError, match=r"the limit is .*scenario\.image_size"):
        load(tidy)


def test_domains_match_classes_by_name_and_unknowns_need_no_classes():
    write_image_folder(Path("june"), {1: "one", 2: "two"})
    write_image_folder(Path("july"), {0: "nought", 2: "two"})
    record = run("replay", "domains", data=["june", "july"])
    assert record.scenario.classes == ["one", "two", "nought"]
    assert [(e.name, e.labels) for e in record.scenario.experiences] == [("june", [0, 1]), ("july", [1, 2])]
    record = run("replay", "open-world", data=["june", "july/nought", "photo-patches"])
    assert {name: found.samples for name, found in record.open_set["msp"].by_source.items()} == {
        "nought": 28,
        "photo-patches": 104,
    }


def test_a_folder_with_the_name_of_a_data_set_is_ambiguous_unless_written_as_a_path(refused):
    folder = write_image_folder(Path("digits"), {0: "a", 1: "b"})
    assert "Write ./digits" in refused("run --strategy replay --scenario split --data digits")
    assert run("replay", "split", data=folder).scenario.classes == ["a", "b"]
