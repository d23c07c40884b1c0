"""A run's report, in a real browser."""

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
