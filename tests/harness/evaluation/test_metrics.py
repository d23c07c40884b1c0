import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from cl_bench.evaluation import openset
from cl_bench.evaluation.answers import Choice
from cl_bench.evaluation.metrics import stream_metrics
from cl_bench.evaluation.reconstruction import reconstruction_metrics

with_ties = st.lists(st.integers(0, 12), min_size=1, max_size=80).map(np.array)


def test_stream_metrics_match_a_matrix_worked_by_hand():
    metrics = stream_metrics([[0.8, None, None], [0.9, 0.7, None], [0.5, 0.75, 1.0]])
    assert metrics.final_accuracy == pytest.approx(0.75)
    assert metrics.average_incremental_accuracy == pytest.approx((0.8 + 0.8 + 0.75) / 3)
    assert metrics.forgetting == pytest.approx((0.4 - 0.05) / 2)  # from the best, not from the first
    assert metrics.backward_transfer == pytest.approx((-0.3 + 0.05) / 2)


def test_accuracy_before_an_experience_was_learned_does_not_count():
    metrics = stream_metrics([[0.8, 0.99, 0.99], [0.9, 0.7, 0.99], [0.5, 0.75, 1.0]])
    assert metrics == stream_metrics([[0.8, None, None], [0.9, 0.7, None], [0.5, 0.75, 1.0]])


def test_one_experience_has_no_forgetting_rather_than_zero():
    metrics = stream_metrics([[0.9]])
    assert (metrics.final_accuracy, metrics.forgetting, metrics.backward_transfer) == (0.9, None, None)


@given(st.lists(st.lists(st.floats(0, 1), min_size=4, max_size=4), min_size=4, max_size=4))
def test_forgetting_is_at_least_the_negative_transfer(matrix):
    metrics = stream_metrics(matrix)
    assert metrics.forgetting >= -metrics.backward_transfer - 1e-12


@given(with_ties, with_ties)
def test_auroc_and_fpr95_agree_with_scikit_learn(known, unknown):
    is_known, scores = np.r_[np.ones(len(known)), np.zeros(len(unknown))], np.r_[known, unknown]
    assert openset.auroc(known, unknown) == pytest.approx(roc_auc_score(1 - is_known, scores))
    fpr, tpr, _ = roc_curve(is_known, -scores, drop_intermediate=False)
    assert openset.fpr95(known, unknown) == pytest.approx(fpr[np.argmax(tpr >= 0.95 - 1e-12)])


def test_oscr_matches_a_curve_worked_by_hand():
    # As the threshold rises, (FPR, CCR) goes (0, 1/4), (1/2, 1/4), (1/2, 2/4), (1, 3/4); the last step is a tie.
    known, correct, unknown = np.array([1, 2, 4, 6]), np.array([True, False, True, True]), np.array([3, 6])
    assert openset.oscr(known, correct, unknown) == pytest.approx(0.5 * 0.25 + 0.5 * (0.5 + 0.75) / 2)


def test_the_threshold_comes_from_validation_data_and_near_stays_apart_from_far():
    validation, known = np.arange(1.0, 40.0), np.array([1.0, 2.0, 38.0, 39.0])
    far = {"a": np.array([50.0, 60.0]), "b": np.array([0.0, 60.0])}
    marks = openset.measure(validation, known, np.ones(4), {"next": np.array([0.0])}, far)
    assert (marks.threshold, marks.false_rejects) == (38, 0.25)
    assert (marks.detected, marks.auroc, marks.near.auroc) == (0.75, 0.75, 0)
    assert {name: source.kind for name, source in marks.by_source.items()} == {"next": "near", "a": "far", "b": "far"}


@given(with_ties, st.sampled_from([0.01, 0.05, 0.3]))
def test_the_threshold_keeps_at_least_the_promised_share(scores, rate):
    assert (scores <= openset.threshold(scores, rate)).mean() >= 1 - rate


def test_reconstruction_error_is_summed_over_an_image():
    x = torch.full((3, 3, 12, 12), 0.5)
    metrics = reconstruction_metrics(x, x + 0.1)
    assert metrics["mse"] == pytest.approx(0.01 * 3 * 144)
    assert metrics["psnr"] == pytest.approx(10 * math.log10(1 / 0.01))
    assert metrics["ssim"] == pytest.approx((2 * 0.5 * 0.6 + 1e-4) / (0.25 + 0.36 + 1e-4), abs=1e-3)


@given(*[st.lists(st.integers(0, 30), min_size=1, max_size=60)] * 2)
def test_fpr95_unknown_is_the_first_point_of_the_roc_curve_that_detects_95_percent(known, unknown):
    from sklearn.metrics import roc_curve

    fpr, tpr, _ = roc_curve([0] * len(known) + [1] * len(unknown), known + unknown, drop_intermediate=False)
    assert openset.fpr95_unknown(np.array(known), np.array(unknown)) == pytest.approx(fpr[np.argmax(tpr >= 0.95)])


@given(st.integers(0, 99), st.lists(st.sets(st.integers(0, 7), min_size=1).map(sorted), min_size=1, max_size=3))
def test_an_exam_keeps_of_each_row_the_best_label_that_its_task_allows(seed, allowed):
    noise = torch.Generator().manual_seed(seed)
    logits, task = torch.randint(4, (9, 8), generator=noise).float(), torch.randint(len(allowed), (9,), generator=noise)
    expected = [max(allowed[t], key=row.__getitem__) for row, t in zip(logits.tolist(), task, strict=True)]
    assert Choice(allowed)(logits, task).tolist() == [[label] for label in expected]
