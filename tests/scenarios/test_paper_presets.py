"""Every `paper` configuration builds at its full width, and takes a step."""

import pytest
import torch

import cl_bench
from cl_bench.planning.plan import Request, resolve
from cl_bench.plugin.registry import Registry
from cl_bench.protocols.base import ExperienceData, ExperienceInfo
from cl_bench.training.strategy_runner import StrategyRunner
from support.runs import CPU

OPENVAE = ("openvae", "openpixelvae", "openintrovae")
PAIRS = [
    *(("split-mnist", name) for name in (*OPENVAE, "supervised-vae", "dual-vae", "dgr", "vgr", "ewc", "vcl")),
    *(("split-flowers", name) for name in OPENVAE),
    *(("msfirc", name) for name in ("limix", "lgm", "curl", "batch-ensemble", "mergan")),
    *(("msfir", name) for name in ("limix", "limix-student", "lgm", "curl", "batch-ensemble")),
    ("permuted-mnist", "limix"),
    ("split-cifar10", "er-ace"),
    ("split-cifar100", "icarl"),
]
PROMPTED = ("l2p", "dualprompt", "coda-prompt")


class SteppedError(Exception):
    pass


def build(scenario, strategy, shape, device=CPU):
    options = {"strategy.generator": "pixelvae"} if strategy == "dgr" else {}
    plan = resolve(Request(strategy=strategy, scenario=scenario, preset="paper", options=options))
    labels = 5 if plan.scenario.spec.labels else None
    return plan, cl_bench.Context(input_shape=shape, num_labels=labels, train=plan.train, device=device)


@pytest.mark.parametrize(("scenario", "strategy"), PAIRS)
@pytest.mark.slow
def test_it_takes_a_step(scenario, strategy):
    """On two images of 8 x 8, as one step on a real batch of flowers is minutes of work for a CPU."""
    plan, context = build(scenario, strategy, (3, 8, 8))
    runner = StrategyRunner(plan.strategy, (), context, 0, plan.registry)
    lesson = ExperienceData((torch.rand(2, 3, 8, 8), torch.arange(2), torch.zeros(2).long()), ExperienceInfo([0, 1], 0))
    before = [weight.detach().flatten()[:100].clone() for weight in runner.model.parameters()]

    def stop(loss):
        raise SteppedError

    with pytest.raises(SteppedError):
        runner.learn(lesson, lambda lesson: runner.train(lesson.tensors, 0, [[0, 1]]), stop)
    after = [weight.detach().flatten()[:100] for weight in runner.model.parameters()]
    assert all(weight.isfinite().all() for weight in after)
    assert sum(not torch.equal(*pair) for pair in zip(before, after, strict=False)) > len(before) / 2


@pytest.mark.parametrize("strategy", OPENVAE)
def test_the_flower_networks_fit_a_whole_batch_of_256_x_256(strategy):
    plan, context = build("split-flowers", strategy, (3, 256, 256))
    assert (plan.scenario.config.image_size, plan.train.epochs, plan.train.augment) == (256, 2000, "flip")
    with torch.device("meta"):
        model, x = plan.strategy.spec.build(plan.strategy.config, context).model, torch.rand(32, 3, 256, 256)
        assert model.decoder.loss(model.encode(x)[0], x).shape == (plan.train.batch_size,)


def test_those_pairs_cover_every_network_and_every_strategy_with_a_paper_preset():
    def networks(names):
        return {Registry().get(cl_bench.Scenario, name).spec.presets["paper"].get("train.backbone") for name in names}

    scenarios, strategies = (
        [
            e.spec.name
            for e in Registry().entries(kind)
            if e.plugin.distribution == "cl-bench" and "paper" in e.spec.presets
        ]
        for kind in (cl_bench.Scenario, cl_bench.Strategy)
    )
    assert networks(scenarios) - {None} == {"timm:vit_base_patch16_224.augreg_in21k"} | networks(
        scenario for scenario, _ in PAIRS
    )
    assert set(strategies) <= {*PROMPTED, *(strategy for _, strategy in PAIRS)}


@pytest.mark.parametrize("strategy", PROMPTED)
def test_the_prompt_methods_train_with_adam_as_their_papers_do(strategy):
    plan = resolve(Request(strategy=strategy, scenario="split-imagenet-r", preset="paper"))
    assert plan.strategy.config.optimizer == "adamw"
