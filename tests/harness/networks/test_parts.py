import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch.distributions import Normal, kl_divergence

from cl_bench import networks
from cl_bench.networks.schedule import one_cycle


@pytest.mark.parametrize("name", ["mlp", "conv", "conv-large", "resnet18", "wrn-14-1", "wrn-26-0.5"])
@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 13, 30)])
def test_every_backbone_and_vae_fits_any_image(name, shape):
    x = torch.rand(2, *shape)
    assert networks.classifier(name, shape, 7)(x).shape == (2, 7)
    encoder, features = networks.vae_encoder(name, shape)
    assert networks.vae_decoder(name, features, shape)(encoder(x)).shape == x.shape


def test_resnet18_has_its_published_size():
    assert sum(p.numel() for p in networks.classifier("resnet18", (3, 32, 32), 10).parameters()) == 11_173_962


def test_streaming_gaussians_agree_with_scikit_learn_and_scipy():
    y = torch.arange(300) % 3
    x = torch.randn(300, 5) @ torch.randn(5, 5) + y[:, None]
    gaussians = networks.GaussianClassifier(5, shrinkage=0)
    for part in torch.arange(300).split(70):
        gaussians.update(x[part], y[part])
    lda = LinearDiscriminantAnalysis(solver="lsqr").fit(x.double(), y)
    np.testing.assert_allclose(gaussians(x).softmax(1), lda.predict_proba(x.double()), atol=1e-3)
    expected = cdist(x, lda.means_, "mahalanobis", VI=np.linalg.inv(lda.covariance_)).min(1)
    np.testing.assert_allclose(gaussians.distance(x), expected, rtol=1e-3)


def test_gaussians_on_constant_features_still_answer():
    gaussians = networks.GaussianClassifier(3, groups=4)
    gaussians.update(torch.tensor([[0.0, 0, 0], [1, 1, 1]]), torch.tensor([0, 2]))
    assert gaussians(torch.ones(1, 3)).argmax() == 2
    assert gaussians.distance(torch.rand(5, 3)).isfinite().all()


def test_kl_agrees_with_torch_distributions():
    mean, log_variance = torch.randn(2, 9)
    expected = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1))
    torch.testing.assert_close(networks.kl_from_prior(mean, log_variance), expected)


def test_the_rate_peaks_after_a_tenth_and_is_never_zero():
    rates = [one_cycle(step, 200) for step in range(200)]
    assert np.argmax(rates) == 20
    assert (rates[0], rates[-1]) == pytest.approx((0.025, 0.0025 / 0.9))


def test_wrn_14_has_the_layers_of_the_papers_table_a3():
    with torch.device("meta"):
        encoder, features = networks.vae_encoder("wrn-14-10", (3, 32, 32))
    kernels = [m for m in encoder.modules() if isinstance(m, torch.nn.Conv2d) and m.kernel_size == (3, 3)]
    assert [kernel.out_channels for kernel in kernels] == [48, *[160] * 4, *[320] * 4, *[640] * 4]
    assert features == 640 * 8 * 8


def test_the_reconstruction_loss_and_its_gradient_agree_with_torch():
    x, logits = torch.rand(3, 2, 4, 4), (3 * torch.randn(3, 2, 4, 4)).requires_grad_()
    expected = torch.nn.functional.binary_cross_entropy_with_logits(logits, x, reduction="none").sum((1, 2, 3))
    ours = networks.reconstruction_loss(logits, x, logits=True)
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-3)
    torch.testing.assert_close(networks.reconstruction_loss(logits.sigmoid(), x), expected, rtol=1e-4, atol=1e-3)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), logits) for loss in (ours, expected)))
