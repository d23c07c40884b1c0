"""Tables as people save them give what clean ones do."""

import re
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cl_bench
from cl_bench.data import Sources
from cl_bench.inference import worksheet
from cl_bench.io import cells, delimited, limits
from support.runs import own
from support.samples import content, machines, saved, write_image_folder


def read(path, **options):
    ((_, data),), preprocessing = Sources().own([str(path)], **options)
    return data, preprocessing


def text_of(frame, **options):
    return frame.to_csv(index=False, **options)


def with_title(frame, path):
    with pd.ExcelWriter(path) as book:
        frame.to_excel(book, index=False, startrow=2)
        book.sheets["Sheet1"]["A1"] = "Readings in March"


SAVED = {
    "semicolons.csv": lambda f, p: p.write_text(text_of(f, sep=";", decimal=",")),
    "tabs.tsv": lambda f, p: p.write_text(text_of(f, sep="\t")),
    "mark.csv": lambda f, p: p.write_bytes(text_of(f, lineterminator="\r\n").encode("utf-8-sig")),
    "unicode.csv": lambda f, p: p.write_text(text_of(f, sep="\t"), "utf-16"),
    "title.csv": lambda f, p: p.write_text("Readings in March,,,,,,\n\n" + text_of(f)),
    "empty rows.csv": lambda f, p: p.write_text(text_of(f).replace("\n", "\n,,,,,,\n", 9) + "\n\n"),
    "capitals.CSV": lambda f, p: p.write_text(text_of(f.rename(columns=lambda name: f" {name.upper()} "))),
    "index.csv": lambda f, p: f.to_csv(p),
    "no id.csv": lambda f, p: p.write_text(text_of(f.drop(columns="id"))),
    "dates.csv": lambda f, p: p.write_text(
        text_of(f.assign(a="2024-03-09", b="9 Mar 2024", c="March 9, 2024", date=45360))
    ),
    "minus last.csv": lambda f, p: p.write_text(re.sub(r"-([\d.]+)", r"\1-", text_of(f))),
    "table.parquet": lambda f, p: f.to_parquet(p),
    "book.xlsx": lambda f, p: f.to_excel(p, index=False),
    "title.xlsx": with_title,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_is_the_same_however_it_was_saved(name):
    SAVED[name](machines(), Path(name))
    assert content(name) == content(saved(machines(), "clean.csv"))


def test_a_run_says_how_it_read_the_table_and_fills_gaps_from_training(cli):
    frame = machines()
    frame.loc[[3, 9], "heat"] = None
    result = cli("run --data", saved(frame, "machines.csv"))
    for said in ("The label is the column label", "id (an id)", "2 empty cell(s) are filled", "idle (60), loaded (60)"):
        assert said in result.err
    assert cl_bench.frame().final_accuracy[0] > 0.95


def test_a_folder_of_train_and_test_keeps_its_split_and_matches_columns_by_name():
    Path("split").mkdir()
    saved(machines(), "split/Train.csv")
    test = machines(each=7, seed=1)
    saved(test, "split/test.csv")
    expected = content("split")
    saved(test[test.columns[::-1]].rename(columns=str.title), "split/test.csv")
    assert content("split") == expected
    assert [len(y) for _, y in expected[1]] == [180, 21]


def test_an_unclear_label_is_refused_until_it_is_named(refused):
    saved(machines().rename(columns={"label": "state"}), "machines.csv")
    assert "scenario.label_column" in refused("run --data machines.csv")
    assert list(read("machines.csv", label_column="STATE")[0].classes) == ["idle", "loaded", "worn"]


def test_labels_stay_as_written_and_in_one_unicode_form():
    names = ["007", "NA", "café", unicodedata.normalize("NFD", "café")]
    frame = machines().assign(label=[names[i % 4] for i in range(180)])
    assert list(read(saved(frame, "names.csv"))[0].classes) == ["007", "café", "NA"]


def test_a_table_of_paths_gives_what_the_folders_do_with_either_slash():
    files = sorted(write_image_folder(Path("photos/all"), {0: "zero", 1: "one"}).rglob("*.png"))
    paths = [file.relative_to("photos").as_posix().replace("/", "\\" if i % 2 else "/") for i, file in enumerate(files)]
    frame = pd.DataFrame({"path": paths, "label": [file.parent.name for file in files]}).sample(frac=1, random_state=0)
    assert content(saved(frame, "photos/list.csv")) == content("photos/all")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;label\n1,234;x\n2,345;y\n", "decimals or a thousands separator"),
        ("a,a,label\n1,2,x\n", "two columns called"),
        ("a,label\n", "no rows"),
        ("a,b,label\n" + "1,2,x\n" * 5 + "1,2,x,9\n1,2,y\n", "more cells than the header"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(text, cause, refused):
    Path("odd.csv").write_text(text)
    assert cause in refused("run --data odd.csv")


def test_a_table_past_the_limit_is_refused_before_it_is_parsed(refused, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    monkeypatch.setattr(delimited, "grid_of", None)
    assert "1,000 cells" in refused("run --data", saved(machines(), "large.csv"))


@pytest.mark.slow
def test_the_unit_of_a_column_changes_nothing():
    frame = machines()
    plain = own(saved(frame, "plain.csv"))
    other = own(saved(frame.assign(heat=frame.heat * 1000, drift=frame.drift + 1.7e9), "other.csv"))
    assert other.accuracy_matrix == plain.accuracy_matrix


@given(st.floats(-1e9, 1e9).map(lambda value: round(value, 2)), st.booleans())
def test_a_number_is_read_back_in_either_notation(value, continental):
    written = f"{value:,.2f}".translate(str.maketrans(",.", ".,") if continental else {})
    assert cells.numbers([written], cells.Notation())[0] == value


@given(st.text("=+-@'a1 ", min_size=1).map(str.strip))
def test_text_that_is_guarded_for_a_spreadsheet_comes_back_whole(text):
    guarded = worksheet.guarded(text)
    assert not guarded.startswith(("=", "@"))
    assert cells.text(guarded) == text
