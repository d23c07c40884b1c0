import itertools

import pytest
import torch

from cl_bench.networks import PixelDecoder

SIZES = [((1, 5, 6), 3), ((3, 4, 5), 3), ((3, 5, 4), 7)]


def decoder(shape, kernel=3, levels=8):
    return PixelDecoder("mlp", 4, shape, kernel=kernel, levels=levels).double().eval()


def in_order(shape):
    return [(c, i, j) for i in range(shape[1]) for j in range(shape[2]) for c in range(shape[0])]


@pytest.mark.parametrize(("shape", "kernel"), SIZES)
@torch.no_grad()
def test_the_cached_sampler_equals_the_naive_loop(shape, kernel):
    model, z, uniform = decoder(shape, kernel), torch.randn(6, 4).double(), torch.rand(6, *shape).double()
    naive = torch.zeros_like(uniform)
    for c, i, j in in_order(shape):
        cumulative = model(z, naive)[:, c, i, j].softmax(1).cumsum(1)
        naive[:, c, i, j] = torch.searchsorted(cumulative, uniform[:, c, i, j, None].contiguous())[:, 0] / 7
    torch.testing.assert_close(model.sample(z, uniform), naive)
    assert len(naive.unique()) == 8


@pytest.mark.parametrize(("shape", "kernel"), SIZES)
@torch.no_grad()
def test_no_value_sees_itself_or_a_later_one(shape, kernel):
    model, z, x, order = decoder(shape, kernel), torch.randn(1, 4).double(), torch.zeros(1, *shape), in_order(shape)
    before = model(z, x.double())[0]
    for place, value in enumerate(order):
        changed = x.double()
        changed[0][value] = 1
        moved = (model(z, changed)[0] != before).any(-1)
        assert not any(moved[earlier] for earlier in order[: place + 1])
        assert moved.any() or place == len(order) - 1


def test_the_likelihoods_of_all_images_sum_to_one():
    images = torch.tensor(list(itertools.product([0.0, 1.0], repeat=8))).view(-1, 2, 2, 2).double()
    losses = decoder((2, 2, 2), levels=2).loss(torch.randn(1, 4).double().expand(256, 4), images)
    assert (-losses).exp().sum().item() == pytest.approx(1)
