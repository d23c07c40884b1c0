"""A mixture of OpenVAEs that grows on a stream without boundaries."""

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench.data import Experience, Samples, Stream
from cl_bench.networks import GaussianClassifier
from cl_bench_plugins.open_limix import figures
from support.runs import run

pytestmark = pytest.mark.filterwarnings("ignore")
OPTIONS = {"strategy.steps": 30, "strategy.latent_size": 4, "train.memory": 100, "train.batch_size": 50}


def clouds(*tasks, each=200):
    """An online stream. Each task maps its labels to the numbers of their clouds."""

    def part(task, count, seed):
        noise, y = np.random.default_rng(seed), np.resize(list(task), count)
        centres = {label: np.random.default_rng(cloud).normal(0, 4, 12) for label, cloud in task.items()}
        return Samples(np.float32([centres[label] + noise.normal(size=12) for label in y]), y.astype(np.int64))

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
    grown = [(one["component"], one["label"], one["k"] is None) for one in record.details["gate"] if not one["reused"]]
    assert grown == [(0, 0, True), (0, 1, True), (1, 2, True), (1, 3, True), (2, 0, False), (2, 1, False)]
    assert (record.details["components"], record.metrics.final_accuracy, record.overspent) == (3, 1, [])
    assert record.open_set["novelty"].by_experience[0].near.auroc > 0.99
    assert cli("report", record.folder).code == 0
    assert "After 100 samples it added component 0" in (record.folder / "report.html").read_text()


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
