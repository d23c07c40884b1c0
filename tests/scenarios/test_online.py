"""Streams with one pass and no boundaries."""

from pathlib import Path

import numpy as np
import pytest

import cl_bench
from cl_bench.planning.plan import Request, resolve
from cl_bench.training.job import build_scenario
from support.processes import interrupted
from support.records import numbers
from support.runs import Stateless, run, with_plugins
from support.samples import write_named_datasets

SHORT = {"scenario.exams": 4, "train.backbone": "mlp"}


def online(strategy, options=SHORT, **rest):
    return run(strategy, "online", data="digits", options=options, **rest)


def labels_in_turn(scenario):
    write_named_datasets(Path("data"), train=2000)
    stream, _ = build_scenario(resolve(Request(strategy="ncm", scenario=scenario)))
    assert np.ptp([len(e.train) for e in stream.experiences]) <= 1
    return np.concatenate([e.train.y for e in stream.experiences])


def test_classes_come_in_turn_and_only_blurry_ones_come_again():
    assert (np.diff(labels_in_turn("online-mnist") // 2) >= 0).all()
    y = labels_in_turn("blurry-mnist")
    spans = [np.ptp(np.flatnonzero(y == label)) / len(y) for label in range(10)]
    assert max(spans[:5]) < 0.3 < 0.7 < min(spans[5:])


def test_the_learner_gets_small_batches_once_with_no_sign_of_a_task():
    seen = []

    class Watch(Stateless):
        def before_training_exp(self, strategy, **kwargs):
            seen.append((len(strategy.experience.dataset), tuple(strategy.experience.task_labels)))

    record = online(with_plugins(Watch()))
    sizes, tasks = zip(*seen, strict=True)
    assert (max(sizes) <= 11, set(tasks), record.cost.passes) == (True, {(0,)}, 1)
    assert sum(sizes) == sum(experience.train for experience in record.scenario.experiences)
    assert record.metrics.anytime_accuracy == pytest.approx(np.mean([s.all for s in record.by_experience["accuracy"]]))


@pytest.mark.parametrize(
    "strategy",
    ["ncm", "er-ace", *(pytest.param(n, marks=pytest.mark.slow) for n in ("replay", "derpp", "mir", "patch-lda"))],
)
def test_a_method_remembers_and_resumes_exactly(strategy, small_networks):
    options = SHORT | ({"strategy.filters": 8} if strategy == "patch-lda" else {})
    whole = online(strategy, options, out="whole")
    with interrupted(after=2):
        online(strategy, options)
    assert numbers(online(strategy, options)) == numbers(whole)
    assert whole.metrics.final_accuracy > 0.55
    assert whole.overspent == []


@pytest.mark.parametrize("strategy", ["ewc", "icarl", "openvae", "limix", "joint"])
def test_a_method_that_needs_boundaries_is_refused(strategy):
    with pytest.raises(cl_bench.IncompatibleError, match="needs task boundaries"):
        online(strategy)
