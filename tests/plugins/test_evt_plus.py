import math

import pytest
import torch
from scipy import stats

from cl_bench_plugins.evt_plus import cues
from support.runs import run

pytestmark = pytest.mark.usefixtures("small_networks")


def score(values, tails):
    return cues.outlier_score(torch.tensor(values, dtype=torch.float64), torch.tensor(tails, dtype=torch.float64))


def test_the_score_of_one_cue_gives_the_weibull_cdf_and_ranks_where_that_ties():
    distances = [0, 0.1, 0.21, 5, 50, 1e30]
    scores = score([[[d]] for d in distances], [[(0.2, 8.0, 0.01)]])
    assert ((scores.diff() > 0).all(), scores.isfinite().all()) == (True, True)
    assert cues.outlier_probability(scores).tolist() == pytest.approx(stats.weibull_min.cdf(distances, 8, 0.2, 0.01))


def test_hazards_add_over_cues_and_the_best_class_answers():
    tails = [[(0, 1, 1), (0, 2, 1)]] * 2
    assert float(score([[[1, 2], [9, 9]]], tails)) == pytest.approx(math.log(1 + 1 + 4))


@pytest.mark.slow
def test_old_classes_keep_their_fit_or_are_refitted_on_replay():
    def first_fit(calibration, **options):
        options = {"scorer.evt-plus.old_classes": calibration, **options}
        record = run("openvae-plus", "open-world-digits", scorers="evt-plus", options=options)
        return torch.load(record.folder / "checkpoint.pt")["trainee"]["scorers"]["evt-plus"]["fits"][0][1]

    when_learned = first_fit("keep", **{"scenario.holdout_classes": "2,3,4,5,6,7,8,9"})
    assert torch.equal(first_fit("keep"), when_learned)
    assert not torch.equal(first_fit("replay"), when_learned)


def test_calibration_on_replay_needs_a_model_that_can_sample(refused):
    command = "run --strategy finetune --scenario open-world-digits --scorer evt-plus"
    assert "can sample" in refused(f"{command} --set scorer.evt-plus.old_classes=replay")
