"""The two HTML pages, in a real browser."""

import re
from pathlib import Path

import numpy as np
import pytest

import cl_bench
from cl_bench.reporting.html.report import write_report
from support.browser import evaluate, in_a_browser
from support.records import variant, write_records
from support.runs import Stateless, run, with_plugins

ODD = "<script>document.title='x'</script> $\\bad{$ & _é"


@in_a_browser
def test_the_leaderboard_sorts_by_column_and_plots_the_trade_offs(record, cli):
    entries = [("b", 0.9, 100), (ODD, 0.5, 20), ("c", 0.7, 3), ("d", 0.6, None)]
    contents = [
        variant(record, accuracy=a, **{"strategy.name": name, "cost.stored_samples": n}) for name, a, n in entries
    ]
    cli("leaderboard --format html --output board.html", write_records(Path("runs"), contents))
    script = """
        const names = () => all("tbody tr").map((row) => row.cells[1].textContent);
        const sort = (title) => (all("th button").find((button) => button.textContent == title).click(), names());
        return [names(), sort("stored"), sort("stored"), sort("strategy"), all("img").map((image) => image.alt)];
    """
    assert evaluate("board.html", script) == [
        ["b", "c", "d", ODD],
        ["c", ODD, "b", "d"],
        ["b", ODD, "c", "d"],
        [ODD, "b", "c", "d"],
        [
            f"Accuracy {rest}"
            for rest in (
                "along the stream",
                "on the first experience",
                "against FLOPs",
                "against memory",
                "against time",
            )
        ],
    ]


@in_a_browser
def test_the_report_shows_the_matrix_detection_and_replay(record, cli):
    cli("report", record.folder, "--output report.html")
    script = 'return [all("#matrix td").map((cell) => cell.textContent), all("img").map((image) => image.alt)]'
    cells, pictures = evaluate("report.html", script)
    assert cells == ["-" if value is None else f"{100 * value:.1f}" for row in record.accuracy_matrix for value in row]
    assert {
        "Accuracy along the stream",
        "evt: ROC after the last experience",
        "evt: scores after the last experience",
        "evt: detection along the stream",
    } <= set(pictures)
    assert sum(bool(re.fullmatch(r"\d: [\d.]+%", title)) for title in pictures) == 130


def test_limix_and_a_strangers_plugin_add_their_own_figures(cli):
    class Draws(Stateless):
        def artifacts(self):
            yield cl_bench.Artifact(
                name="../" + ODD, values=np.array([[1.0, np.nan, 3]]), captions=[ODD], axes=(ODD, ODD)
            )

    page = Path(cli("report", run("limix").folder).out.strip()).read_text()
    assert "Component growth" in page
    assert "how far each new task is from each component" in page
    record = run(with_plugins(Draws()))
    page = Path(cli("report", record.folder).out.strip()).read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert (record.folder / record.artifacts[0].file).parent == record.folder / "artifacts"


def test_a_report_of_a_bare_record_says_which_figures_are_missing(record, cli):
    result = cli("report", write_records(Path("runs"), [variant(record)]) / "0")
    assert result.code == 0
    assert "is missing or damaged" in result.err
    assert "evt: detection along the stream" in Path("runs/0/report.html").read_text()


@in_a_browser
def test_the_leaderboard_filters_switches_and_explains_twenty_methods(record, cli):
    contents = []
    for i in range(20):
        changes = {"strategy.name": f"m{i:02}", "strategy.privileges": ["past_data"] * (i == 7)}
        changes |= {"metrics.balanced_accuracy": None if i == 0 else i / 100, **({"open_set": {}} if i == 19 else {})}
        contents.append(variant(record, accuracy=0.9 - i / 50, **changes))
    cli("leaderboard --output board.html --figure stream", write_records(Path("runs"), contents))
    script = """
        const rows = () => all("tbody tr").filter((row) => row.offsetHeight);
        const names = () => rows().map((row) => row.cells[1].textContent.slice(0, 3));
        const set = (id, value) => {
            const control = document.getElementById(id);
            control.value = value;
            for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind));
            return names();
        };
        const column = (key) => document.querySelector(`th[data-key=${key}]`);
        const cells = (key) => rows().map((row) => row.cells[column(key).cellIndex].textContent);
        const found = {ranked: names(), hidden: column("balanced_accuracy").hidden};
        found.named = set("method", "M01, m12"), set("method", "");
        found.privileged = set("privilege", "past_data");
        found.plain = set("privilege", "").length, set("privilege", "*");
        found.balanced = set("metric", "balanced_accuracy"), found.shown = !column("balanced_accuracy").hidden;
        set("metric", "final_accuracy"), set("scorer", "entropy");
        found.entropy = [cells("auroc")[0], cells("auroc")[19], cells("scorer")[0], names()[7]];
        const frame = document.querySelector(".scroll"), name = rows()[0].cells[1];
        frame.scrollLeft = 9999;
        const left = (element) => element.getBoundingClientRect().left;
        found.sticky = frame.scrollLeft > 0 && left(name) >= left(frame) - 1;
        name.querySelector("button").click();
        found.command = document.querySelector(":popover-open pre").textContent.slice(0, 27);
        found.contents = all("nav a").map((link) => Boolean(document.querySelector(link.getAttribute("href"))));
        return found;
    """
    found, names = evaluate("board.html", script), [f"m{i:02}" for i in range(20)]
    assert found == {
        "ranked": [*names[:7], *names[8:], "m07"],
        "hidden": True,
        "named": ["m01", "m12"],
        "privileged": ["m07"],
        "plain": 19,
        "balanced": names[::-1],
        "shown": True,
        "entropy": [f"{record.open_set['entropy'].auroc:.3f}", "-", "entropy", "m07"],
        "sticky": True,
        "command": "cl-bench run --strategy m00",
        "contents": [True, True],
    }


def test_a_report_has_the_loss_the_logged_numbers_its_terms_and_limixs_reasons(cli):
    class Logs(Stateless):
        def after_forward(self, strategy, **kwargs):
            cl_bench.log("batch size", len(strategy.mb_x))

    page = Path(cli("report", run(with_plugins(Logs())).folder).out.strip()).read_text()
    assert all(part in page for part in ('alt="Training loss"', 'alt="batch size"', "<dt>forgetting</dt>"))
    page = Path(cli("report", run("limix").folder).out.strip()).read_text()
    assert len(re.findall(r"<li>Experience \d (?:added|reused) component \d", page)) == 4


def test_a_run_that_diverges_keeps_its_curve_and_names_the_step(cli):
    class Breaks(Stateless):
        def before_backward(self, strategy, **kwargs):
            strategy.loss *= float("nan") if strategy.clock.train_iterations >= 12 else 1

    with pytest.raises(cl_bench.RunError, match="at step 13"):
        run(with_plugins(Breaks()))
    page = Path(cli("report", next(Path("runs").rglob("diverged.json")).parent).out.strip()).read_text()
    assert ("at step 13" in page, 'alt="Training loss"' in page) == (True, True)


def test_a_report_under_another_suffix_is_still_a_page():
    record = run("finetune", options={"scenario.order": "digits"})
    with pytest.warns(UserWarning, match="The report is HTML"):
        assert write_report(record.folder, Path("report.json")).read_text().lower().startswith("<!doctype html")
