"""A table that names files labels those files."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import cl_bench
from cl_bench.data import Sources
from support.runs import own
from support.samples import content, saved, write_image_folder, write_tone

NAMES = {0: "ash", 1: "elm", 2: "oak"}


@pytest.fixture
def photos():
    """The files of a folder of classes, each with a name of its own."""
    files = sorted(write_image_folder(Path("sorted"), NAMES, 10).rglob("*.png"))
    return pd.DataFrame(
        {"source": files, "id": [f"p{i:02}x" for i in range(30)], "label": [f.parent.name for f in files]}
    )


def copied(frame, folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for row in frame.itertuples():
        shutil.copy(row.source, f"{folder}/{row.id}.png")
    return frame.drop(columns="source")


@pytest.mark.parametrize("suffix", ["", ".png", ".PNG"])
@pytest.mark.parametrize("argument", ["set", "set/labels.csv"])
def test_the_files_may_lie_anywhere_and_need_no_suffix(photos, suffix, argument):
    frame = pd.concat([copied(photos[:17], "set/part1"), copied(photos[17:], "set/part2")])
    saved(frame.assign(id=frame.id + suffix, age=[1.5, 2, 3, 4, 5] * 6), "set/labels.csv")
    assert content(argument) == content("sorted")


def test_one_hot_tables_in_the_folders_of_splits(photos):
    for split, rows in (
        ("train", photos.index % 5 > 1),
        ("valid", photos.index % 5 == 1),
        ("test", photos.index % 5 == 0),
    ):
        frame = copied(photos[rows], f"set/{split}")
        saved(pd.get_dummies(frame.label, dtype=int).assign(filename=frame.id + ".png"), f"set/{split}/_classes.csv")
    classes, (train, test) = content("set")
    assert (classes, train[1], test[1]) == (list(NAMES.values()), sorted([0, 1, 2] * 8), [0, 0, 1, 1, 2, 2])
    assert cl_bench.evaluate(own("set", "ncm").folder, "set")["samples"] == 6


def test_the_folders_of_the_files_give_the_split(photos):
    tested = photos.index % 10 == 0
    saved(pd.concat([copied(photos[~tested], "set/train"), copied(photos[tested], "set/test")]), "set/labels.csv")
    assert [len(y) for _, y in content("set")[1]] == [27, 3]


def test_a_table_beside_folders_of_classes_is_neither_guessed_at_nor_ignored(photos, refused):
    expected = content("sorted")
    paths = [str(file.relative_to("sorted")) for file in photos.source]
    saved(pd.DataFrame({"file": paths, "by": ["Ann", "Bo"] * 15}), "sorted/credits.csv")
    assert "set it to outer" in refused("run --data sorted")
    assert (content("sorted", label_column="outer"), content("sorted", label_column="by")[0]) == (
        expected,
        ["Ann", "Bo"],
    )


def test_sounds_are_found_beside_the_tables_folder_or_the_run_ends(refused):
    for i in range(12):
        write_tone(Path(f"clips/audio/fold{i % 3}/{i}.wav"), 300 + 600 * (i % 2) + i)
    Path("clips/meta").mkdir()
    saved(
        pd.DataFrame({"file": [f"{i}.wav" for i in range(12)], "fold": [1, 2, 3] * 4, "class": [*"ab"] * 6}),
        "clips/meta/clips.csv",
    )
    assert [Sources().own([path])[1].medium for path in ("clips", "clips/meta/clips.csv")] == ["audio", "audio"]
    assert Sources().own(["clips"], medium="table")[1].shape == (1025,)
    Path("clips/audio/fold1/4.wav").unlink()
    assert "'4.wav', which row 6" in refused("run --data clips/meta/clips.csv")
    shutil.rmtree("clips/audio")
    assert "(12 in all)" in refused("run --data clips/meta/clips.csv")


def test_a_name_that_two_files_have_is_refused(photos, refused):
    copied(photos[:1], "set/other")
    saved(copied(photos, "set/images"), "set/labels.csv")
    assert "p00x may be" in refused("run --data set")
