"""A mixture of OpenVAEs that grows on a stream without boundaries."""

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench.data import Experience, Samples, Stream
from cl_bench.networks import GaussianClassifier
from cl_bench_plugins.open_limix import figures, shift
from support.runs import run

pytestmark = pytest.mark.filterwarnings("ignore")
OPTIONS = {"strategy.steps": 30, "strategy.latent_size": 4, "train.memory": 100, "train.batch_size": 50}


def clouds(*tasks, each=200):
    """An online stream. Each task maps its labels to the numbers of their clouds, or to a centre and a spread."""

    def draw(cloud, noise):
        centre, spread = (np.random.default_rng(cloud).normal(0, 4, 12), 1) if isinstance(cloud, int) else cloud
        return centre + spread * noise.normal(size=12)

    def part(task, count, seed):
        noise, y = np.random.default_rng(seed), np.resize(list(task), count)
        return Samples(np.float32([draw(task[label], noise) for label in y]), y.astype(np.int64))

    experiences = [
        Experience.of(f"task {i}", sorted(task), part(task, each, i), part(task, 40, 10 + i), part(task, 40, 20 + i))
        for i, task in enumerate(tasks)
    ]
    stream = Stream(experiences, list("abcd"), medium="vector", online=True, open_world=True)
    return cl_bench.Scenario(name="clouds", summary="Clouds", build=lambda config, sources: stream)


def mixture(*tasks, each=200, **options):
    return run("open-limix", clouds(*tasks, each=each), scorers="novelty", options=OPTIONS | options)


def test_it_grows_for_new_classes_and_for_a_new_look_of_old_ones_but_not_for_a_return(cli):
    record = mixture({0: 0, 1: 1}, {2: 2, 3: 3}, {0: 0, 1: 1}, {0: 4, 1: 5}, **{"strategy.vote": 0.4})
    grown = [(one["component"], one["label"], one["moved"]) for one in record.details["gate"] if not one["reused"]]
    assert grown == [(0, 0, False), (0, 1, False), (1, 2, False), (1, 3, False), (2, 0, True), (2, 1, True)]
    assert (record.details["components"], record.metrics.final_accuracy, record.overspent) == (3, 1, [])
    assert record.open_set["novelty"].by_experience[0].near.auroc > 0.99
    assert cli("report", record.folder).code == 0
    assert "After 100 samples it added component 0" in (record.folder / "report.html").read_text()


def test_it_grows_where_a_class_has_stayed_in_its_place_and_is_drawn_far_worse():
    places = 4 * np.eye(12)
    record = mixture(*({0: (places[0], spread), 1: (places[1], spread)} for spread in (0.3, 6)))
    grown = [one for one in record.details["gate"] if not one["reused"] and one["component"] == 1]
    assert (record.details["components"], [one["moved"] for one in grown]) == (2, [False, False])
    assert min(one["k"] for one in grown) > record.strategy.config["threshold"]


def test_it_grows_for_a_simpler_domain_and_a_class_that_comes_late_there_follows_the_others():
    places = 4 * np.eye(12)
    photos = {label: (places[label], 1) for label in range(3)}
    sketches = {label: (places[label] + places[5] / 2, 0.05) for label in range(3)}
    record = mixture(photos, {0: sketches[0], 1: sketches[1]}, sketches)
    owners = {one["label"]: one["component"] for one in record.details["gate"] if one["moved"]}
    assert (record.details["components"], owners) == (2, {0: 1, 1: 1, 2: 1})
    (growth,) = (line for line in record.details["explanations"] if "added component 1" in line)
    assert "had moved away from every component that has it" in growth


def test_a_move_is_measured_in_deviations_along_it_beyond_what_chance_explains():
    # The residuals 1 and 3 have the mean 2 and the variance 2. Chance explains 2 * 2 * (1/2 + 1/4) of the squared mean.
    x, y = torch.tensor([[11.0], [13.0]]), torch.zeros(2).long()
    distance, gone = shift.shift(x, y, torch.tensor([[10.0]]), torch.tensor([4.0]))
    assert (distance, gone.tolist()) == (pytest.approx((4 - 3) ** 0.5 / 2**0.5), [False, True])


@pytest.mark.slow
def test_at_its_cap_it_reuses_a_component_which_keeps_its_classes_by_replay():
    record = mixture(
        {0: 0, 1: 1}, {2: 2, 3: 3}, **{"strategy.max_components": 1, "strategy.vote": 0, "strategy.steps": 100}
    )
    assert (record.details["components"], record.accuracy_matrix[-1]) == (1, pytest.approx([1, 1], abs=0.05))
    assert "strategy.max_components allowed no more" in record.details["explanations"][-1]


def test_its_components_do_the_classifying():
    trained, untrained = (
        mixture({0: 0, 1: 1, 2: 2, 3: 3}, **{"strategy.rate": rate, "strategy.steps": 200}) for rate in (2e-3, 1e-12)
    )
    assert trained.metrics.final_accuracy > max(0.95, untrained.metrics.final_accuracy + 0.2)


def test_a_class_is_answered_while_its_samples_still_wait():
    record = mixture({0: 0, 1: 1}, each=30)
    assert (record.details["components"], record.cost.stored_samples, record.metrics.final_accuracy) == (0, 30, 1)


def test_rows_that_are_moved_leave_the_gaussians_that_were_given_them_there():
    x, moved, direct = torch.randn(30, 3), GaussianClassifier(3), GaussianClassifier(3)
    moved.update(x, torch.zeros(30).long())
    moved.move(x[:10], torch.zeros(10).long(), torch.ones(10).long())
    direct.update(x, (torch.arange(30) < 10).long())
    torch.testing.assert_close(moved(x), direct(x))


def test_the_growth_curve_steps_where_components_were_added():
    decisions = [{"seen": 25, "component": 0, "reused": False}, {"seen": 80, "component": 1, "reused": False}]
    assert figures.growth(decisions, 100).values[0, [23, 24, 78, 79]].tolist() == [0, 1, 1, 2]
