"""Tables in the formats and the states in which people publish them."""

import gzip
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import cl_bench
from cl_bench.data import Sources
from support.runs import own
from support.samples import content, queries, saved, trees, word_encoder

ARFF = "@relation trees\n@attribute weight numeric\n@attribute noise real\n@attribute kind {ash,elm,oak}\n@data\n"


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def in_parts(frame, folder):
    folder.mkdir()
    for i in range(3):
        frame[50 * i : 50 * i + 50].to_parquet(folder / f"train-0000{i}-of-00003.parquet", index=False)


def with_hidden_sheet(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.concat([frame.assign(label="old")] * 4).to_excel(book, sheet_name="Old", index=False)
        frame.to_excel(book, sheet_name="Trees", index=False)
        book.book.active = 1
        book.sheets["Old"].sheet_state = "hidden"


def weights(template):
    return lambda f, p: p.write_text(csv(f.assign(weight=f.weight.map(template.format))))


SAVED = {
    "no header.csv": lambda f, p: p.write_text(csv(f, header=False)),
    "blank heading.csv": lambda f, p: p.write_text(csv(f.rename(columns={"noise": ""}))),
    "numbered.csv": lambda f, p: p.write_text(csv(f.set_axis(range(3), axis=1))),
    "years.csv": lambda f, p: p.write_text(csv(f.set_axis([2019, 2020, "tree"], axis=1))),
    "by case.csv": lambda f, p: p.write_text(csv(f.rename(columns={"weight": "Axis", "noise": "axis"}))),
    "gas.csv": lambda f, p: p.write_text(csv(f.rename(columns={"weight": "NO", "noise": "key"}))),
    "totals.csv": lambda f, p: p.write_text(csv(f) + f"{f.weight.sum():.2f},{f.noise.sum():.2f},Total\n"),
    "summe.csv": lambda f, p: p.write_text(csv(f) + f"{f.weight.sum():.2f},{f.noise.sum():.2f},Gesamt\n"),
    "footnote.csv": lambda f, p: p.write_text("Trees\nMeasured:,2024\n" + csv(f) + "\nSource: the forester\n"),
    "joined.csv": lambda f, p: p.write_text(csv(f[:70]) + csv(f[70:])),
    "kg.csv": weights("{}kg"),
    "rupees.csv": weights("\u20b9{}"),
    "euros.csv": weights("{} EUR"),
    "spaces.txt": lambda f, p: p.write_text(f.to_string(index=False, header=False)),
    "tabs.data": lambda f, p: p.write_text(csv(f, header=False, sep="\t").replace("\t", "\t\t", 4)),
    "commas.data": lambda f, p: p.write_text(csv(f, header=False).replace(",", ", ")),
    "packed.csv.gz": lambda f, p: f.to_csv(p, index=False),
    "rows.jsonl": lambda f, p: f.to_json(p, orient="records", lines=True),
    "rows.jsonl.gz": lambda f, p: f.to_json(p, orient="records", lines=True),
    "weka.arff": lambda f, p: p.write_text(ARFF + csv(f, header=False)),
    "lists.parquet": lambda f, p: pd.DataFrame(
        {"v": list(f[["weight", "noise"]].to_numpy()), "label": f.label}
    ).to_parquet(p),
    "durations.parquet": lambda f, p: f.assign(weight=pd.to_timedelta((f.weight * 100).round() * 10, "ms")).to_parquet(
        p
    ),
    "parts": in_parts,
    "hidden.xlsx": with_hidden_sheet,
}


@pytest.mark.parametrize("name", SAVED)
def test_it_gives_what_the_clean_table_gives(name):
    SAVED[name](trees(), Path(name))
    assert content(name) == content(saved(trees(), "clean.csv"))


def test_what_is_left_out_is_said(capsys):
    for name, said in (("totals.csv", "row(s) 152"), ("footnote.csv", "2 row(s) at the top"), ("hidden.xlsx", "Old")):
        SAVED[name](trees(), Path(name))
        content(name)
        assert said in capsys.readouterr().err


@pytest.mark.parametrize("closing", ['a 15" screen', '15"'])
def test_a_quotation_mark_at_the_start_of_a_cell_swallows_no_rows(closing):
    notes = {10: '"great', 60: closing}
    rows = (f"{notes.get(i, 'fine')}\t{row.weight}\t{row.label}\n" for i, row in trees().iterrows())
    Path("notes.tsv").write_text("note\tweight\tlabel\n" + "".join(rows))
    assert sum(len(y) for _, y in content("notes.tsv")[1]) == 150


def test_a_quoted_cell_may_run_over_several_lines():
    saved(trees().assign(note=np.resize(["one,\ntwo", 'a "b"'], 150)), "notes.csv")
    assert Sources().own(["notes.csv"])[1].columns[-1]["categories"] == ['a "b"', "one, two"]


def test_another_encoding_is_asked_for_and_then_kept(refused):
    frame = trees().replace({"ash": "frêne", "oak": "chêne"}).assign(côté=np.resize(["été", "hiver"], 150))
    frame.to_csv("windows.csv", index=False, encoding="cp1252")
    assert "scenario.encoding" in refused("run --data windows.csv")
    assert "an encoding of text" in refused("run --data windows.csv --set scenario.encoding=rot13")
    model = cl_bench.load(own("windows.csv", options={"scenario.encoding": "cp1252"}).folder)
    for file in ("windows.csv", saved(frame, "utf8.csv")):
        assert [answer.label for answer in model.predict(file)[:3]] == ["frêne", "elm", "chêne"]


def test_without_a_header_columns_are_counted_and_matched_by_position(refused):
    frame = trees().assign(site=np.resize(["a", "b"], 150))[["site", "weight", "noise", "label"]]
    frame.to_csv("bare.csv", index=False, header=False)
    assert "its number, from 1" in refused("run --data bare.csv")
    model = cl_bench.load(own("bare.csv", options={"scenario.label_column": 4, "scenario.columns.1": "ignore"}).folder)
    frame[2:3].drop(columns="label").to_csv("one.csv", index=False, header=False)
    assert ([answer.label for answer in model.predict("one.csv")], len(model.predict("bare.csv"))) == (["oak"], 150)
    assert len(content("bare.csv", header=True, label_column="ash")[1][0][1]) == 119


@pytest.mark.slow
def test_series_as_rows_give_what_an_array_gives():
    y = np.arange(60) % 3
    waves = np.sin((0.3 + 0.4 * y[:, None]) * np.arange(32) + np.arange(60)[:, None]).round(3)
    np.savez("waves.npz", x=waves, y=y)
    saved(pd.DataFrame(waves).add_prefix("t").assign(label=y), "waves.csv")
    assert content("waves.csv", medium="series") == content("waves.npz", medium="series")
    model = cl_bench.load(own("waves.csv", options={"scenario.medium": "series"}).folder)
    assert [answer.label for answer in model.predict("waves.csv")] == list(map(str, y))


def test_a_model_of_text_takes_one_text_to_a_line():
    model = cl_bench.load(own(saved(queries(["bank", "rain"]), "q.csv"), **word_encoder()).folder, plugins="words.py")
    lines = [f'"Hello, {topic} {topic} {topic}1' for topic in ("bank", "rain") * 5]
    Path("lines.txt").write_text("\n".join(lines))
    assert [one.score for one in model.predict("lines.txt")] == [one.score for one in model.predict(lines)]


def test_a_test_file_without_labels_is_left_for_predict(cli):
    Path("contest").mkdir()
    saved(trees(), "contest/train.csv")
    saved(trees().drop(columns="label"), "contest/test.csv")
    saved(trees()[["label"]], "contest/sample_submission.csv")
    assert "has no labels. Give it to predict" in cli("run --data contest").err
    assert content("contest") == content("contest/train.csv")


def test_a_class_that_only_the_test_file_has_is_examined_as_unknown():
    Path("new").mkdir()
    saved(trees().query("label != 'oak'"), "new/train.csv")
    saved(trees(1), "new/test.csv")
    record = own("new")
    (source,) = next(iter(record.open_set.values())).by_source.values()
    assert (record.scenario.classes, source.kind, source.samples, source.auroc > 0.95) == (
        ["ash", "elm"],
        "near",
        50,
        True,
    )


@pytest.mark.parametrize("scenario", ["split", "online", "discover"])
def test_classes_of_one_row_are_learned_and_named(cli, scenario):
    rare = pd.DataFrame({"weight": [50, 60], "noise": 0, "label": ["aa", "ab"]})
    result = cli(
        f"run --scenario {scenario} --set strategy.features=140 --json --data",
        saved(pd.concat([trees(), rare]), "tail.csv"),
    )
    assert "no figure covers them: aa, ab" in result.err
    assert json.loads(result.out)["metrics"]["final_accuracy"] is not None


def test_what_would_take_all_the_memory_is_refused(refused):
    Path("cell.csv").write_text("a,label\n" + "x" * 10_000_001 + ",y\n")
    assert "10,000,000 characters" in refused("run --data cell.csv")
    Path("quote.csv").write_text('a,label\n"p,q",y\n"x,y\nz,y\nw,"y" z\n')
    assert "quotation marks" in refused("run --data quote.csv")
    Path("bomb.csv.gz").write_bytes(gzip.compress(b"1,a\n" * 2**22, 9) * 64)
    assert "200 times its size" in refused("run --data bomb.csv.gz")
    trees().to_excel("stray.xlsx", index=False)
    book = openpyxl.load_workbook("stray.xlsx")
    book.active["XFD1048576"] = 1
    book.save("stray.xlsx")
    assert "stray cell at XFD1048576" in refused("run --data stray.xlsx")
