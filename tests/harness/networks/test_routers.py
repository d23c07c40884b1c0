"""Whitened features, and the routers on those and on a network's own layers."""

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from cl_bench import networks
from cl_bench.data import tensor_dataset
from cl_bench.networks.routing import _discriminants
from support.samples import digits

pytestmark = pytest.mark.usefixtures("small_networks")
SHAPE = (1, 16, 16)


def images(*labels):
    part = digits().train.of_classes(labels)
    x, y = torch.from_numpy(part.x.repeat(2, 2).repeat(2, 3)) / 255, torch.from_numpy(part.y)
    return x, y, tensor_dataset(x, y, torch.zeros_like(y))


def test_the_projection_evens_out_the_directions():
    x, features = images(*range(10))[0], networks.WhitenedFeatures(SHAPE)
    features.fit(raw := features.patches(x))
    before, after = (torch.linalg.eigvalsh(part.T.cov()).flip(0) for part in (raw, features(x)))
    assert before[0] / before[20] > 20 > 3 > after[0] / after[20]


@torch.no_grad()
def test_a_batch_that_is_changed_in_place_gets_new_features():
    patches, x = networks.WhitenedPatches(SHAPE, 6, 9), images(0)[0][:4]
    patches(x).zero_()
    assert patches(x).any()
    x.numpy()[:] = 1 - x.numpy()
    torch.testing.assert_close(patches(x), patches(x.clone()))


def test_the_discriminants_are_those_of_scikit_learn():
    y = np.arange(600) % 3
    x = np.random.default_rng(0).normal(size=(600, 4)) + np.eye(4)[y]
    rows = torch.tensor(x)
    ours = _discriminants(
        rows.T @ rows, torch.zeros(3, 4).double().index_add(0, torch.tensor(y), rows), torch.tensor([200.0] * 3)
    )
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(x, y).predict_proba(x)
    np.testing.assert_allclose((rows.float() @ ours[:, :4].T + ours[:, 4]).softmax(1), expected, atol=0.01)


def test_a_vote_alone_classifies_within_the_experience_and_is_saved():
    router, loaded = (networks.FeatureRouter(SHAPE, "whitened", 1.0) for _ in range(2))
    for labels in ((0, 1), (2, 3)):
        router.learn(images(*labels)[2])
    loaded.load_state_dict(router.state_dict())
    x, y, _ = images(0, 1, 2, 3)
    assert (loaded.votes(x, loaded(x), torch.zeros(len(x), 10)).argmax(1) == y).float().mean() > 0.98


def test_a_layer_router_keeps_the_network_as_it_was_after_the_first_experience():
    body = networks.encoder("conv", SHAPE)[0]
    router, (x, _, _) = networks.LayerRouter(body, SHAPE), images(0, 1, 2, 3)
    for labels in ((0, 1), (2, 3)):
        router.learn(images(*labels)[2], body)
        before = router.train().features(x)
        torch.nn.init.zeros_(body[1][0].weight)
        assert torch.equal(router.features(x), before)
    assert (router(x) == (images(0, 1, 2, 3)[1] > 1)).float().mean() > 0.98
