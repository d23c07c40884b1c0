"""BiC, DER and FOSTER, and the methods that steer a ViT."""

import pytest
import torch
from torch.nn import functional

import cl_bench
from cl_bench import data
from cl_bench.plugin.registry import Registry
from support.records import part, same
from support.runs import ON_A_VIT, build, context, run
from support.samples import tiny_vit
from support.stock import stock_benchmark, stock_strategy

pytestmark = pytest.mark.usefixtures("small_networks")

THREE = {"scenario.experiences": 3, "train.epochs": 12, "train.memory": 60, "train.batch_size": 16}


@pytest.mark.parametrize("name", ["bic", "der-expand", "foster"])
def test_each_remembers_within_its_budget(name):
    record = run(name, "split-digits", options=THREE)
    assert (record.metrics.final_accuracy > 0.6, record.cost.stored_samples, record.overspent) == (True, 60, [])


@pytest.mark.parametrize("name", ["bic", "der-expand", "foster"])
def test_each_works_in_a_stock_strategy(name):
    learner, benchmark = build(name), stock_benchmark(5)
    stock_strategy(learner.model, list(learner.plugins), epochs=10).train(benchmark.train_stream)
    x, y, _ = next(data.batches(benchmark.test_stream[4].dataset, 500, "cpu"))
    assert (learner.model.eval()(x).argmax(1) == y).float().mean() > 0.5


def test_bic_finds_the_shift_that_balances_logits_worked_by_hand():
    # The new class wins by 3 on average, so the best line is even where its logit is 3.
    (plugin,), model = build("bic").plugins, build("bic").model
    model.body, model.head = torch.nn.Identity(), torch.nn.Identity()
    y = torch.tensor([0, 0, 0, 0, 1, 1, 1, 1])
    logits = torch.zeros(8, 10).index_copy(
        1, torch.tensor([1]), torch.tensor([[2.0], [2], [2], [4], [4], [4], [4], [2]])
    )
    plugin.old, plugin._taught, plugin._mask = [0], [0, 1], torch.tensor([0, 0] + [-1e4] * 8)
    plugin._correct(model, [data.tensor_dataset(logits, y, 0 * y)])
    assert model(logits).softmax(1)[[0, 3], 1].div(model(logits).softmax(1)[[0, 3], 0]).tolist() == pytest.approx(
        [1 / 3, 3], rel=0.2
    )
    assert (model.slope[0], model.shift[0]) == (1, 0)


def test_der_keeps_each_backbone_as_it_was_with_its_batch_norm():
    options = THREE | {"train.epochs": 1, "train.backbone": "conv"}
    grown, first = (
        run("der-expand", "split-digits", options=options | more)
        for more in ({}, {"scenario.experiences": 2, "scenario.base_classes": 4})
    )
    frozen = [{key.split(".", 2)[2]: w for key, w in part(one, "frozen.0.").items()} for one in (grown, first)]
    assert same(*frozen)
    assert part(grown, "head.weight").popitem()[1].shape == (10, 3 * 128)


def test_foster_divides_its_epochs_and_ends_with_one_backbone():
    foster, plain = (run(name, "split-digits", options=THREE | {"train.epochs": 1}) for name in ("foster", "finetune"))
    assert (foster.cost.passes, foster.cost.steps, foster.cost.parameters) == (
        1,
        plain.cost.steps,
        plain.cost.parameters,
    )
    boosted = run("foster", "split-digits", options=THREE | {"train.epochs": 1, "strategy.compressed": False})
    assert boosted.cost.parameters > 2 * plain.cost.parameters
    assert len(cl_bench.load(boosted.folder).predict(torch.rand(2, 1, 8, 8).numpy())) == 2


