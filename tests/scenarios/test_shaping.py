"""Few-shot, long-tailed, repeating and noisy streams."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cl_bench
from cl_bench.data import Experience, Samples, Sources, Stream, concatenate, from_arrays
from cl_bench_scenarios.splits import ClassOrder, split_stream
from support.runs import run

pytestmark = pytest.mark.usefixtures("small_networks")


def stream(each=100, **options):
    """Six classes. A sample's value is its number, which tells its true label."""
    x, y = np.arange(6.0 * each)[:, None], np.arange(6 * each) % 6
    return split_stream(from_arrays(x, y, x[:12], y[:12]), ClassOrder(**options), Sources())


def sizes(stream):
    return [np.bincount(e.train.y, minlength=6).tolist() for e in stream.experiences]


@pytest.mark.parametrize(("each", "validation"), [(100, 10), (6, 2), (5, 0)])
def test_five_shots_are_five(each, validation):
    few = stream(each, shots=5)
    assert sizes(few)[1:] == [[0, 0, 5, 5, 0, 0], [0, 0, 0, 0, 5, 5]]
    assert (sizes(few)[0], len(few.experiences[1].validation)) == (sizes(stream(each))[0], validation)


def test_a_validation_share_of_zero_holds_nothing_out():
    samples = Samples(np.zeros((10, 1), np.float32), np.arange(10) % 2)
    assert len(Experience("few", samples, samples, validation_share=0).train) == 10


def test_a_long_tail_falls_in_the_order_of_teaching():
    tailed = stream(imbalance=32, class_order=list("543210"))
    assert np.sum(sizes(tailed), 0).tolist() == [2, 4, 8, 16, 32, 64]


def test_a_share_of_each_class_returns_evenly():
    repeating = stream(repetition=0.4)
    assert sizes(repeating) == [[57, 57, 0, 0, 0, 0], [19, 19, 57, 57, 0, 0], [19, 19, 38, 38, 95, 95]]
    assert [e.test.labels for e in repeating.experiences] == [[0, 1], [2, 3], [4, 5]]


@given(st.floats(0, 0.9), st.floats(0, 0.9), st.floats(1, 20))
def test_no_sample_comes_twice_and_no_label_before_its_class(noise, repetition, imbalance):
    shaped = stream(label_noise=noise, repetition=repetition, imbalance=imbalance)
    numbers = concatenate([part for e in shaped.experiences for part in (e.train, e.validation)]).x
    assert len(np.unique(numbers)) == len(numbers)
    assert [e.train.y.max() for e in shaped.experiences] == [1, 3, 5]


def test_noise_changes_just_its_share_of_the_training_labels():
    def wrong(samples):
        return np.mean(samples.x[:, 0] % 6 != samples.y)

    for e in stream(label_noise=0.2).experiences:
        assert (wrong(e.train), wrong(e.validation), wrong(e.test)) == (0.2, 0, 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("shots=500", "more than the"),
        ("shots=5 imbalance=2", "Give only one"),
        ("imbalance=1000", "last class empty"),
        ("repetition=0.2 task_labels=true", "no one task"),
        ("shots=2 experiences=1", "second experience"),
    ],
)
def test_what_cannot_be_built_is_refused(refused, options, cause):
    flags = " ".join(f"--set scenario.{option}" for option in options.split())
    assert cause in refused(f"run --strategy ncm --scenario split-digits {flags}")


@pytest.mark.parametrize("strategy", ["ncm", "bic"])
def test_an_open_world_run_takes_them_together(strategy):
    options = {"scenario.shots": 5, "scenario.repetition": 0.2, "scenario.label_noise": 0.1}
    record = run(strategy, "open-world-digits", options=options)
    assert (record.overspent, sum(e.train for e in record.scenario.experiences[1:]) > 40) == ([], True)


def test_own_data_with_no_sample_to_spare_has_few_shots():
    y = np.repeat(np.arange(4), [30, 30, 5, 5])
    x = np.random.default_rng(0).normal(5 * np.eye(4)[y])
    np.savez("few.npz", x_train=x, y_train=y, x_test=x + 0.1, y_test=y)
    record = cl_bench.run(data="few.npz", options={"scenario.shots": 5}, quiet=True)
    assert (record.scenario.experiences[1].train, record.refitted, record.metrics.final_accuracy > 0.9) == (10, 0, True)


def test_a_class_that_returns_counts_once():
    def build(config, sources):
        data = sources.load("digits", train=400)
        groups = ([0, 1, 2, 3], [4, 5], [4, 5, 6])
        return Stream(
            [Experience(str(g), data.train.of_classes(g), data.test.of_classes(g)) for g in groups], data.classes
        )

    record = run(
        "finetune",
        cl_bench.Scenario(name="returning", summary="", build=build),
        options={"train.epochs": 10, "train.batch_size": 16},
    )
    assert record.metrics.final_accuracy == pytest.approx(3 / 7, abs=0.04)  # and not 5 / 9
    assert record.by_experience["accuracy"][-1].all == record.metrics.final_accuracy
