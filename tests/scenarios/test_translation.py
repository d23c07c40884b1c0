"""From edges to images."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench.data import Experience, Stream, resize
from cl_bench_scenarios.transforms import with_edges
from support.runs import Stateless, run, toy
from support.samples import digits, write_named_datasets

pytestmark = pytest.mark.usefixtures("small_networks")


def build(config, sources):
    data = digits(train=300, test=60).map(lambda x: resize(x, (3, 16, 16)))
    domains = {"plain": data.map(with_edges), "inverted": data.map(lambda x: with_edges(~x[:, :, ::-1]))}
    stream = Stream([Experience(name, one.train, one.test) for name, one in domains.items()], data.classes)
    return replace(stream, target_channels=3)


EDGES = cl_bench.Scenario(name="edges", summary="", build=build, labels=False)


def test_the_edges_of_a_square_lie_on_its_border():
    x = np.zeros((1, 3, 32, 32), np.uint8)
    x[..., 8:24, 8:24] = 200
    paired, expected = with_edges(x), np.zeros((32, 32))
    expected[7:25, 7:25], expected[9:23, 9:23] = 255, 0
    assert (np.array_equal(paired[0, 0], expected), np.array_equal(paired[:, 1:], x)) == (True, True)


def test_the_exam_hides_the_target_and_judges_only_that():
    class Copies(torch.nn.Linear):
        def reconstruct(self, x):
            return x

    spec = toy(lambda _: cl_bench.Learner(model=Copies(1, 1), plugins=[Stateless()], step=lambda *_: None), needs=())
    targets = [experience.test.x[:, 1:] / 255 for experience in build(None, None).experiences]
    assert run(spec, EDGES).metrics.mse == pytest.approx(np.mean([(x**2).sum((1, 2, 3)).mean() for x in targets]))


@pytest.mark.slow
def test_limix_forgets_less_than_finetune_and_the_report_has_pictures(cli):
    limix, finetune = (
        run(name, EDGES, options={"train.epochs": 10, "train.batch_size": 32}) for name in ("limix", "finetune")
    )
    assert 2 * limix.reconstruction["mse"][1][0] < finetune.reconstruction["mse"][1][0]
    assert "beside its translation and its target" in Path(cli("report", limix.folder).out.strip()).read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lgm", "curl", "batch-ensemble", "limix-student"])
def test_the_rivals_translate_too(name):
    write_named_datasets(Path("data"))
    assert run(name, "translate-edges", options={"scenario.train_size": 40}).metrics.ssim > -1
