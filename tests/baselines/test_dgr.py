import pytest
import torch

from cl_bench_baselines import dgr
from cl_bench_baselines.options import DGRConfig
from support import Stateless, context, digits, run, stock_benchmark, stock_strategy


@pytest.mark.parametrize("generator", ["vae", "wgan-gp"])
def test_the_generator_really_trains(generator):
    learner = dgr.build(DGRConfig(generator=generator), context())
    real = torch.from_numpy(digits().train.x) / 255

    def gap():
        with torch.no_grad():
            return (learner.model.generator.eval().generate(500).mean(0) - real.mean(0)).abs().mean()

    before = gap()
    stock_strategy(learner.model, learner.plugins, epochs=5).train(stock_benchmark(1).train_stream[0])
    assert gap() < before / 2


@pytest.mark.parametrize("labels", ["soft", "hard"])
def test_replay_changes_the_solvers_gradient(labels):
    class Probe(Stateless):
        def after_backward(self, strategy, **kwargs):
            solver = strategy.model.solver
            self.actual = solver.head.bias.grad.clone()
            real_loss = torch.nn.functional.cross_entropy(strategy.model(strategy.mb_x), strategy.mb_y)
            self.from_real_data = torch.autograd.grad(real_loss, solver.head.bias)[0]

    learner, probe, stream = dgr.build(DGRConfig(labels=labels), context()), Probe(), stock_benchmark(2).train_stream
    strategy = stock_strategy(learner.model, [learner.plugins[0], probe], epochs=1)
    strategy.train(stream[0])
    torch.testing.assert_close(probe.actual, probe.from_real_data)
    strategy.train(stream[1])
    from_replay = 2 * probe.actual - probe.from_real_data
    assert from_replay[:5].sum() < -0.01  # it raises the old classes, which the real batch lacks


def test_dgr_remembers_classes_without_storing_a_sample():
    record = run("dgr", "split-digits", preset="standard", options={"train.epochs": 10})
    assert record.metrics.final_accuracy > 0.6
    assert record.cost.stored_samples == 0
