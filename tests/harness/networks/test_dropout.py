import pytest
import torch
from torch import nn

from cl_bench.networks import MonteCarlo


def test_the_passes_have_the_mean_and_variance_of_dropout():
    model = nn.Sequential(nn.ReLU())
    passes, x = MonteCarlo(model, 0.2, 50), torch.ones(1, 4000)
    model.eval()
    mean = passes.mean(model, x)
    assert mean.mean().item() == pytest.approx(1, abs=0.01)
    assert mean.var().item() == pytest.approx(0.2 / 0.8 / 50, rel=0.1)
    assert torch.equal(model(x), x)


def test_the_answer_is_the_mean_softmax_whatever_the_batch():
    model = nn.Sequential(nn.Linear(5, 30), nn.ReLU(), nn.Linear(30, 3))
    passes, x = MonteCarlo(model, 0.5, 7), 5 * torch.randn(9, 5)
    model.eval()
    logits = passes.logits(model, x)
    torch.testing.assert_close(logits.softmax(1), passes.mean(lambda x: model(x).softmax(1), x))
    torch.testing.assert_close(passes.logits(model, x[4:5]), logits[4:5])
    assert not torch.allclose(logits.softmax(1), model(x).softmax(1), atol=1e-3)
