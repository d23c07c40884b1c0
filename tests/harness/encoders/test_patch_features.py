import shutil

import pytest
import torch

from cl_bench import networks
from cl_bench.common.locations import cache_dir
from cl_bench.encoders import patch_features


def fresh(shape=(1, 8, 8)):
    patch_features._dictionary.cache_clear()
    return networks.WhitenedPatches(shape, filters=6, second=9)


def test_the_filters_are_the_same_whatever_the_seed_or_the_cache_and_the_hosts_numbers_are_untouched():
    x, state = torch.rand(3, 1, 8, 8), torch.get_rng_state()
    cold, warm = fresh()(x), fresh()(x)
    assert torch.equal(torch.get_rng_state(), state)
    shutil.rmtree(cache_dir())
    torch.manual_seed(5)
    assert torch.equal(cold, warm)
    assert torch.equal(cold, fresh()(x))


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 8, 8), (1, 28, 28), (1, 20, 64), (3, 32, 32)])
def test_a_mirror_image_differs_only_in_the_last_blocks(shape):
    features, x = networks.WhitenedPatches(shape, filters=6, second=9), torch.rand(2, *shape)
    upright, mirrored = (features(images).split(features.blocks, 1) for images in (x, x.flip(3)))
    torch.testing.assert_close(upright[:2], mirrored[:2], atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(upright[3], -mirrored[3], atol=1e-3, rtol=1e-3)
    assert features(torch.zeros(1, *shape)).isfinite().all()