def test_a_schedule_starts_afresh_for_the_second_phase():
    class Rates(cl_bench.Method):
        def before_update(self, strategy, **kwargs):
            rates.append(strategy.optimizer.param_groups[0]["lr"])

    learner, schedule, rates = build("finetune"), cl_bench.networks.Schedule("cosine"), []
    schedule.restart = 4
    stock_strategy(learner.model, [schedule, Rates(None, None)], epochs=1).train(stock_benchmark(2).train_stream[0])
    assert rates[:5] == pytest.approx([1e-3, 8.536e-4, 5e-4, 1.464e-4, 1e-3], rel=1e-3)


def on_a_vit(name, **options):
    spec = Registry().get(cl_bench.Strategy, name).spec
    return spec.build(spec.config(**options), context((3, 32, 32), backbone=tiny_vit()["train.backbone"])).model.eval()


def test_without_steering_the_blocks_give_what_timm_does_and_a_prefix_is_attended_to():
    model, x = on_a_vit("dualprompt"), torch.rand(3, 3, 32, 32)
    torch.testing.assert_close(model.steered(x), model.body(x))
    prefix, attention = torch.randn(3, 2, 4, 64), model.vit.blocks[0].attn

    def by_hand(module, inputs, output):
        q, k, v = module.qkv(inputs[0]).chunk(3, -1)
        k, v = torch.cat([prefix[:, 0], k], 1), torch.cat([prefix[:, 1], v], 1)
        heads = zip(*(one.chunk(module.num_heads, -1) for one in (q, k, v)), strict=True)
        return module.proj(torch.cat([(q @ k.mT * module.scale).softmax(-1) @ v for q, k, v in heads], -1))

    with attention.register_forward_hook(by_hand):
        expected = model.body(x)
    torch.testing.assert_close(model.steered(x, {0: prefix}), expected, atol=1e-4, rtol=0)


def test_sd_lora_adds_each_old_direction_at_unit_length_to_queries_and_values():
    model, x = on_a_vit("sd-lora"), torch.randn(5, 64)
    model.grow()
    down, up = model.down[0].detach()[0, 1].clone(), model.up[0].detach().normal_()[0, 1].clone()
    model.grow()
    model.magnitudes[0].detach().fill_(3)
    _, k, v = model.project(0, torch.zeros(5, 192), x).chunk(3, -1)
    torch.testing.assert_close(v, 3 * x @ down.T @ up / (down.norm() * up.norm()))
    assert not k.any()
    assert [one.requires_grad for one in (*model.up, *model.magnitudes)] == [False, True, True, True]


def test_new_components_of_coda_are_orthonormal_to_the_old():
    model = on_a_vit("coda-prompt")
    model.grow()
    model.grow()
    assert model.overlap() < 1e-10
    assert [one.requires_grad for one in model.prompts] == [False, True]


def test_an_image_gets_the_expert_whose_key_is_nearest():
    model, x = on_a_vit("dualprompt"), torch.rand(2, 3, 32, 32)
    torch.nn.init.normal_(model.head.weight)
    model.grow()
    first = model(x)
    model.grow()
    model.experts[1].detach().normal_()
    for key, features in zip(model.keys, functional.normalize(model.embed(x)), strict=True):
        key.detach().copy_(features)
    assert torch.isclose(model(x), first).all(1).tolist() == [True, False]


@pytest.mark.parametrize("name", ["ncm", "ranpac"])
def test_an_adapter_learns_from_the_first_experience_alone(name):
    options = tiny_vit() | {"strategy.adapter": True, "scenario.train_size": 100, "scenario.base_classes": 4}
    two, three = (run(name, "split-digits", options=options | {"scenario.experiences": n}) for n in (2, 3))
    assert same(part(two, "adapters."), part(three, "adapters."))
    assert part(two, "adapters.0.3.weight").popitem()[1].any()
    assert (two.cost.passes, two.overspent) == (2, [])
    assert not isinstance(on_a_vit(name, adapter=True), cl_bench.Refits)  # an adapter cannot forget


@pytest.mark.parametrize("name", [*ON_A_VIT, "ncm --set strategy.adapter=true"])
def test_without_a_vit_they_say_what_to_set(refused, name):
    assert "needs one of timm's vision transformers" in refused(f"run --scenario split-digits --strategy {name}")
