import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cl_bench.storage.record_reader import read_record
from support.records import seeds, variant, write_records

ODD = "=A1|<b>x</b> & 50% $_^ ~#{\\input} *[red] é\x1b[2J"


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("train.epochs", 99, "train.epochs=99"),
        ("train.lr", 0.1, "train.lr=0.1"),
        ("protocol", 3, "protocol=3"),
        ("scenario.fingerprint", "x", "data="),
        ("scenario.version", 2, "version=2"),
    ],
)
def test_only_like_is_ranked_with_like(record, boards, key, value, shown):
    found = boards([variant(record), variant(record, seed=1, **{key: value})])
    assert len(found) == 2
    assert any(shown in board["title"] for board in found)


@pytest.mark.parametrize(
    ("key", "value", "shown"),
    [
        ("strategy.config.lr", 0.5, "openvae (lr=0.5)"),
        ("strategy.provider.code", "x", "code="),
        ("strategy.version", 9, "code="),
    ],
)
def test_a_row_is_one_config_and_one_code(record, boards, key, value, shown):
    (board,) = boards([variant(record), variant(record, seed=1, **{key: value})])
    assert len({row["name"] for row in board["rows"]}) == 2
    assert any(shown in row["name"] for row in board["rows"])


def test_a_copy_counts_once_a_tuning_run_never_and_damage_is_named(record, cli):
    write_records(Path("runs"), [variant(record), variant(record), variant(record, seed=1, examined_on="validation")])
    write_records(Path("runs/bad"), [[], variant(record, seed="x"), variant(record, format=99)])
    Path("runs/bad/result.json").write_text('{"format": 1, "stra')
    result = cli("leaderboard runs runs --format json")
    assert [row["seeds"] for board in json.loads(result.out) for row in board["rows"]] == [[0]]
    assert result.err.count("Skipping it") == 4
    assert "runs/bad/1/result.json is damaged at seed" in result.err
    assert "from a later cl-bench" in result.err


def test_a_row_shows_the_scorer_that_its_method_names_first_or_else_evt(record, boards):
    result = record.model_dump(mode="json")["open_set"]["evt"]
    runs = {"a": (["msp", "evt"], []), "b": (["msp", "evt", "novelty"], ["novelty", "msp"]), "c": (["energy"], ["knn"])}
    (board,) = boards(
        variant(
            record, **{"strategy.name": name, "strategy.scorers": own}, scorers=ran, open_set=dict.fromkeys(ran, result)
        )
        for name, (ran, own) in runs.items()
    )
    assert {row["name"]: row["scorer"] for row in board["rows"]} == {"a": "evt", "b": "novelty", "c": "energy"}


def test_a_refactoring_splits_neither_a_table_nor_a_row(record, boards):
    changes = dict.fromkeys(["environment.harness", "strategy.provider.package", "scenario.provider.code"], "other")
    (board,) = boards([variant(record), variant(record, seed=1, config_hash="other", **changes)])
    assert [row["seeds"] for row in board["rows"]] == [[0, 1]]


def test_one_seed_with_other_code_and_another_result_is_pointed_out(record, cli):
    write_records(Path("runs"), [variant(record), variant(record, accuracy=0.1, **{"strategy.provider.package": "x"})])
    assert "raise its version" in cli("leaderboard runs").err


@pytest.mark.parametrize("form", ["table", "markdown", "csv", "json", "latex", "html"])
def test_every_form_shows_the_costs_the_overrides_and_why_a_row_is_not_ranked(record, cli, form):
    costs = {"parameters": 123, "train_flops": 456e9, "stored_samples": 789, "state_bytes": 321_000_000}
    content = variant(record, overrides={"lr": 0.0625}, **{f"cost.{key}": value for key, value in costs.items()})
    shown = cli(f"leaderboard --format {form}", write_records(Path("runs"), [content])).out
    assert all(
        text in " ".join(shown.split()) for text in ("123", "456", "789", "321", "0.0625", "it stored 789 samples")
    )


def test_mistakes_are_refused(record, refused):
    write_records(Path("runs"), [variant(record)])
    Path("empty").mkdir()
    assert "no finished run" in refused("leaderboard empty")
    assert "does not exist" in refused("leaderboard absent")
    assert "no format" in refused("leaderboard runs --format xls")
    assert "No run has the scorer" in refused("leaderboard runs --scorer msp")
    assert "name of a run's record" in refused("leaderboard runs --format json --output runs/0/result.json")


@pytest.fixture
def odd(record):
    contents = seeds(record, "a", [0.5, 0.6], label=ODD, **{"scenario.name": ODD})
    return write_records(
        Path("runs"), contents + seeds(record, "b", [0.9], **{"scenario.name": ODD, "strategy.privileges": ["task_id"]})
    )


def test_names_stay_text_in_the_terminal_in_csv_and_in_markdown(odd, cli):
    spelled = ODD.replace("\x1b", "\\x1b")
    assert spelled in cli("leaderboard", odd).out
    row = next(csv.DictReader(io.StringIO(cli("leaderboard --format csv", odd).out)))
    assert (row["strategy"], float(row["final_accuracy_mean"])) == (f"'{spelled}", 0.55)
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").parse(cli("leaderboard --format markdown", odd).out)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text", "strong_open", "strong_close"}
    assert spelled in ("".join(child.content for child in cell) for cell in cells)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_table_compiles(odd, cli):
    assert cli("leaderboard --format latex --output table.tex", odd).code == 0
    document = r"\documentclass{article}\usepackage{booktabs,adjustbox}\begin{document}\input{table}\end{document}"
    Path("paper.tex").write_text(document)
    result = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stdout
    assert r"55.0 $\pm$ 7.1" in Path("table.tex").read_text()


def test_leaderboards_and_reports_need_neither_torch_nor_wandb(record):
    commands = [
        ["leaderboard", str(record.folder), "--format", "html"],
        ["report", str(record.folder), "--output", "a.html"],
    ]
    code = (
        f"import sys; from cl_bench.cli import invoke; assert not any(map(invoke, {commands}));"
        "assert not {'torch', 'avalanche', 'wandb'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout


def test_a_record_with_sorted_keys_keeps_its_first_scorer(record):
    content = variant(record, scorers=sorted(record.open_set, reverse=True))
    Path("result.json").write_text(json.dumps(content, sort_keys=True))
    assert list(read_record(Path("result.json")).open_set) == content["scorers"] != sorted(content["scorers"])
