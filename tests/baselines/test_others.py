import math

import numpy as np
import pytest
import torch

from cl_bench_baselines import scorers
from cl_bench_baselines.models.lda import default_shrinkage
from support.records import same, weights
from support.runs import Stateless, build, run
from support.samples import digits
from support.stock import stock_benchmark, stock_strategy

REHEARSAL = ("agem", "gdumb", "replay", "er-ace")
OPTIONS = {"train.epochs": 5, "train.memory": 100, "strategy.lr": 1e-3}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("si", {"strength": 1000}),
        ("lwf", {"alpha": 10}),
        ("ewc", {"strength": 1000}),
        *((name, {}) for name in REHEARSAL),
    ],
)
def test_each_baseline_keeps_more_of_the_first_experience_than_finetune(name, options):
    scenario = "split-digits" if name in REHEARSAL else "digits-domains"  # a penalty cannot hold classes apart
    stream = {"scenario.experiences": 2} if name in REHEARSAL else {"scenario.order": "digits,rotated"}
    shared = OPTIONS | stream | {"strategy.lr": 3e-3, "train.epochs": 10 if name in REHEARSAL else 5}
    ours = run(name, scenario, options=shared | {f"strategy.{key}": value for key, value in options.items()})
    assert ours.accuracy_matrix[-1][0] > run("finetune", scenario, options=shared).accuracy_matrix[-1][0] + 0.1
    assert ours.cost.stored_samples == (100 if name in REHEARSAL else 0)


@pytest.mark.parametrize(("name", "key"), [("si", "strength"), ("lwf", "alpha"), ("ewc", "strength")])
def test_that_difference_is_the_penalty_and_nothing_else(name, key):
    off = run(name, options=OPTIONS | {f"strategy.{key}": 0, "scenario.order": "digits,rotated"})
    assert same(weights(off), weights(run("finetune", options=OPTIONS | {"scenario.order": "digits,rotated"})))


@pytest.mark.parametrize("name", ["replay", "er-ace", "gdumb", "joint"])
@pytest.mark.slow
def test_rehearsal_and_the_ceiling_are_far_above_the_floor(name):
    options = OPTIONS | {"train.epochs": 12, "strategy.lr": 3e-3}
    assert run("finetune", "split-digits", options=options).metrics.final_accuracy < 0.3
    assert run(name, "split-digits", options=options).metrics.final_accuracy > 0.7


def test_er_ace_keeps_new_samples_from_pushing_old_classes_down():
    class Probe(Stateless):
        def before_backward(self, strategy, **kwargs):
            self.probabilities = strategy.mb_output.softmax(1)

    learner, probe = build("er-ace"), Probe()
    stock_strategy(learner.model, [*learner.plugins, probe], epochs=1).train(stock_benchmark(2).train_stream)
    real, replay = probe.probabilities.chunk(2)
    assert real[:, :5].sum() == 0
    assert replay.min() > 0


def test_patch_lda_predicts_the_same_for_any_order_of_classes():
    data, answers = digits(), []
    for order in (range(10), [7, 2, 9, 0, 4, 1, 8, 3, 6, 5]):
        torch.manual_seed(0)
        model = build("patch-lda", filters=24).model
        for part in (data.train.of_classes([label]) for label in order):
            model.step(torch.from_numpy(part.x) / 255, torch.from_numpy(part.y), None)
        answers.append(model(torch.from_numpy(data.test.x) / 255).argmax(1))
    assert torch.equal(*answers)
    assert (answers[0].numpy() == data.test.y).mean() > 0.97


def test_patch_lda_makes_one_pass_and_scores_with_its_own_novelty():
    record = run("patch-lda", "open-world-digits", options={"strategy.filters": 24, "train.batch_size": 1000})
    assert (record.cost.steps, record.cost.parameters) == (5, 0)
    assert record.open_set["novelty"].auroc > 0.95


def test_softmax_scorers_match_hand_values():
    logits = torch.tensor([[math.log(3), 0.0], [60.0, 0.0], [80.0, 0.0]])
    assert scorers.max_softmax(logits).tolist() == pytest.approx([math.log(0.25), -60, -80])
    assert float(scorers.entropy(logits)[0]) == pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25))


def test_patch_lda_shrinks_more_where_samples_are_few():
    assert default_shrinkage(2400, 12_000, patches=True) == 0.001
    assert default_shrinkage(2400, 1200, patches=True) == pytest.approx(0.08)
    assert default_shrinkage(512, 1024, patches=False) == 0.5

    noise, y = np.random.default_rng(0), np.arange(500) % 2
    x = noise.normal(size=(500, 100)) + 0.35 * y[:, None]
    np.savez("few.npz", x_train=x[:110], y_train=y[:110], x_test=x[110:], y_test=y[110:])
    default, least = (
        run("patch-lda", "split", data="few.npz", options={"strategy.shrinkage": s}) for s in (None, 1e-3)
    )
    assert default.metrics.final_accuracy > least.metrics.final_accuracy + 0.1
