"""The two HTML pages, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import cl_bench
from support import Stateless, run, variant, with_plugins, write_records

ODD = "<script>document.title='x'</script> $\\bad{$ & _é"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--user-data-dir=profile",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
in_a_browser = pytest.mark.skipif(BROWSER is None, reason="needs Chromium")


def evaluate(page, script):
    """Load a page, and return the value of `script` and whether all of its pictures are shown."""
    probe = f"""<script>addEventListener("load", () => {{
        const all = (selector) => [...document.querySelectorAll(selector)];
        const value = [(() => {{ {script} }})(), all("img").every((image) => image.naturalWidth > 0), document.title];
        document.body.innerHTML = "<pre id=value></pre>";
        document.getElementById("value").textContent = JSON.stringify(value);
    }})</script>"""
    text = Path(page).read_text()
    assert not re.search(r"""(src|href)=["'](?!data:)""", text)
    Path("probed.html").write_text(text + probe)
    command = [BROWSER, *FLAGS, "--dump-dom", Path("probed.html").resolve().as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=90, check=True).stdout
    value, shown, title = json.loads(html.unescape(re.search(r'<pre id="value">(.*?)</pre>', dom)[1]))
    assert shown
    assert title != "x"
    return value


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
            for rest in ("against memory", "against time", "along the stream", "on the first experience")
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
