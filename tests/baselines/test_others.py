import math

import numpy as np
import pytest
import torch

from cl_bench_baselines import er_ace, patch_lda, scorers
from cl_bench_baselines.options import PatchLDAConfig
from cl_bench_baselines.patch_lda import default_shrinkage
from support import Stateless, context, digits, run, same, stock_benchmark, stock_strategy, weights

OPTIONS = {"train.epochs": 5, "train.memory": 100, "strategy.lr": 1e-3}


@pytest.mark.parametrize("name", ["si", "lwf", "agem", "gdumb", "ewc", "replay", "er-ace"])
def test_each_baseline_differs_from_finetune(name):
    ours, plain = (run(strategy, "split-digits", options=OPTIONS) for strategy in (name, "finetune"))
    assert not same(weights(ours), weights(plain))
    assert ours.cost.stored_samples == (100 if name in ("agem", "gdumb", "replay", "er-ace") else 0)


@pytest.mark.parametrize(("name", "key"), [("si", "strength"), ("lwf", "alpha"), ("ewc", "strength")])
def test_that_difference_is_the_penalty_and_nothing_else(name, key):
    off = run(name, options=OPTIONS | {f"strategy.{key}": 0, "scenario.order": "digits,rotated"})
    assert same(weights(off), weights(run("finetune", options=OPTIONS | {"scenario.order": "digits,rotated"})))


@pytest.mark.parametrize("name", ["replay", "er-ace", "gdumb", "joint"])
def test_rehearsal_and_the_ceiling_are_far_above_the_floor(name):
    options = OPTIONS | {"train.epochs": 12, "strategy.lr": 3e-3}
    assert run("finetune", "split-digits", options=options).metrics.final_accuracy < 0.3
    assert run(name, "split-digits", options=options).metrics.final_accuracy > 0.7


def test_er_ace_keeps_new_samples_from_pushing_old_classes_down():
    class Probe(Stateless):
        def before_backward(self, strategy, **kwargs):
            self.probabilities = strategy.mb_output.softmax(1)

    plugin, probe = er_ace.ERACEPlugin(50), Probe()
    stock_strategy(context().backbone(), [plugin, probe], epochs=1).train(stock_benchmark(2).train_stream)
    assert probe.probabilities[: plugin.real, :5].sum() == 0
    assert probe.probabilities[plugin.real :].min() > 0


def test_patch_lda_predicts_the_same_for_any_order_of_classes():
    data, answers = digits(), []
    for order in (range(10), [7, 2, 9, 0, 4, 1, 8, 3, 6, 5]):
        torch.manual_seed(0)
        model = patch_lda.build(PatchLDAConfig(filters=24), context()).model
        for part in (data.train.of_classes([label]) for label in order):
            model.step(torch.from_numpy(part.x) / 255, torch.from_numpy(part.y), None)
        answers.append(model(torch.from_numpy(data.test.x) / 255).argmax(1))
    assert torch.equal(*answers)
    assert (answers[0].numpy() == data.test.y).mean() > 0.97


def test_patch_lda_makes_one_pass_and_scores_with_its_own_novelty():
    record = run("patch-lda", "open-world-digits", options={"strategy.filters": 24, "train.batch_size": 1000})
    assert (record.cost.steps, record.cost.parameters) == (5, 0)
    assert record.open_set["novelty"].auroc > 0.95


def test_softmax_scorers_match_hand_values_and_ignore_untaught_labels():
    logits = torch.tensor([[math.log(3), 0.0, 99.0], [60.0, 0.0, 0.0], [80.0, 0.0, 0.0]])
    msp, entropy = scorers.MaxSoftmax(), scorers.Entropy()
    msp.taught = entropy.taught = [0, 1]
    assert msp.score(lambda x: x, logits).tolist() == pytest.approx([math.log(0.25), -60, -80])
    assert float(entropy.score(lambda x: x, logits)[0]) == pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25))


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
