"""Who is ranked, and which marks a row gets."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cl_bench.reporting.leaderboard import reference
from cl_bench.reporting.leaderboard.consistency import contradiction
from cl_bench.reporting.leaderboard.significance import difference
from support.records import seeds, variant, write_records

BEST = [0.995, 0.994, 0.996]
ROWS = {
    "best": BEST,
    "level": [0.992, 0.9912, 0.9928],
    "near": [0.994],
    "wide": [0.996, 0.985, 0.996],
    "steady": [0.983, 0.983, 0.983],
    "noisy": [0.9, 0.794, 0.832],
}


def runs(record, rows=ROWS):
    return [content for name, accuracies in rows.items() for content in seeds(record, name, accuracies)]


def test_a_row_is_level_only_if_the_whole_interval_of_its_difference_is_within_a_point(record, boards):
    (board,) = boards(runs(record) + seeds(record, "ceiling", [1, 1], **{"strategy.privileges": ["past_data"]}))
    assert [(row["name"], row["rank"], row["standing"]) for row in board["rows"]] == [
        ("best", 1, "best"),
        ("near", 2, "untested"),
        ("wide", 3, "behind"),
        ("level", 4, "tied"),
        ("steady", 5, "behind"),
        ("noisy", 6, "behind"),
        ("ceiling", None, "privileged"),
    ]
    # The differences are -0.003, -0.0028 and -0.0032, and Student's t for two degrees of freedom is 4.303.
    assert board["rows"][3]["difference"] == pytest.approx([-0.003497, -0.002503], abs=1e-6)
    assert board["rows"][0]["final_accuracy"] == pytest.approx({"mean": 0.995, "std": 0.001})


def test_a_further_row_changes_no_other_rows_mark(record, boards):
    more = {f"m{i}": [0.1 * i, 0.9, 0.2] for i in range(6)}
    few, many = (
        {row["name"]: row["standing"] for row in boards(runs(record, own))[0]["rows"]} for own in (ROWS, ROWS | more)
    )
    assert few.items() < many.items()


@given(
    st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=3, max_size=8).filter(
        lambda pairs: len({a - b for a, b in pairs}) > 1
    )
)
def test_the_interval_of_a_difference_agrees_with_scipy(pairs):
    first, second = zip(*pairs, strict=True)
    found = difference(dict(enumerate(first)) | {99: 1.0}, dict(enumerate(second)))
    assert found == pytest.approx(tuple(stats.ttest_rel(first, second).confidence_interval()))


def test_no_interval_runs_past_what_an_accuracy_can_be(record, boards):
    (board,) = boards(runs(record, {"high": [0.99, 0.95], "middle": [0.5, 0.51, 0.52], "low": [0.01, 0.05]}))
    high, middle, low = (row["interval"] for row in board["rows"])
    assert (high[1], low[0]) == (1, 0)
    assert middle == pytest.approx(stats.t.interval(0.95, 2, 0.51, stats.sem([0.5, 0.51, 0.52])))


@pytest.mark.parametrize("flags", ["", "--across-scenarios"])
def test_only_the_best_mean_is_bold_and_both_kinds_of_table_have_the_same_marks(record, cli, flags):
    shown = cli("leaderboard --format markdown", write_records(Path("runs"), runs(record)), flags).out
    lines = {name: next(line for line in shown.splitlines() if f"| {name} |" in line) for name in ROWS}
    marked = [[name for name, line in lines.items() if mark in line] for mark in ("**99.5", "\\*", "?")]
    assert (marked, shown.count("**")) == ([["best"], ["level"], ["near"]], 2)


def test_rows_are_limited_to_a_budget_and_the_best_at_each_cost_is_marked(record, boards, refused):
    spent = {"big": (0.9, 9e6, 1e9), "wasteful": (0.7, 8e6, 5e9), "small": (0.8, 1e6, 2e9), "hidden": (0.5, None, None)}
    contents = [
        variant(record, accuracy=a, **{"strategy.name": name, "cost.state_bytes": size, "cost.train_flops": flops})
        for name, (a, size, flops) in spent.items()
    ]
    assert {row["name"]: row["best_at"] for row in boards(contents)[0]["rows"]} == {
        "big": ["state_bytes", "train_flops"],
        "small": ["state_bytes"],
        "wasteful": [],
        "hidden": [],
    }
    for flags, names in (("--max-bytes 8MB", ["small", "wasteful"]), ("--max-bytes 8e6 --max-flops 2G", ["small"])):
        assert [row["name"] for row in boards(contents, flags)[0]["rows"]] == names
    folder = write_records(Path("runs"), contents)
    assert "No row has spent so little" in refused("leaderboard --max-flops 1", folder)
    assert "A limit is a number" in refused("leaderboard --max-bytes lots", folder)


def test_a_row_counts_the_settings_that_were_tried_and_not_their_seeds(record, boards):
    trials = [
        variant(record, seed=seed, examined_on="validation", **{"strategy.name": "best", "strategy.config.lr": lr})
        for lr in (0.1, 0.2, 0.3)
        for seed in (0, 1)
    ]
    (board,) = boards(runs(record, {"best": BEST, "other": [0.5]}) + trials)
    assert [row["trials"] for row in board["rows"]] == [3, 0]


@pytest.mark.parametrize(
    "changes",
    [
        {"metrics.final_accuracy": 0.999},
        {"metrics.final_accuracy": 0.500001},
        {"metrics.final_accuracy": 0.999, "changes.latest": "edit"},
        {"metrics.forgetting": -0.1},
        {"metrics.average_incremental_accuracy": 0.6},
        {"metrics.pooled_accuracy": 0.6},
        {"metrics.anytime_accuracy": 0.9},
        {"open_set.evt.auroc": 0.0123},
        {"accuracy_matrix": [[0.5]]},
        {"by_experience.accuracy": []},
        {"cost.train_flops": -1},
    ],
    ids=str,
)
def test_a_record_that_contradicts_itself_is_not_ranked(record, cli, changes):
    forged = variant(record, accuracy=0.5, **{"strategy.name": "forged"}, **changes)
    write_records(Path("runs"), [forged, variant(record, accuracy=0.4)])
    honest, last = json.loads(cli("leaderboard runs --format json").out)[0]["rows"]
    assert (honest["rank"], last["rank"], "contradicts itself" in last["reason"]) == (1, None, True)
    assert cli("leaderboard runs --output page.html").code == 0


def test_no_stored_record_contradicts_itself():
    assert [record.path for record in reference.shipped() if contradiction(record)] == []
