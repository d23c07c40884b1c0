"""A metric is a function of a record, and a table can be ranked by any."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest

import cl_bench
from cl_bench.evaluation.builtin import forward_transfer, worst_case_accuracy
from cl_bench.storage.record import Probe
from support.runs import run

pytestmark = [pytest.mark.usefixtures("small_networks"), pytest.mark.filterwarnings("ignore")]
PLUGIN = '''
import cl_bench

@cl_bench.metric("first-error", higher_is_better=False)
def first_error(record):
    """The error on the first experience, in the end."""
    assert record.scenario.datasets  # which a brief reading leaves out
    return 1 - record.accuracy_matrix[-1][0]
'''


def open_world():
    options = {"train.memory": 100}
    return [run(name, "open-world-digits", scorers=["msp", "rmds"], options=options) for name in ("replay", "finetune")]


def test_an_added_metric_ranks_stored_runs_and_is_in_every_format(cli):
    expected = {record.name: 1 - record.accuracy_matrix[-1][0] for record in open_world()}
    Path("metric.py").write_text(PLUGIN)
    command = "leaderboard runs --plugin metric.py --rank-by first-error --format"
    (board,) = json.loads(cli(command, "json").out)
    assert [(row["name"], row["first-error"]["mean"]) for row in board["rows"]] == sorted(
        expected.items(), key=lambda p: p[1]
    )
    for form in ("table", "markdown", "csv", "latex", "html"):
        assert "first-error" in cli("leaderboard runs --plugin metric.py --format", form).out
    assert cl_bench.frame("runs", plugins="metric.py").set_index("name")["first-error"].to_dict() == expected
    shipped = json.loads(cli("leaderboard --with-reference --plugin metric.py --format json").out)
    assert sum(bool(row["first-error"]) for board in shipped for row in board["rows"]) > 100


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "pick"), [("first-error", min), ("oscr", max), ("fpr95", min)])
def test_tune_takes_any_metric_in_its_direction(metric, pick, cli):
    Path("metric.py").write_text(PLUGIN)
    flags = "--strategy replay --scenario open-world-digits --preset smoke --grid strategy.lr=0.00001,0.01 --json"
    found = json.loads(cli("tune --plugin metric.py", flags, "--metric", metric).out)
    best = pick(found["candidates"], key=lambda one: one["validation"])
    assert found["winners"]["replay-tuned"]["strategy"]["lr"] == float(best["options"]["strategy.lr"])


def test_a_new_metric_passes_its_checks_and_a_faulty_one_does_not(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert cli("plugin new weakest --kind metric").code == 0
    findings = cl_bench.check("weakest", plugins="weakest/cl_bench_plugin_weakest.py")
    assert {finding.status for finding in findings} == {"ok"}
    with pytest.raises(AssertionError, match="finite number"):
        cl_bench.check(cl_bench.Metric(name="words", summary="", compute=lambda record: "high"))


def test_a_number_in_the_details_can_be_shown(cli):
    record = run("limix", options={"train.epochs": 1})
    (board,) = json.loads(cli("leaderboard runs --metric details.components --format json").out)
    assert board["rows"][0]["details.components"]["mean"] == record.details["components"]
    assert cl_bench.frame()["details.components"].tolist() == [record.details["components"]]


def test_open_world_tables_rank_by_an_open_set_metric_and_name_every_scorer(cli):
    records = {record.name: record for record in open_world()}
    (board,) = json.loads(cli("leaderboard runs --rank-by oscr --scorer msp --format json").out)
    assert [row["name"] for row in board["rows"]] == sorted(records, key=lambda n: -records[n].open_set["msp"].oscr)
    for by, rate in (("scorer", "auroc"), ("source", "detected")):
        rows = list(csv.DictReader(io.StringIO(cli("leaderboard runs --format csv --by", by).out)))
        assert {(row["strategy"], row["scorer"]) for row in rows} == {(a, b) for a in records for b in ("msp", "rmds")}
        for row in rows:
            result = records[row["strategy"]].open_set[row["scorer"]]
            known = row["source"] == "known inputs"
            assert float(row["mean"]) == (
                result.false_rejects if known else getattr(result.by_source.get(row["source"], result), rate)
            )
        assert all(cli(f"leaderboard runs --by {by} --format", form).code == 0 for form in ("table", "latex", "html"))
    across = cli("leaderboard runs --across-scenarios --metric auroc --format markdown").out
    assert "(rmds)" in across
    assert "(msp)" in across
    assert "ROC against" in cli("leaderboard runs --figure roc --format html").out
    assert cli("leaderboard runs --figure roc --output roc.png").code == 0
    assert "does not hold the scores" in cli("leaderboard --with-reference --figure roc --output none.png").err


@pytest.mark.parametrize("strategy", ["replay", "limix", "ncm", "avalanche:ER_ACE"])
def test_probes_change_no_result_and_no_cost(strategy):
    plain, probed = (run(strategy, "split-digits", probe_every=every) for every in (None, 3))
    apart = {"train_seconds", "eval_seconds", "peak_rss_bytes"}
    assert plain.accuracy_matrix == probed.accuracy_matrix
    assert plain.cost.model_dump(exclude=apart) == probed.cost.model_dump(exclude=apart)
    assert probed.probes[-1].accuracies == pytest.approx(probed.diagnostics["validation_accuracy_by_experience"])
    assert worst_case_accuracy(plain) is None
    assert "stability" in [artifact.name for artifact in probed.artifacts]


def test_worst_case_accuracy_and_forward_transfer_by_hand():
    record = run("ncm", "digits-domains")
    steps = [(1, [0.1]), (2, [0.5]), (2, [0.9, 0.2]), (3, [0.8, 0.7]), (3, [0.6, 0.75, 0.9])]
    record.probes = [Probe(step=0, experience=number, accuracies=values) for number, values in steps]
    assert worst_case_accuracy(record) == pytest.approx(0.9 / 3 + 2 / 3 * (0.5 + 0.7) / 2)
    record.accuracy_matrix = [[1, 0.3, 0], [1, 1, 0.5], [1, 1, 1]]
    assert forward_transfer(record) == pytest.approx(0.4 - 0.1)
    assert forward_transfer(run("ncm", "split-digits")) is None
