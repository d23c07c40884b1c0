"""The formats that one library reads, labels in a file of their own, and the formats that are refused by name."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cl_bench
from cl_bench.io.options import ReadOptions
from cl_bench.io.readers import read_path
from support.runs import own

Y = np.arange(30) % 2
FRAME = pd.DataFrame(
    {"a": np.random.RandomState(0).randn(30).round(2) + 9 * Y, "b": np.arange(30) % 3 * 1.5, "label": Y}
)
ROWS = list(FRAME.itertuples(index=False))
ARFF = "@relation r\n@attribute a real [0, 9]\n@attribute b numeric\n@attribute label {0,1}\n@data\n"
SVM = "".join(f"{y} 1:{a}" + f" 2:{b}" * bool(b) + "\n" for a, b, y in ROWS)
DENSE = "".join(f"{a},{b},{y}\n" for a, b, y in ROWS)
FILES = {
    "svm_scale": {"svm_scale": SVM},
    "svm.txt": {"svm.txt": "# made by hand\n" + SVM},
    "sparse.arff": {"sparse.arff": ARFF + "".join(f"{{0 {a}, 1 {b}{', 2 1' * y}}}\n" for a, b, y in ROWS)},
    "tabs.arff": {"tabs.arff": ARFF + DENSE.replace(",", "\t")},
    "r.txt": {"r.txt": '"a" "b" "label"\n' + "".join(f'"r{i}" {a} {b} {y}\n' for i, (a, b, y) in enumerate(ROWS))},
    "spaced.csv": {"spaced.csv": "a b label\n" + DENSE.replace(",", "   ")},
    "apart": {"apart/s.data": "".join(f"{a} {b}\n" for a, b, _ in ROWS), "apart/s.labels": "\n".join(map(str, Y))},
    "xy": {"xy/X_train.csv": FRAME[["a", "b"]].to_csv(), "xy/y_train.csv": FRAME.label.to_csv()},
    "twice": {"twice/t_TRAIN.arff": ARFF + DENSE, "twice/t_TRAIN.tsv": "9\t9", "twice/t_TEST.arff": ARFF + DENSE},
}


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content)


def read(name):
    dataset = read_path(Path(name), ReadOptions())
    split = dataset.splits[0]
    columns = [split.inputs.numbers(column.name, column.notation) for column in dataset.schema.features]
    return np.stack([*columns, np.array(split.names, float)[split.index]], 1)


@pytest.mark.parametrize("name", FILES)
def test_it_is_read_as_the_clean_table(name):
    write(FILES[name])
    assert np.array_equal(read(name), FRAME.to_numpy())


@pytest.mark.parametrize(("name", "writer"), [("t.feather", "to_feather"), ("t.orc", "to_orc"), ("t.dta", "to_stata")])
def test_so_is_what_pandas_writes(name, writer):
    getattr(FRAME, writer)(name)
    assert np.array_equal(read(name), FRAME.to_numpy())


def test_a_feature_that_a_sparse_file_lacks_is_zero():
    write({"d/batch1.dat": "0 1:0.5\n1 1:9.5\n" * 9, "d/batch2.dat": SVM, "one": "1 1:9.2\n"})
    assert np.array_equal(read("d")[16:], [[0.5, 0, 0], [9.5, 0, 1], *FRAME.to_numpy()])
    assert cl_bench.load(own("d", "ncm").folder).predict("one")[0].label == "1"


def test_arff_may_quote_late_and_have_dates_and_accents():
    head = "@relation r\n@attribute day date 'yyyy-MM-dd'\n@attribute level {low,'très haut'}\n@attribute class {u,v}\n"
    write({"q.arff": head + "@data\n" + "2020-01-01,low,u\n2020-01-02,'très haut',u\n2020-01-03,low,v\n" * 9})
    dataset = read_path(Path("q.arff"), ReadOptions())
    assert [column.kind for column in dataset.schema.columns] == ["date", "category", "label"]
    assert dataset.splits[0].inputs.texts("level")[:2] == ["low", "très haut"]


@pytest.mark.parametrize(
    ("argument", "files", "said"),
    [
        ("w", {"w/w_TRAIN.ts": "@data"}, ".ts format of aeon and sktime. Save it with numpy"),
        ("w.arff", {"w.arff": "@relation r\n@attribute bag relational\n@data\n"}, "relational ARFF. Save it"),
        ("w.pkl", {"w.pkl": ""}, "a pickle, which is not safe"),
        ("w", {"w": "1,2 1:3\n1 1:2\n"}, "several labels"),
        ("w", {"w/s.data": "1 2\n3 4\n5 6\n", "w/s.labels": "0\n1\n"}, "as a column called label"),
    ],
)
def test_what_is_not_read_is_named(refused, argument, files, said):
    write(files)
    assert said in refused(f"run --data {argument}")


@pytest.mark.parametrize("labels", [[["a"], ["a", "b"], ["b", "a"]], [[1, 0], [1, 1], [0, 1]]], ids=["names", "flags"])
def test_a_list_of_labels_is_refused(refused, labels):
    FRAME.assign(label=labels * 10).to_json("tags.jsonl", orient="records", lines=True)
    FRAME.assign(label=[["a"], ["a", "b"]] * 15).to_csv("tags.csv", index=False)
    assert all("A sample has one label" in refused(f"run --data {name}") for name in ("tags.jsonl", "tags.csv"))
