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
    return weibull.outlier_score(torch.tensor(values, dtype=torch.float64), torch.tensor(tails, dtype=torch.float64))


@pytest.mark.parametrize(("shape", "scale"), [(0.8, 0.01), (2.5, 3.0)])
def test_the_fit_recovers_known_parameters(shape, scale):
    rng = np.random.default_rng(0)
    tail = 2 + stats.weibull_min.rvs(shape, scale=scale, size=5000, random_state=rng)
    distances = torch.tensor(np.r_[rng.uniform(0, 2, 94_999), 2, tail])
    assert weibull.fit_tail(distances, 0.05, "x") == pytest.approx((2, shape, scale), rel=0.04)


def test_the_probability_is_the_weibull_cdf_and_zero_at_the_centre():
    distances, tail = [0.0, 0.2, 0.3, 0.5], weibull.Tail(0.2, 1.7, 0.1)
    probability = weibull.outlier_probability(score([[[d]] for d in distances], [[tail]]))
    assert probability.tolist() == pytest.approx(stats.weibull_min.cdf(distances, 1.7, 0.2, 0.1))
    assert tail.bound(0.01) == pytest.approx(stats.weibull_min.ppf(0.01, 1.7, 0.2, 0.1))


def test_the_score_ranks_where_the_probability_ties():
    scores = score([[[d]] for d in (0, 0.1, 0.21, 5, 50, 1e100)], [[(0.2, 8.0, 0.01)]])
    assert (scores.diff() > 0).all()
    assert scores.isfinite().all()
    assert weibull.outlier_probability(scores)[[0, 1, 3, 4]].tolist() == [0, 0, 1, 1]


def test_hazards_add_over_cues_and_the_best_class_answers():
    tails = [[(0, 1, 1), (0, 2, 1)]] * 2
    assert float(score([[[1, 2], [9, 9]]], tails)) == pytest.approx(math.log(1 + 1 + 4))


@pytest.mark.parametrize(
    ("distances", "cause"), [([0.3], "1 of the 6"), ([0.3] * 50, "all equal"), ([0.0] * 50, "all equal")]
)
def test_a_tail_that_cannot_be_fitted_gets_a_fallback_and_a_warning(distances, cause):
    with pytest.warns(UserWarning, match=f"class 7 .*{cause}"):
        tail = weibull.fit_tail(torch.tensor(distances), 0.05, "class 7")
    assert tail.location == pytest.approx(distances[0])
    assert score([[[distances[0]]], [[2.0]]], [[tail]]).diff() > 0


@pytest.mark.filterwarnings("ignore:x has")
@given(st.lists(st.floats(0, 2, width=32), min_size=1, max_size=60), st.floats(0.01, 1))
def test_any_distances_give_a_usable_tail(distances, size):
    tail = weibull.fit_tail(torch.tensor(distances), size, "x")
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


@pytest.mark.slow
def test_old_classes_keep_their_fit_or_are_refitted_on_replay():
    def first_fit(calibration, **options):
        options = {"scorer.evt.old_classes": calibration, **options}
        record = run("openvae", "open-world-digits", scorers="evt", options=options)
        return torch.load(record.folder / "checkpoint.pt")["trainee"]["scorers"]["evt"]["fits"][0][1]

    when_learned = first_fit("keep", **{"scenario.holdout_classes": "2,3,4,5,6,7,8,9"})
    assert torch.equal(first_fit("keep"), when_learned)
    assert not torch.equal(first_fit("replay"), when_learned)


def test_calibration_on_replay_needs_a_model_that_can_sample(refused):
    command = "run --strategy finetune --scenario open-world-digits --scorer evt --set scorer.evt.old_classes=replay"
    assert "can sample" in refused(command)
