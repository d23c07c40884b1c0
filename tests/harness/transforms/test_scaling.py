"""An experience is scaled by what has been seen, and by nothing that comes later."""

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench.data import Preprocessing
from support.runs import own


def save(name, later=1.0, units=1.0):
    """Six classes. `later` stretches the last two. The last feature is constant while the first four are trained."""
    noise, y = np.random.default_rng(0), np.arange(720) % 6
    x = noise.normal(0, 1.5, (6, 4))[y] + noise.normal(size=(720, 4))
    x[:600, 3] *= y[:600] > 3
    x = np.where(y[:, None] > 3, later * x, x) * units
    np.savez(name, x_train=x[:600], y_train=y[:600], x_test=x[600:], y_test=y[600:])
    return name


@pytest.mark.parametrize("strategy", ["ncm", "replay"])
def test_a_later_experience_changes_no_earlier_exam(strategy):
    options = {"train.epochs": 2, "scenario.experiences": 3}
    plain, wide = (own(save(f"{n}.npz", later=n), strategy, scorers="msp", options=options) for n in (1, 1000))
    assert plain.accuracy_matrix[:2] == wide.accuracy_matrix[:2]
    thresholds = [[exam.threshold for exam in one.open_set["msp"].by_experience[:2]] for one in (plain, wide)]
    assert thresholds[0] == pytest.approx(thresholds[1])


def test_units_change_nothing_and_a_far_class_is_still_answered():
    plain = own(save("plain.npz", later=1e7), "ncm")
    other = own(save("other.npz", later=1e7, units=np.array([1, 1024, 2**-10, 64])), "ncm")
    assert other.accuracy_matrix == plain.accuracy_matrix
    assert not any(answer.error for answer in cl_bench.load(plain.folder).predict("plain.npz"))


def test_scales_by_hand():
    first, later = np.float32([[0, 5], [2, 5]]), np.float32([[100, 8], [-100, 1]])
    fitted = Preprocessing("vector", (2,)).fitted(first, later)
    assert (fitted.centre, fitted.scale) == ((1, 5), (1, pytest.approx((25 / 2) ** 0.5)))
    assert fitted.transform.standardize.array(np.float32([[21, 5], [-24, 5]]))[:, 0] == pytest.approx(
        [20, -20 - 5 * np.log(2)]
    )


def test_a_model_that_was_trained_online_is_built_online_again():
    seen = []

    def build(config, context):
        seen.append(context.online)
        return cl_bench.Learner(model=context.backbone())

    spec = cl_bench.Strategy(name="spy", summary="", build=build)
    record = own(save("stream.npz"), spec, scenario="online")
    cl_bench.load(record.folder, plugins=spec)
    later = cl_bench.learn(record.folder, save("more.npz", later=2.0), plugins=spec, quiet=True)
    assert seen == [True] * 4
    assert torch.load(later.folder / "checkpoint.pt")["context"]["online"]
