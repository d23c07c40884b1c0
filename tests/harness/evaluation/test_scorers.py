import random

import numpy as np
import pytest
import torch

import cl_bench
from support.records import same, weights
from support.runs import Stateless, run, toy

ALL = ["evt", "evt-plus", "openmax", "entropy", "msp", "mahalanobis", "reconstruction"]


def scorer(plugin):
    return cl_bench.Scorer(name="mine", summary="", build=lambda config, context: plugin())


@pytest.mark.usefixtures("small_networks")
@pytest.mark.slow
def test_several_scorers_run_in_one_training_and_none_changes_it():
    class Meddler(Stateless):
        def after_training_iteration(self, strategy, **kwargs):
            torch.rand(3), np.random.rand(), random.random()
            strategy.model(strategy.mb_x)  # would move batch norm, in train mode

        def score(self, model, x):
            return torch.rand(len(x))

    options = {"scorer.evt-plus.old_classes": "replay"}
    bare = run("openvae", "open-world-digits", scorers=[])
    scored = run("openvae", "open-world-digits", scorers=[*ALL, scorer(Meddler)], options=options)
    alone = run("openvae", "open-world-digits", scorers="evt-plus", options=options)
    assert list(scored.open_set) == [*ALL, "mine"]
    assert scored.accuracy_matrix == bare.accuracy_matrix
    assert same(weights(scored), weights(bare))
    assert scored.open_set["evt-plus"] == alone.open_set["evt-plus"]


def test_an_open_world_trains_exactly_as_its_split_twin():
    assert same(weights(run("openvae", "open-world-digits")), weights(run("openvae", "split-digits")))


def test_the_record_shows_near_and_far_by_source_and_by_experience():
    options = {"scenario.holdout_classes": "8,9"}
    result = run("finetune", "open-world-digits", scorers="msp", options=options).open_set["msp"]
    sources = [list(exam.by_source) for exam in result.by_experience]
    assert sources == [["untaught classes", "held-out classes", "photo-patches"]] * 3 + [sources[0][1:]]
    assert result.auroc == result.by_source["photo-patches"].auroc
    assert result.near.auroc == pytest.approx(np.mean([exam.near.auroc for exam in result.by_experience]))


def test_scores_reach_the_right_inputs():
    class Darkest(Stateless):  # digits have a black border, and photographs do not
        def score(self, model, x):
            return x[:, 0, 0, 0]

    result = run("finetune", "open-world-digits", scorers=scorer(Darkest)).open_set["mine"]
    assert (result.auroc, result.detected, result.fpr95, result.false_rejects) == (1, 1, 0, 0)
    assert result.near.auroc == 0.5


def test_a_scorer_that_the_strategy_cannot_serve_is_refused_with_those_it_can(refused):
    message = refused("run --strategy finetune --scenario open-world-digits --scorer reconstruction")
    assert (
        "It can serve: energy, entropy, evt, evt-plus, knn, mahalanobis, max-logit, msp, openmax, rmds, vim." in message
    )
    linear = toy(
        lambda context: cl_bench.Learner(model=torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 10)))
    )
    with pytest.raises(cl_bench.UsageError, match=r"It can serve: energy, entropy, max-logit, msp, openmax\."):
        run(linear, "open-world-digits", scorers="evt")


def test_evt_serves_a_strangers_model_that_can_embed():
    stranger = toy(lambda context: cl_bench.Learner(model=context.backbone()))
    options = {"scenario.experiences": 1, "train.epochs": 10}
    assert run(stranger, "open-world-digits", scorers="evt-plus", options=options).open_set["evt-plus"].auroc > 0.9


def test_a_scorer_that_returns_nan_is_named():
    class Broken(Stateless):
        def score(self, model, x):
            return torch.full((len(x),), torch.nan)

    with pytest.raises(cl_bench.RunError, match="mine returned NaN"):
        run("finetune", "open-world-digits", scorers=scorer(Broken))
