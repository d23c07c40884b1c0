"""`discover`, a person with a spreadsheet, and `learn`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cl_bench
from support.runs import own
from support.samples import machines, queries, saved, word_encoder, write_image_folder

OLD, NEW = ("idle", "loaded", "worn"), ("burnt", "wet")


def sheet(folder="found"):
    return pd.read_csv(f"{folder}/groups.csv", dtype=str, keep_default_na=False)


def answered(truth, folder="found"):
    frame = sheet(folder)
    return frame.assign(label=np.where(frame.ask == "1", truth, ""))


@pytest.fixture
def found(cli):
    """A run, and the true labels of the rows that it has grouped."""
    record, pool = own(saved(machines(OLD, 100), "old.csv")), machines(OLD + NEW, 50, 1)
    saved(pool.drop(columns="label"), "pool.csv")
    assert cli("discover", record.folder, "--data pool.csv --labels 6 --output found").code == 0
    return record, pool.label


def test_the_sheet_survives_a_spreadsheet_and_teaches_the_new_classes(found, cli):
    record, truth = found
    assert list(sheet().columns) == [
        "heat",
        "noise",
        "power",
        "drift",
        "site",
        "id",
        "group",
        "novelty",
        "ask",
        "label",
    ]
    assert (sheet().ask.value_counts()["1"], set(sheet().label)) == (6, {""})
    assert (sheet().group[truth.isin(NEW)] != "").all()
    frame = answered(truth).sort_values("novelty").apply(lambda column: column.str.replace(".", ","))
    frame.to_csv("found/groups.csv", sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    result = cli("learn", record.folder, "--data found/groups.csv --out later")
    assert re.search(r"(?s)burnt got 5\d.*wet got 5\d.*Left out:", result.err)
    later = next(Path("later").rglob("result.json")).parent
    assert cl_bench.evaluate(later, saved(machines(OLD + NEW, seed=2), "fresh.csv"))["accuracy"] > 0.97


def test_an_empty_row_is_passed_over_and_a_near_miss_is_pointed_out(found, cli, refused):
    record, truth = found
    learn = ("learn", record.folder, "--data found/groups.csv")
    assert "No row of" in refused(*learn)
    frame = answered(truth)
    saved(frame.replace({"label": {"wet": "Idle ", "idle": ""}}), "found/groups.csv")
    assert "Is 'Idle' the class 'idle'?" in refused(*learn)
    assert "would be lost" in refused("discover", record.folder, "--data pool.csv --labels 6 --output found")
    saved(frame.replace({"label": {"wet": ""}}), "found/groups.csv")
    assert cl_bench.learn(record.folder, "found/groups.csv", quiet=True).scenario.classes == [*OLD, "burnt"]


def test_text_stays_text_in_the_sheet_and_on_the_page():
    record = own(saved(queries(["bank", "rain"]), "old.csv"), **word_encoder())
    pool = queries(["bank", "=taxi", "<b>tram"], 20, 1)
    cl_bench.discover(record.folder, saved(pool[["text"]], "pool.csv"), labels=3, output="found", plugins="words.py")
    page = Path("found/groups.html").read_text()
    assert (sheet().text.str.startswith("=").any(), "<b>tram" in page, "&lt;b&gt;tram" in page) == (False, False, True)
    saved(answered(pool.label.str.strip("=<b>")).replace({"label": {"ank": "bank"}}), "found/groups.csv")
    later = cl_bench.learn(record.folder, "found/groups.csv", plugins="words.py", quiet=True)
    assert cl_bench.load(later.folder, plugins="words.py").predict(pool.text[1])[0].label == "taxi"


@pytest.mark.parametrize("form", ["folder", "arrays"])
def test_images_are_grouped_from_a_folder_or_from_arrays(form):
    record = own(str(write_image_folder(Path("old"), {0: "zero", 1: "one"}, 80)), "ncm")
    files = sorted(write_image_folder(Path("new"), {4: "four"}).rglob("*.png"))
    np.savez("new.npz", x=[np.asarray(Image.open(file)) for file in files])
    cl_bench.discover(record.folder, "new/four" if form == "folder" else "new.npz", labels=2, output="found")
    assert (sheet().columns[0], "data:image/jpeg" in Path("found/groups.html").read_text()) == ("path", True)
    saved(answered("four"), "found/groups.csv")
    later = cl_bench.learn(record.folder, "found/groups.csv", quiet=True)
    assert np.mean([answer.label == "four" for answer in cl_bench.load(later.folder).predict(files)]) > 0.9


def test_the_users_cells_come_back_as_they_were():
    record = own(saved(machines(OLD), "old.csv"))
    pool = machines(OLD + NEW, 10).astype(str).assign(heat=lambda f: f.heat.str.replace(".", ",") + "0", sku="12E3")
    pool = pool.assign(
        id=[f"{i:06}" for i in range(50)], order=["", *map(str, range(10**18, 10**18 + 49))], group="1.50"
    )
    cl_bench.discover(record.folder, saved(pool, "pool.csv"), labels=2, output="found")
    pd.testing.assert_frame_equal(sheet().iloc[:, :-4].rename(columns=lambda name: name.removesuffix(" (given)")), pool)


@pytest.mark.parametrize("form", ["folder", "arrays"])
def test_learn_refuses_files_that_have_changed_since_discover(form, refused):
    record = own(str(write_image_folder(Path("old"), {0: "zero", 1: "one"})), "ncm")
    files = sorted(write_image_folder(Path("new"), {4: "four"}).rglob("*.png"))
    x = np.stack([Image.open(file) for file in files])
    np.savez("new.npz", x=x)
    cl_bench.discover(record.folder, "new/four" if form == "folder" else "new.npz", labels=2, output="found")
    saved(answered("four"), "found/groups.csv")
    np.savez("new.npz", x=x[::-1])
    for file in files:
        Image.fromarray(x[0]).save(file)
    assert "has changed since discover read it" in refused("learn", record.folder, "--data found/groups.csv")
