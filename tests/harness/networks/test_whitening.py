"""Whitened features as a space for replay, and as a router."""

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from cl_bench import networks
from cl_bench.data import tensor_dataset
from cl_bench.networks.routing import _discriminants
from support.runs import build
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


def test_remembered_features_are_those_that_are_computed_and_a_step_gets_its_plain_images():
    (x, _, dataset), space = images(0, 1), networks.FeatureSpace(SHAPE, "whitened")
    space.learn(dataset, remember=True)
    remembered, other = space(x.flip(0)), space(1 - x)
    space.release()
    torch.testing.assert_close((remembered, other), (space(x.flip(0)), space(1 - x)), atol=1e-3, rtol=1e-3)
    space.note(x[:4])
    torch.testing.assert_close(space.of_step(1 - x[:6]), space(torch.cat([x[:4], 1 - x[4:6]])))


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


def test_openvaes_replay_has_the_mean_of_each_real_class():
    from avalanche.training import Naive

    from cl_bench.data import Experience, Samples, Stream
    from cl_bench_plugins.openvae.rehearsal import Rehearsal

    (x, y, _), learner = images(0, 1), build("openvae", SHAPE)
    samples = Samples((255 * x).round().byte().numpy(), y.numpy())
    stream = Stream([Experience.of("first", [0, 1], samples, samples, samples)], list("01")).benchmark().train_stream
    model, optimizer = learner.model, torch.optim.Adam(learner.model.parameters())
    Naive(model=model, optimizer=optimizer, train_mb_size=64, plugins=learner.plugins, evaluator=None).train(stream)
    replay = Rehearsal(model, [2], 100).replay
    torch.testing.assert_close(
        replay.x[replay.y == 1].float().mean(0), model.space(x[y == 1]).mean(0), atol=0.02, rtol=0
    )
