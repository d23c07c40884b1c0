"""The values of a column decide its kind, once, and every later row is read by that."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cl_bench
from cl_bench.data import Sources
from cl_bench.inference.inputs import read_given
from cl_bench.io import cells
from support.runs import own
from support.samples import content, saved, trees

ROWS = np.arange(150)
COLUMNS = {
    "row numbers": ("n", ROWS[::-1] + 7, "id"),
    "whole measurements": ("no", ROWS * 7919 % 40, "number"),
    "measurements under the name of an id": ("id", ROWS + 0.5, "number"),
    "a few shops": ("shop_id", ROWS % 7, "category"),
    "padded ids": ("customer", [f"{i * 71:06}" for i in ROWS], "id"),
    "long ids": ("order id", [str(10**18 + i * i) for i in ROWS.tolist()], "id"),
    "long measurements": ("mass", [str(10**18 + i * i) for i in ROWS.tolist()], "number"),
    "huge measurements": ("mass", [f"{1 + i / 999:.4f}e21" for i in ROWS.tolist()], "number"),
    "whole measurements that all differ": ("temperature", np.random.RandomState(0).permutation(ROWS) + 100, "number"),
    "padded codes": ("code", np.resize(["010", "020", "030", "040"], 150), "category"),
    "codes with a letter": ("code", np.resize([*"12121212121212121212", "X1"], 150), "category"),
    "ordinals": ("floor", np.resize(["1st", "2nd", "3rd", "4th"], 150), "category"),
    "signs": ("test", np.resize(["+", "-"], 150), "category"),
    "placeholders": ("size", np.where(ROWS % 4 == 0, "--", ROWS * 0.37), "number"),
    "dates with gaps": ("seen", np.where(ROWS % 4 == 0, "NA", "2024-03-09"), "date"),
}


def schema_of(frame, **options):
    return Sources().own([saved(frame, "table.csv")], **options)[1].schema


@pytest.mark.parametrize("case", COLUMNS)
def test_the_values_decide(case):
    name, values, kind = COLUMNS[case]
    assert schema_of(trees().assign(**{name: values})).columns[-1][:2] == (name, kind)


def test_the_user_overrules_a_kind_and_a_wrong_name_is_pointed_out(refused):
    frame = trees().assign(zip=10_000 + ROWS % 12 * 777)
    kinds = [column.kind for column in schema_of(frame, columns={"ZIP": "category", "noise": "ignore"}).columns]
    assert kinds == ["number", "ignore", "label", "category"]
    assert "Did you mean zip?" in refused("run --data table.csv --set scenario.columns.zap=category")


def test_na_is_a_gap_among_numbers_and_a_value_among_categories():
    frame = trees().assign(region=np.resize(["NA", "EU", "None", "AS"], 150), size=np.where(ROWS % 5, ROWS * 0.5, "NA"))
    region, size = Sources().own([saved(frame, "table.csv")])[1].columns[-2:]
    assert (sorted(region["categories"]), size["kind"]) == (["as", "eu", "na", "none"], "number")


def test_a_word_among_numbers_is_refused_until_the_column_is_declared(refused):
    frame = trees().astype(object)
    frame.loc[40, "weight"] = "pending"
    assert "row 42" in refused("run --data", saved(frame, "table.csv"))
    frame.loc[41:45, "weight"] = "later"
    notation = schema_of(frame, columns={"weight": "number"}).columns[0].notation
    assert (notation.gaps, notation.any_word) == (("later",), True)  # a rare word is not stored


def test_two_units_are_refused(refused):
    frame = trees()
    saved(frame.assign(weight=[f"{w}{'kg' if i % 2 else 'lb'}" for i, w in enumerate(frame.weight)]), "table.csv")
    assert "two units" in refused("run --data table.csv")


def test_a_decimal_mark_that_no_cell_shows_is_asked_for(refused):
    trees().assign(noise=1).to_csv("table.csv", index=False, sep=";", decimal=",", float_format="%.3f")
    assert "scenario.decimal" in refused("run --data table.csv")
    assert content("table.csv", decimal="comma") == content(saved(trees().assign(noise=1), "clean.csv"))


def test_labels_that_differ_by_a_thousands_separator_are_two():
    assert len(content(saved(trees().replace({"ash": "1", "elm": "1,000", "oak": "500"}), "table.csv"))[0]) == 3


def test_the_labels_other_name_is_asked_about(refused):
    frame = trees().rename(columns={"label": "category"}).assign(target=ROWS % 3)
    message = refused("run --data", saved(frame, "table.csv"))
    assert "category matches the label target" in message
    assert "scenario.columns.category=ignore" in message
    assert [len(schema_of(frame, columns={"category": kind}).features) for kind in ("ignore", "category")] == [2, 3]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("(1,234.50)", -1234.5),
        ("1.234,5 \u20ac", 1234.5),
        ("1 234", 1234),
        ("12,34,567", 1234567),
        ("\u22125", -5),
        ("12.5%", 0.125),
        ("\uff11\uff12", 12),
        ("1e-3", 0.001),
        ("1,234", math.inf),
        ("1_0", math.inf),
        ("5.", 5),
        ("1.2.3", math.inf),
        ("5 kg", math.inf),
    ],
)
def test_numbers_by_hand(cell, value):
    assert (
        cells.numbers([cell], cells.Notation())[0]
        == cells.numbers(np.array([cell], cells.TEXT), cells.Notation())[0]
        == value
    )


@pytest.fixture
def continental():
    """A preprocessing whose training data had decimal commas, a unit and codes."""
    frame = trees().assign(weight=lambda f: f.weight / 10, code=np.resize(["010", "020", "NA", "X1"], 150))
    frame.assign(noise=frame.noise.map("{} kg".format)).to_csv(
        "train.csv", index=False, decimal=",", float_format="%.3f"
    )
    return Sources().own(["train.csv"])[1]


NUMBERS = st.sampled_from(["1,012", "1.012", "2", "0,5", "", "NA", "1.234,5", "3 kg", "3 g", "many", "1e3", "-"])
A_ROW = st.fixed_dictionaries(
    {"weight": NUMBERS, "noise": NUMBERS, "code": st.sampled_from(["010", "10", "NA", "", "Y"])}
)


@pytest.mark.filterwarnings("ignore")
@given(st.lists(A_ROW.filter(lambda row: any(row.values())), min_size=1, max_size=14), st.sampled_from(",;\t"))
def test_a_row_reads_the_same_alone_in_any_file_and_as_a_dict(continental, rows, separator):
    def read(inputs):
        batches = read_given(continental, inputs)
        return [None if i in batch.errors else x.tolist() for batch in batches for i, x in enumerate(batch.x)]

    def in_file(part):
        pd.DataFrame(part).to_csv("rows.csv", index=False, sep=separator)
        return read("rows.csv")

    alone = [read(row)[0] for row in rows]
    assert alone == read(rows) == read(pd.DataFrame(rows)) == in_file(rows) == [in_file([row])[0] for row in rows]


def test_a_lone_cell_is_read_as_the_training_data_wrote_it(continental):
    for weight in ("1,012", 1.012):
        (batch,) = read_given(continental, {"weight": weight, "noise": "2 kg", "code": "010"})
        assert batch.x[0, :2].tolist() == pytest.approx([1.012, 2])


def test_a_row_that_is_too_long_is_refused_wherever_it_stands(refused):
    folder = own(saved(trees(), "table.csv")).folder
    for rows in ("1,800,0\n10,0\n", "10,0\n1,800,0\n", "10,0\n" * 400 + "1,800,0"):
        Path("long.csv").write_text(f"weight,noise\n{rows}")
        assert "more cells than the header" in refused("predict", folder, "long.csv")


@pytest.mark.slow
def test_learn_names_a_new_column_and_a_label_that_is_nearly_a_class(cli, refused):
    folder = own(saved(trees(), "table.csv")).folder
    assert (
        "cannot use the new column(s) height"
        in cli("learn", folder, "--data", saved(trees(1).assign(height=ROWS % 9), "more.csv")).err
    )
    for near in ("oak.", "\uff4f\uff41\uff4b"):
        assert "the class 'oak'?" in refused(
            "learn", folder, "--data", saved(trees(1).replace({"oak": near}), "more.csv")
        )


def test_a_row_that_lacks_a_key_gets_an_error_among_others_too():
    model = cl_bench.load(own(saved(trees(), "table.csv")).folder)
    with pytest.warns(UserWarning, match="lacks the column 'noise'"):
        assert [one.label for one in model.predict([{"weight": 10, "noise": 0}, {"weight": 10}])] == ["ash", None]
