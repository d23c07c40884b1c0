import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cl_bench_plugins.evt import openmax, weibull
from support.runs import run

pytestmark = pytest.mark.usefixtures("small_networks")


def score(values, tails):
    return weibull.log_hazard(torch.tensor(values, dtype=torch.float64), torch.tensor(tails, dtype=torch.float64))


@pytest.mark.parametrize(("shape", "scale"), [(0.8, 0.01), (2.5, 3.0)])
def test_the_fit_recovers_known_parameters(shape, scale):
    rng = np.random.default_rng(0)
    tail = 2 + stats.weibull_min.rvs(shape, scale=scale, size=5000, random_state=rng)
    distances = torch.tensor(np.r_[rng.uniform(0, 2, 94_999), 2, tail])
    assert weibull.fit_excess(distances, 0.05, "x") == pytest.approx((2, shape, scale), rel=0.04)
    assert weibull.fit_weibull(tail, 2)[1:] == pytest.approx(stats.weibull_min.fit(tail, floc=2)[::2], rel=1e-3)


def test_the_tail_is_the_one_that_libmr_fits():
    """The figures are those of `MR().fit_high(distances, 100)` in libMR 0.1.9, which the authors' code pins."""
    distances = np.random.default_rng(0).beta(2, 9, 2000)
    tail = weibull.fit_tail(torch.tensor(distances), 0.05, "x")
    assert tail == pytest.approx((0.40268828 - 1, 17.0666929, 1.10046313), rel=1e-6)


def test_equations_5_and_6_match_values_worked_by_hand():
    mean, distances = weibull.mean_and_distances(torch.tensor([[2.0, 0.0], [0.0, 2.0]]))
    assert (mean.tolist(), distances.tolist()) == ([1, 1], pytest.approx([1 - 0.5**0.5] * 2))
    # The distances are 1 and 2, so the powers are (0.5 / 0.25) ** 2 = 4 and (1 / 2) ** 1.
    means, tails = torch.tensor([[0.0, 1.0], [-1.0, 0.0]]), torch.tensor([[0.5, 2, 0.25], [1, 1, 2]])
    assert float(weibull.outlier_probability(torch.tensor([[3.0, 0.0]]), means, tails)) == pytest.approx(
        1 - math.e**-0.5
    )


@pytest.mark.parametrize("strategy", ["openvae", "dgr", "replay", "finetune"])
def test_old_classes_are_fitted_again_wherever_there_is_replay(strategy):
    def first_mean(held_out):
        options = {"scenario.holdout_classes": f"{held_out}4,5,6,7,8,9", "train.epochs": 1}
        record = run(strategy, "open-world-digits", scorers="evt", options=options)
        return torch.load(record.folder / "checkpoint.pt")["trainee"]["scorers"]["evt"]["fits"][0][0]

    assert torch.equal(first_mean(""), first_mean("2,3,")) is (strategy == "finetune")


def test_the_probability_is_the_weibull_cdf_and_zero_at_the_centre():
    distances, tail = [0.0, 0.2, 0.3, 0.5], weibull.Tail(0.2, 1.7, 0.1)
    probability = weibull.probability(score([[d] for d in distances], [tail]))[:, 0]
    assert probability.tolist() == pytest.approx(stats.weibull_min.cdf(distances, 1.7, 0.2, 0.1))
    assert tail.bound(0.01) == pytest.approx(stats.weibull_min.ppf(0.01, 1.7, 0.2, 0.1))


def test_the_score_ranks_where_the_probability_ties():
    tail = weibull.fit_tail(torch.linspace(0.5, 0.5001, 200, dtype=torch.float64), 0.05, "x")
    scores = score([[d] for d in (0, 0.1, 0.5001, 1, 2)], [tail])[:, 0].float()
    assert (scores.diff() > 0).all()
    assert scores.isfinite().all()
    assert weibull.probability(scores)[[0, 1, 3, 4]].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("distances", "cause"), [([0.3], "1 of the 6"), ([0.3] * 50, "all equal"), ([0.0] * 50, "all equal")]
)
def test_a_tail_that_cannot_be_fitted_gets_a_fallback_and_a_warning(distances, cause):
    with pytest.warns(UserWarning, match=f"class 7 .*{cause}"):
        tail = weibull.fit_tail(torch.tensor(distances), 0.05, "class 7")
    assert tail.location == pytest.approx(distances[0])
    assert score([[distances[0]], [2.0]], [tail])[:, 0].diff() > 0


@pytest.mark.filterwarnings("ignore:x has")
@given(st.lists(st.floats(0, 2, width=32), min_size=1, max_size=60), st.floats(0.01, 1), st.booleans())
def test_any_distances_give_a_usable_tail(distances, size, excess):
    tail = (weibull.fit_excess if excess else weibull.fit_tail)(torch.tensor(distances), size, "x")
    assert np.isfinite(tail).all()
    assert min(tail.shape, tail.scale) > 0


def test_a_class_that_is_never_right_is_fitted_on_all_its_samples():
    members = torch.arange(20) < 10
    with pytest.warns(UserWarning, match="too few correctly classified"):
        assert torch.equal(weibull.correct_or_all(members, ~members, "x"), members)


def test_openmax_matches_a_case_worked_by_hand():
    # The top activation loses 1/2 x 2/2 of 4, the second 1 x 1/2 of 2, and the third is not revised.
    odds = openmax.unknown_log_odds(torch.tensor([[2.0, 4.0, 1.0]]), torch.tensor([[1.0, 0.5, 1.0]]), top_classes=2)
    assert float(odds) == pytest.approx(3 - math.log(math.e + math.e**2 + math.e))
