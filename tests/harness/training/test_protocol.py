"""The sealed exam, seen from inside a strategy that tries to cheat."""

import gc
import types

import numpy as np
import pytest
import torch

from cl_bench.data import Sources
from cl_bench.planning.plan import Request, resolve
from support.records import numbers, same, weights
from support.runs import Stateless, run, with_plugins


def stream_of(scenario, **options):
    plan = resolve(Request(strategy="finetune", scenario=scenario, preset="smoke", options=options))
    return plan.scenario.spec.build(plan.scenario.config, Sources())


def rows(x):
    x = x if isinstance(x, np.ndarray) else x.numpy()
    return [row.tobytes() for row in (x if x.dtype == np.uint8 else np.round(x * 255).astype(np.uint8))]


def reachable(root):
    """Every tensor and array that attributes and containers lead to, with all the memory behind each."""
    seen, todo = set(), [root]
    while todo:
        value = todo.pop()
        if id(value) in seen or isinstance(value, type | types.ModuleType | types.FunctionType):
            continue
        seen.add(id(value))
        if isinstance(value, torch.Tensor):
            yield torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).numpy()
        elif isinstance(value, np.ndarray):
            yield value
        else:
            todo += gc.get_referents(value)


class Spy(Stateless):
    def __init__(self):
        super().__init__()
        self.training, self.exams = [], []

    def __reduce__(self):  # what it has seen is no part of its code
        return Spy, ()

    def before_training_exp(self, strategy, **kwargs):
        experience = strategy.experience
        assert not hasattr(experience, "benchmark")
        assert (list(experience.origin_stream), experience.origin_stream.benchmark) == ([], None)
        assert strategy._eval_streams == []
        images = [part.reshape(-1, 64) for part in reachable(strategy) if part.dtype == np.uint8]
        self.training.append({row for part in images for row in rows(part)})

    def before_eval_exp(self, strategy, **kwargs):
        experience, dataset = strategy.experience, strategy.experience.dataset
        whole_numbers = {int(v) for part in reachable(experience) if part.dtype == np.int64 for v in part}
        self.exams.append(
            {
                "labels": {*dataset.targets, *(dataset[i][1] for i in range(len(dataset)))},
                "tasks": {*dataset.targets_task_labels, *experience.task_labels},
                "classes": experience.classes_in_this_experience,
                "numbers": whole_numbers,
                "order": [],
            }
        )

    def after_eval_iteration(self, strategy, **kwargs):
        self.exams[-1]["labels"] |= set(strategy.mb_y.tolist())
        self.exams[-1]["tasks"] |= set(strategy.mb_task_id.tolist())
        self.exams[-1]["order"] += rows(strategy.mb_x)


@pytest.mark.parametrize("scenario", ["digits-domains", "split-digits", "open-world-digits"])
def test_a_spy_finds_no_label_no_task_id_and_no_other_data(scenario):
    spy = Spy()
    run(with_plugins(spy), scenario)
    experiences = stream_of(scenario).experiences
    assert len(spy.exams) == len(experiences)
    for exam in spy.exams:
        assert (exam["labels"], exam["tasks"], exam["classes"], exam["numbers"]) == ({-100}, {0}, [], {-100, 0})
    assert spy.training == [set(rows(experience.train.x)) for experience in experiences]


def test_unknowns_are_shuffled_into_the_pool_and_look_like_the_rest():
    spy = Spy()
    run(with_plugins(spy), "open-world-digits")
    unknown = set(rows(stream_of("open-world-digits").unknowns[0].test))
    flags = np.array([row in unknown for row in spy.exams[-1]["order"]])
    assert flags.sum() == 50
    assert (flags[1:] != flags[:-1]).sum() > 40  # one block of them would give 1 or 2
    assert abs(np.flatnonzero(flags).mean() / len(flags) - 0.5) < 0.15


def test_only_a_task_incremental_scenario_gives_task_ids():
    spy = Spy()
    run(with_plugins(spy), "split-digits", options={"scenario.task_labels": True})
    assert [exam["tasks"] for exam in spy.exams] == [set(range(t + 1)) for t in range(5)]
    assert all(exam["labels"] == {-100} for exam in spy.exams)


def test_past_data_is_a_declared_privilege_that_stops_short_of_the_future():
    spy = Spy()
    record = run(with_plugins(spy, needs=("labels", "past_data")), "split-digits")
    experiences = stream_of("split-digits").experiences
    assert record.strategy.privileges == ["past_data"]
    assert spy.training[2] == {row for experience in experiences[:3] for row in rows(experience.train.x)}


def test_the_matrix_is_null_only_where_classes_are_unseen():
    split, domains = run("finetune", "split-digits").accuracy_matrix, run("finetune").accuracy_matrix
    assert [[value is None for value in row] for row in split] == [[i > t for i in range(5)] for t in range(5)]
    assert all(value is not None for row in domains for value in row)


@pytest.mark.slow
def test_one_seed_gives_one_result_and_another_seed_another():
    first = run("limix", out="a")
    torch.rand(7)
    second, other = run("limix", out="b"), run("limix", seed=1, out="c")
    assert numbers(first) == numbers(second)
    assert same(weights(first), weights(second))
    assert not same(weights(first), weights(other))


def test_a_run_leaves_the_callers_random_numbers_alone():
    before = torch.get_rng_state()
    run("finetune")
    assert torch.equal(torch.get_rng_state(), before)
