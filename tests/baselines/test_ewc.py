import pytest
import torch
from torch.nn import functional

from cl_bench.networks import classifier
from cl_bench_baselines.ewc import EWC
from cl_bench_baselines.models.fisher import fisher
from support.runs import context, run
from support.stock import stock_benchmark, stock_strategy


@pytest.mark.parametrize("backbone", ["mlp", "conv"])
@pytest.mark.parametrize("batch_size", [1, 4, 11])
def test_the_fisher_equals_a_loop_over_samples_at_any_batch_size(backbone, batch_size):
    model, x, y = classifier(backbone, (1, 8, 8), 3, width=0.2), torch.rand(11, 1, 8, 8), torch.arange(11) % 3
    result = fisher(model, x, y, batch_size=batch_size)
    assert model.training
    model.eval()
    for name, parameter in model.named_parameters():
        losses = [functional.cross_entropy(model(x[i : i + 1]), y[i : i + 1]) for i in range(11)]
        expected = torch.stack([torch.autograd.grad(loss, parameter)[0] ** 2 for loss in losses]).mean(0)
        torch.testing.assert_close(result[name], expected, atol=1e-7, rtol=1e-3)


@pytest.mark.parametrize("mode", ["separate", "online"])
def test_the_penalty_is_that_of_the_paper_and_above_zero_once_weights_move(mode):
    model, plugin = (
        torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 10)),
        EWC(EWC.Options(mode=mode, decay=0.5), context()),
    )
    strategy, weight, terms, total = stock_strategy(model, [plugin], epochs=1), model[1].weight, [], 0
    for experience in stock_benchmark(2).train_stream:
        strategy.train(experience)
        assert terms or plugin.penalty(model) == 0
        importance = plugin.importance["1.weight"].clone()
        terms.append((importance - total, weight.detach().clone()))
        total = importance
    terms = terms if mode == "separate" else [(total, terms[-1][1])]
    weight.data += 0.1
    weight.grad = torch.zeros_like(weight)
    assert plugin.penalty(model) > 0
    expected = sum(plugin.config.strength / 2 * (f * (weight - anchor) ** 2).sum() for f, anchor in terms)
    torch.testing.assert_close(weight.grad, torch.autograd.grad(expected, weight)[0], atol=1e-4, rtol=1e-3)


def test_ewc_remembers_an_earlier_domain_better_than_finetune():
    options = {"scenario.order": "digits,scrambled,rotated", "strategy.lr": 3e-3, "train.epochs": 5}
    ewc, plain = (run(name, preset="standard", options=options) for name in ("ewc", "finetune"))
    assert ewc.metrics.forgetting < plain.metrics.forgetting - 0.05
