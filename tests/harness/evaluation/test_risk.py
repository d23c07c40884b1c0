from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import cl_bench
from cl_bench.evaluation.risk import discrepancy
from support.processes import interrupted
from support.records import numbers, same, weights
from support.runs import run, toy
from support.samples import digits

pytestmark = pytest.mark.usefixtures("small_networks")

OPTIONS = {"scenario.order": "digits,inverted,scrambled"}


def column(record, key):
    return [step and step[key] for step in record.diagnostics["risk"]["by_experience"]]


def test_the_discrepancy_matches_a_value_worked_by_hand():
    # On the source the pairs (a, b), (a, c) and (b, c) disagree on 1, 0 and 1 of 4; on the target on 1, 2 and 1 of 2.
    source = {"a": [0, 0, 1, 1], "b": [0, 0, 1, 0], "c": [0, 0, 1, 1]}
    target = {"a": [0, 0], "b": [0, 1], "c": [1, 1]}
    on_source, on_target = ({name: torch.tensor(row) for name, row in side.items()} for side in (source, target))
    assert discrepancy(on_source, on_target) == 1
    assert discrepancy(*({name: side[name] for name in "ab"} for side in (on_source, on_target))) == 0.25
    assert discrepancy(on_source, on_source) == 0


@pytest.mark.parametrize("strategy", ["limix", "dgr"])
@pytest.mark.slow
def test_the_analysis_changes_no_weight_and_resumes_exactly(strategy):
    plain, analysed = run(strategy, options=OPTIONS), run(strategy, options=OPTIONS, risk=2)
    assert plain.folder != analysed.folder
    assert same(weights(plain), weights(analysed))
    assert column(analysed, "target_risk") == [None, *(1 - row[1] for row in plain.accuracy_matrix[1:])]
    with interrupted(after=2):
        run(strategy, options=OPTIONS, risk=2, out="broken")
    assert numbers(run(strategy, options=OPTIONS, risk=2, out="broken")) == numbers(analysed)


class Forgetful(nn.Module):
    """Always answers 0. Its samples are real digits, all labelled 0, or the same inverted."""

    def __init__(self, inverted):
        super().__init__()
        x = torch.from_numpy(digits().train.x) / 255
        self.x = 1 - x if inverted else x

    def forward(self, x):
        return torch.eye(10)[[0] * len(x)]

    def sample(self, n):
        return self.x[torch.randint(len(self.x), (n,))], torch.zeros(n, dtype=torch.long)


def analyse(inverted):
    strategy = toy(lambda context: cl_bench.Learner(model=Forgetful(inverted), step=lambda *batch: None))
    return run(strategy, options=OPTIONS, risk=1, preset="standard")


def test_the_source_is_first_the_real_data_and_then_the_models_own_samples():
    record = analyse(inverted=False)
    assert column(record, "source_risk") == pytest.approx([0.9, 0, 0], abs=0.03)
    assert max(column(record, "discrepancy")) < 0.1  # the inputs are the real ones


def test_an_experience_that_is_no_longer_sampled_has_no_source_risk():
    record = analyse(inverted=True)
    assert column(record, "samples")[2] == 0
    assert (column(record, "source_risk")[2], column(record, "discrepancy")[2]) == (None, None)
    assert np.isfinite(column(record, "target_risk")).all()


@pytest.mark.slow
def test_the_summary_and_the_report_show_it(cli):
    result = cli("run --strategy limix --scenario digits-domains --preset smoke --risk 1")
    assert "Why digits is forgotten" in result.out
    page = cli("report", result.out.split("Record: ")[1].strip()).out.strip()
    assert "Why digits is forgotten" in Path(page).read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ewc --scenario digits-domains --risk 1", "can sample"),
        ("limix --scenario msfir --risk 1", "no labels"),
        ("limix --scenario digits-domains --risk 0", "from 1 to 4"),
        ("limix --scenario digits-domains --risk 5", "from 1 to 4"),
    ],
)
def test_what_cannot_be_analysed_is_refused(arguments, cause, refused):
    assert cause in refused(f"run --strategy {arguments}")
