"""A loaded model inside somebody else's server."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch

import cl_bench
from support.runs import built_in, run, small, toy
from support.samples import digits

QUICK = ("vcl", "limix", "ncm")  # the first keeps its drawn weights in its layers while it answers
EVERY = [
    name if name in QUICK else pytest.param(name, marks=pytest.mark.slow)
    for name in built_in(cl_bench.Strategy)
    if name != "limix-student"
]


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("strategy", EVERY)
def test_four_threads_get_the_answers_of_one(strategy, small_networks, eager_switching):
    options = small(strategy) | {"scenario.experiences": 2, "scenario.train_size": 100, "train.epochs": 1}
    model = cl_bench.load(run(strategy, "open-world-digits", options=options).folder)
    x, scorers = digits().test.x, list(model.record.open_set)

    def answer(i):
        return model.predict(x[i : i + 1 + i % 3], scorer=scorers[i % len(scorers)])

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(answer, range(40)))
    assert together == list(map(answer, range(40)))


class Noisy(torch.nn.Linear):
    def forward(self, x):
        x = torch.nn.functional.dropout(x.flatten(1), 0.2, training=True)
        return super().forward(x + 0.1 * torch.randn(64) + 0.1 * torch.rand_like(x))


def generators():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()


def test_predict_never_touches_the_hosts_random_numbers_even_for_a_model_that_draws():
    noisy = toy(lambda context: cl_bench.Learner(model=Noisy(64, context.labels)))
    model, x = cl_bench.load(run(noisy, "open-world-digits").folder, plugins=noisy), digits().test.x[:3]
    before, during = generators(), []
    with mock.patch.object(torch.nn.Linear, "forward", autospec=True, side_effect=torch.nn.Linear.forward) as forward:
        real = forward.side_effect
        forward.side_effect = lambda *arguments: during.append(generators()) or real(*arguments)
        first = model.predict(x)
    assert during[-1] == generators() == before
    assert model.predict(x) == first


def test_loading_a_built_in_seeds_no_global_generator():
    folder, before = run("finetune", "open-world-digits").folder, generators()
    with mock.patch.object(random, "seed", None), mock.patch.object(np.random, "seed", None):
        assert len(cl_bench.load(folder).classes) == 10
    assert generators() == before


def test_an_eval_callback_shapes_the_answers_of_predict_as_it_does_the_exams():
    @cl_bench.strategy("sevens")
    class Sevens(cl_bench.Method):
        def after_eval_forward(self, strategy, **kwargs):
            strategy.mb_output[:, 7] += 1000

    model = cl_bench.load(run(Sevens, "open-world-digits").folder, plugins=Sevens)
    assert {answer.label for answer in model.predict(digits().test.x[:9])} == {"7"}
