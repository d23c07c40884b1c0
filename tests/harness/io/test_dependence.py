"""A split does not put the rows of one subject, or neighbouring moments, on both sides."""

import numpy as np
import pandas as pd
import pytest

import cl_bench
from cl_bench.data import Sources
from support.runs import own, small
from support.samples import machines, saved, write_image_folder

SMALL = small("analytic")


def subjects(count=60):
    """Ten rows for each, and a label that is arbitrary."""
    noise, subject = np.random.default_rng(0), np.arange(10 * count) // 10
    values = noise.normal(size=(count, 6))[subject] + 0.1 * noise.normal(size=(10 * count, 6))
    return pd.DataFrame(values.round(3), columns=list("abcdef")).assign(
        who=subject, label=np.where(subject % 2, "x", "y")
    )


def moments():
    noise = np.random.default_rng(0)
    frame = pd.DataFrame(noise.normal(size=(1200, 5)).cumsum(0).round(3), columns=list("abcde"))
    return frame.assign(
        time=pd.date_range("2021-03-01", periods=1200, freq="min"), label=noise.permutation(60).repeat(20) % 2
    )


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


FLATTERING = {
    "subjects in turn": subjects().drop(columns="who"),
    "a column of subjects": shuffled(subjects().rename(columns={"who": "Patient"})),
    "ids that begin alike": shuffled(
        subjects().assign(id=lambda f: f.pop("who").astype(str) + "_" + (f.index % 10).astype(str) + "t")
    ),
    "a log": moments().drop(columns="time"),
    "a log out of order": shuffled(moments()),
}


@pytest.mark.parametrize("kind", FLATTERING)
def test_arbitrary_labels_cannot_be_told_unless_rows_are_split_at_random(kind, cli):
    file = saved(FLATTERING[kind], "rows.csv")
    assert own(file, options=SMALL).metrics.pooled_accuracy < 0.75
    assert own(file, options=SMALL | {"scenario.split_by": "none"}).metrics.pooled_accuracy > 0.8
    assert "Held out are " in cli("run --strategy ncm --data", file).err


def test_a_named_column_keeps_each_group_on_one_side():
    ((_, data),), _ = Sources().own([saved(shuffled(subjects()), "rows.csv")], split_by="who")
    parts = [set(part.x[:, 6]) for part in (*data.train.split(data.validation_share), data.test)]
    assert list(map(len, parts)) == [38, 10, 12]
    assert len(set.union(*parts)) == 60


def test_files_are_split_by_a_column_of_their_table(tmp_path):
    files = sorted(write_image_folder(tmp_path / "digits", {0: "zero", 1: "one"}).rglob("*.png"))
    frame = pd.DataFrame({"file": files, "label": [file.parent.name for file in files], "writer": np.arange(60) % 5})
    ((_, data),), _ = Sources().own([saved(frame, "files.csv")])
    assert (len(set(data.test.groups)), len(data.test)) == (1, 12)


@pytest.mark.parametrize("order", [[], ["label"], ["heat"], ["label", "power"]], ids=str)
def test_independent_rows_are_split_at_random_however_they_are_sorted(order):
    frame = machines(each=200).assign(twice=lambda f: 2 * f.heat + 0.01 * f.noise).sort_values(order)
    ((_, data),), _ = Sources().own([saved(frame.assign(id=range(600)), "rows.csv")])
    assert data.train.groups is None


@pytest.mark.parametrize(("column", "cause"), [("whom", "no column"), ("label", "three groups")])
def test_a_column_that_cannot_split_is_refused(column, cause):
    with pytest.raises(cl_bench.UsageError, match=cause):
        own(subjects(), options={"scenario.split_by": column})


def test_a_run_names_the_columns_that_give_the_label_away(cli):
    frame = machines().assign(soil=["wet", "dry"] * 90, light=["sun", "sun", "shade", "shade"] * 45)
    frame["label"] = frame.soil + frame.light
    assert set(own(frame, options=SMALL).relies_on) == {"soil", "light"}
    assert "It relies most on " in cli("run --strategy ncm --data", saved(frame, "parts.csv")).out
