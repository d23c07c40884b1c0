"""Labelling the groups of `discover` in their page."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

import cl_bench
from support.browser import evaluate, in_a_browser, opened
from support.runs import own
from support.samples import machines, saved

pytestmark = [in_a_browser, pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
ODD = '=new, "odd" </script> é'
SCRIPT = """
const before = document.getElementById("save").disabled, known = all("#classes option").map(option => option.value);
const [first] = all("section"), box = first.querySelector(".asked .drop"), input = first.querySelector(".label");
input.value = %s;
input.dispatchEvent(new Event("change", {bubbles: true}));
box.click();
let saved, name;
window.Blob = class { constructor([text]) { saved = text; } };
URL.createObjectURL = () => "#";
HTMLAnchorElement.prototype.click = function () { name = this.download; };
document.getElementById("save").click();
return {before, known, name, saved, dropped: +box.value, progress: document.getElementById("progress").textContent};
"""


def test_the_page_saves_a_sheet_that_learn_reads():
    record = own(machines().replace("worn", "<b>worn"), "ncm")
    pool = machines(("idle", "burnt", "wet"), seed=1).drop(columns="label").assign(note='say "hi",\n</script>')
    sheet = cl_bench.discover(record.folder, saved(pool, "pool.csv"), labels=2, output="found")
    written = pd.read_csv(sheet)
    found = evaluate("found/groups.html", SCRIPT % json.dumps(ODD).replace("<", "\\u003c"))
    assert (found["before"], found["known"], found["name"]) == (True, ["<b>worn", "idle", "loaded"], "groups.csv")
    assert found["progress"] == "1 of 2 groups labelled, 1 new classes, 1 samples dropped"
    Path(sheet).write_bytes(found["saved"].encode())
    pd.testing.assert_frame_equal(pd.read_csv(sheet)[pool.columns], written[pool.columns])
    rows = list(csv.DictReader(sheet.open(encoding="utf-8-sig", newline="")))
    assert ([row["label"] for row in rows if row["label"]], rows[found["dropped"] - 2]["group"]) == ([f"'{ODD}"], "")
    new = cl_bench.learn(record.folder, sheet, quiet=True)
    data = new.scenario.datasets[-1]
    assert (new.scenario.classes[-1], data.train + data.test) == (ODD, (written.group == 1).sum() - 1)


def test_a_label_outlasts_a_reload_and_takes_the_spelling_of_a_known_class():
    pool = machines(("idle", "burnt", "wet"), seed=1).drop(columns="label")
    cl_bench.discover(own(machines(), "ncm").folder, saved(pool, "pool.csv"), labels=2, output="found")
    with opened("found/groups.html") as page:
        page.locator(".label").first.fill(" Idle")
        page.keyboard.press("Tab")
        page.reload()
        found = [page.locator(".label").first.input_value(), page.evaluate("labels().get(1)")]
        found.append(page.locator("#progress").text_content())
    assert found == [
        " Idle",
        "idle",
        "1 of 2 groups labelled, 0 new classes, 0 samples dropped",
    ]
