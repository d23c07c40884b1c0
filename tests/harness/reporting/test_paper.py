"""From records to what a paper needs: one table across scenarios, figures, and a frame."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cl_bench
from cl_bench.plugin.registry import Registry
from cl_bench.reporting import rerun_command
from cl_bench.reporting.leaderboard import ranking
from cl_bench.reporting.plots import figures, plot_styles
from cl_bench.reporting.plots.charts import Charts
from cl_bench.reporting.plots.comparisons import Comparisons
from cl_bench.storage.collection import collect
from cl_bench.storage.record_reader import read_record
from support.records import variant, write_records
from support.runs import run

ACCURACIES = {"er": (0.9, 0.5), "λ-net": (0.8, 0.7), "ft": (0.2, 0.1)}


@pytest.fixture
def runs(record):
    """Three methods and a privileged one, on two scenarios, with two memories and two seeds."""
    contents = []
    for name, accuracies in (ACCURACIES | {"all": (0.95, 0.95)}).items():
        for scenario, accuracy in zip(("first", "second"), accuracies, strict=True):
            for memory, seed in np.ndindex(2, 2):
                changes = {"strategy.name": name, "scenario.name": scenario, "scenario.fingerprint": scenario}
                changes |= {"train.memory": (500, 2000)[memory], "drop": (1 - accuracy) / 4}
                changes |= {"strategy.privileges": ["past_data"] * (name == "all")}
                contents.append(variant(record, seed=seed, accuracy=accuracy + 0.02 * seed + 0.01 * memory, **changes))
    return write_records(Path("runs"), contents)


def test_settings_become_groups_of_columns_and_the_best_is_marked(runs, cli):
    assert cli("leaderboard runs --across-scenarios --output table.md").code == 0
    lines = [line.strip("| ").split(" | ") for line in Path("table.md").read_text().splitlines() if line[:1] == "|"]
    assert lines[0][1:] == [
        f"{name}, on pixels (train.memory={size})" for size in (500, 2000) for name in ("first", "second")
    ]
    assert [line[:3] for line in lines[2:]] == [
        ["er", "**91.0 ± 1.4**", "51.0 ± 1.4"],
        ["λ-net", "81.0 ± 1.4", "**71.0 ± 1.4**"],
        ["ft", "21.0 ± 1.4", "11.0 ± 1.4"],
        ["all (with past data)", "96.0 ± 1.4 †", "96.0 ± 1.4 †"],
    ]


@pytest.mark.parametrize("form", ["table", "markdown", "csv", "json", "latex", "html"])
def test_rows_are_chosen_and_renamed_in_every_format(form, runs, cli):
    flags = "--across-scenarios --metric final_accuracy --rows ft,er --rename er=Rehearsal --format"
    shown = re.sub(r"<script>.*?</script>", "", cli("leaderboard runs", flags, form).out, flags=re.DOTALL)
    assert ("Rehearsal" in shown, "-net" in shown) == (True, False)
    assert re.search(r"\bft\b", shown).start() < shown.index("Rehearsal")


def test_a_lower_figure_is_the_better_one_where_that_is_so(record, cli):
    contents = [variant(record, accuracy=0.5, drop=f, **{"strategy.name": n}) for n, f in (("a", 0.3), ("b", 0.1))]
    shown = cli(
        "leaderboard --across-scenarios --metric forgetting --format json", write_records(Path("runs"), contents)
    )
    assert {row["name"]: row["cells"][0]["standing"] for row in json.loads(shown.out)["rows"]} == {
        "a": "behind",
        "b": "best",
    }


def test_the_latest_version_is_shown_by_default(record, cli):
    versions = [(2, "old"), (2, "new"), (1, "late")]
    contents = [
        variant(record, accuracy=i / 10, **{"strategy.version": version, "strategy.provider.code": code})
        for i, (version, code) in enumerate(versions)
    ]
    for i, file in enumerate(sorted(write_records(Path("runs"), contents).rglob("result.json"))):
        os.utime(file, (i, i))
    command = "leaderboard runs --across-scenarios --format json"
    assert [row["cells"][0]["mean"] for row in json.loads(cli(command).out)["rows"]] == [0.1]
    assert len(json.loads(cli(command, "--all-versions").out)["rows"]) == 3


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
def test_the_latex_compiles_with_a_label_minus_signs_and_any_name(runs, cli):
    cli("leaderboard runs --across-scenarios --metric backward_transfer --output table.tex --rename ft=[模型]é_ő")
    table = Path("table.tex").read_text()
    assert all(part in table for part in (r"\label{tab:", r"\textbf{$-$2.5", "$-$5.0", r"$\lambda$-net"))
    start = r"\documentclass{article}\usepackage{booktabs,adjustbox}\begin{document}"
    Path("paper.tex").write_text(start + r"\input{table}\end{document}")
    result = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stdout[-600:]


@pytest.mark.slow
def test_the_suffix_chooses_the_format(runs, record, cli, refused):
    assert cli("leaderboard runs --rows er --figure stream,flops,train.memory --output figures.pdf").code == 0
    assert b"/Count 10" in Path("figures.pdf").read_bytes()
    cli("leaderboard runs --figure train.memory --output figure.PNG")
    assert Image.open("figure.PNG").format == "PNG"
    cli("report", record.folder, "--output report.pdf")
    assert Path("report.pdf").read_bytes().startswith(b"%PDF")
    assert ".tex" in refused("leaderboard runs --output table.docx")
    assert "Did you mean train.memory" in refused("leaderboard runs --figure train.memroy --output figure.pdf")
    assert "Did you mean forgetting" in refused("leaderboard runs --metric forgeting")
    assert "No row is called" in refused("leaderboard runs --rows nobody")


def test_a_metric_is_plotted_against_a_key_and_a_method_keeps_its_look(runs):
    pictures = Comparisons(ranking.rank(collect([runs])), wanted=["stream", "train.memory"]).every()
    seen = set()
    for axes in (picture.figure.axes[0] for picture in pictures):
        legend = axes.get_legend()
        pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
        seen |= {(text.get_text(), line.get_color(), line.get_marker()) for text, line in pairs}
    assert sorted(name for name, *_ in seen) == ["all", "er", "ft", "λ-net"]
    assert pictures[-2].figure.axes[0].lines[0].get_xydata() == pytest.approx(np.array([[500, 91], [2000, 92]]))
    assert len(pictures[0].figure.axes[0].collections) == 4  # a band of spread for each


def test_the_users_own_method_stands_out(record):
    mine = variant(record, **{"strategy.name": "mine", "strategy.provider.distribution": None})
    boards = ranking.rank(collect([write_records(Path("runs"), [variant(record), mine])]))
    for picture in Comparisons(boards, wanted=["stream", "flops"]).every():
        legend = picture.figure.axes[0].get_legend()
        pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
        found = {text.get_text(): (text.get_fontweight(), line.get_markersize()) for text, line in pairs}
        assert found == {"mine": ("bold", 8), "openvae": ("normal", 5)}


def test_times_from_different_machines_are_not_plotted_together(record):
    machines = {"a": ["one"], "b": ["one"], "c": ["two"], "both": ["one", "one", "two", "two"]}
    contents = [
        variant(
            record,
            seed=seed,
            **{"strategy.name": name, "environment.processor": processor, "cost.train_seconds": seed + 1},
        )
        for name, own in machines.items()
        for seed, processor in enumerate(own)
    ]
    boards = ranking.rank(collect([write_records(Path("runs"), contents)]))
    assert [chart.series["both"][0][0] for chart in Charts(boards, ["time"]).of_board(0)] == [1.5, 3.5]
    pictures = Comparisons(boards, wanted=["time"]).every()
    found = {
        axes.get_xlabel().split(", ")[1]: [text.get_text() for text in axes.get_legend().get_texts()]
        for axes in (picture.figure.axes[0] for picture in pictures)
    }
    assert {where: sorted(names) for where, names in found.items()} == {
        "on one": ["a", "b", "both"],
        "on two": ["both", "c"],
    }


@given(st.sets(st.text(max_size=6), max_size=140))
def test_no_two_names_share_a_look(names):
    found = plot_styles.looks(names)
    assert len({tuple(look.values()) for look in found.values()}) == len(names)
    assert len({look["color"] for look in found.values()}) == min(len(names), len(plot_styles.COLOURS))


def test_a_single_source_is_not_hidden_under_its_mean(record):
    picture = figures.detection("evt", record.open_set["evt"], figures.source_looks(record))
    names = [text.get_text() for text in picture.figure.axes[0].get_legend().get_texts()]
    assert sorted(names) == ["photo-patches", "untaught classes"]


def test_the_frame_has_a_row_for_each_run_with_its_options_and_figures(runs):
    frame = cl_bench.frame(runs)
    means = frame[frame.strategy == "er"].groupby(["scenario", "train.memory"]).final_accuracy.mean()
    assert (len(frame), frame.table.nunique(), frame.mse.dtype) == (32, 4, float)
    assert means.tolist() == pytest.approx([0.91, 0.92, 0.51, 0.52])


@pytest.mark.parametrize(("strategy", "scenario"), [("replay", "open-world-digits"), ("ncm", "discover-digits")])
def test_a_rows_command_repeats_its_run(strategy, scenario, cli):
    record = run(strategy, scenario, seed=3, options={"train.memory": 70})
    result = cli(*shlex.split(rerun_command.command(record, Registry()))[1:], "--device cpu")
    assert "already finished" in result.err


def test_the_command_of_an_older_run_turns_off_what_was_added_since():
    record = read_record(Path(__file__).parents[2] / "fixtures/format-1/openvae")
    words = rerun_command.command(record, Registry()).split()
    assert {"openvae-plus", "strategy.residual=0.0", "scorer.evt-plus.refit=false"} < set(words)
    assert not any(word.startswith(("strategy.space", "scenario.encoder=patches")) for word in words)
