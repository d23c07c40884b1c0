"""Discovery: what a policy is given, what it may ask, and what the record says of it."""

import csv
import gc
from pathlib import Path

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench.planning.plan import Request, resolve
from cl_bench.training.job import build_scenario
from support.processes import interrupted
from support.records import numbers
from support.runs import own, run
from support.samples import machines, saved


def discover(policy, strategy="ncm", **rest):
    return run(strategy, "discover-digits", policy=policy, **{"preset": "standard", **rest})


def test_half_the_classes_come_labelled_and_each_round_mixes_new_ones_with_unseen_old_samples():
    stream, _ = build_scenario(resolve(Request(strategy="ncm", scenario="discover-digits")))
    assert [e.labels for e in stream.experiences] == [[0, 1, 2, 3, 4], [5], [6], [7], [8], [9]]
    assert [e.train.labels for e in stream.experiences[1:]] == [list(range(n)) for n in range(6, 11)]
    assert list(stream.label_budgets) == [2] * 5
    plain, _ = build_scenario(resolve(Request(strategy="ncm", scenario="split-digits")))
    pools = [
        sorted(row.tobytes() for e in one.experiences for row in (*e.train.x, *e.validation.x))
        for one in (stream, plain)
    ]
    assert pools[0] == pools[1]


def test_groups_beat_random_questions_and_all_is_a_privilege(cli):
    cluster, random, everything = map(discover, ("cluster", "random", "all"))
    assert everything.metrics.final_accuracy >= cluster.metrics.final_accuracy > random.metrics.final_accuracy + 0.1
    assert (cluster.cost.labels_asked, cluster.metrics.classes_found, everything.strategy.privileges) == (
        10,
        1,
        ["all_labels"],
    )
    last = cluster.accuracy_matrix[-1]
    assert (cluster.metrics.old_accuracy, cluster.metrics.new_accuracy) == pytest.approx((last[0], np.mean(last[1:])))
    rows = [
        [row["rank"], row["strategy"]] for row in csv.DictReader(cli("leaderboard runs --format csv").out.splitlines())
    ]
    assert rows == [["1", "ncm + cluster"], ["2", "ncm + random"], ["", "ncm + all"]]
    page = Path(cli("report", cluster.folder).out.strip()).read_text()
    assert ("Old and new accuracy by round" in page, "Accuracy against the labels asked" in page) == (True, True)


def test_nothing_that_a_policy_can_reach_holds_the_labels_or_their_number():
    seen = []

    @cl_bench.policy("curious")
    def curious(round):
        todo, found, met = [vars(round) | {"model": None}], [], set()
        while todo:
            value = todo.pop()
            if id(value) not in met and not isinstance(value, type):
                met.add(id(value))
                found += (
                    [value] if isinstance(value, torch.Tensor | np.ndarray) and value.shape == (len(round),) else []
                )
                todo += gc.get_referents(value)
        first = round.ask(round.novelty.argsort()[-1:])
        seen.append(
            (
                [part.unique().tolist() for part in found if part is not round._answers],
                round.logits.shape[1],
                int(first),
            )
        )
        return round.answers

    discover(curious, options={"scenario.order_seed": 3})
    assert [(labels, outputs) for labels, outputs, _ in seen] == [([], 64)] * 5
    assert seen[0][2] <= 5  # a new class gets the next free label


@pytest.mark.parametrize(
    ("deed", "cause"),
    [
        (lambda round: round.ask(range(round.budget + 1)), "asked for 3 labels in a round, and may have 2"),
        (lambda round: torch.full((len(round),), 9), "a label that it was never given"),
        (lambda round: [0], "a whole number for each"),
        (lambda round: round.ask([-1]), "whole numbers from 0"),
        (lambda round: [part.mul_(1) for part in round.model.buffers()], "changed the model"),
    ],
)
def test_a_policy_that_breaks_a_rule_ends_the_run(deed, cause):
    with pytest.raises(cl_bench.RunError, match=cause):
        discover(cl_bench.Policy(name="rude", summary="", build=lambda *_: deed))


@pytest.mark.parametrize(
    "strategy", ["ncm", "replay", *(pytest.param(n, marks=pytest.mark.slow) for n in ("openvae", "limix"))]
)
def test_any_strategy_learns_from_a_policy_and_resumes_exactly(strategy, small_networks):
    whole = discover("cluster", strategy, preset="smoke", out="whole")
    with interrupted(after=3):
        discover("cluster", strategy, preset="smoke")
    assert numbers(discover("cluster", strategy, preset="smoke")) == numbers(whole)
    assert whole.metrics.classes_found > 0


def test_own_data_is_discovered_with_a_budget_of_ones_own():
    table = saved(machines(("a", "bb", "ccc", "dddd"), 80), "machines.csv")
    record = own(table, scenario="discover", options={"scenario.label_budget": 3})
    assert ([one.asked for one in record.rounds], record.metrics.new_accuracy) == ([3, 3], 1)


def test_the_scaffold_of_a_policy_passes_its_check(cli):
    assert cli("plugin new asker --kind policy").code == 0
    result = cli("plugin check asker --plugin asker/cl_bench_plugin_asker.py")
    assert result.code == 0, result.out
