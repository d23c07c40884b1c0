"""The share of a run that is done, and the time that it has left."""

import re
from types import SimpleNamespace

import pytest

from cl_bench.training import progress
from support.runs import run


def test_the_time_left_allows_for_the_work_that_replay_adds(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    meter = progress.ProgressMeter([100, 100, 100], lines=False)
    clock.now = 60
    meter.reach(100)
    assert meter.left == "2:00 left"
    clock.now, meter.effort = 120, 2
    meter.reach(150)
    assert meter.left == "3:00 left"


@pytest.mark.usefixtures("small_networks")
def test_a_run_with_replay_is_not_called_complete_before_its_last_step(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LINE_EVERY", 0)
    options = {"scenario.experiences": 2, "scenario.train_size": 200, "train.epochs": 2}
    run("supervised-vae", "split-digits", options=options, quiet=False)
    shares = [int(share) for share in re.findall(r"(\d+)% of the run", capsys.readouterr().err)]
    assert shares == sorted(shares)
    assert shares[-3] < shares[-2] == shares[-1] == 100  # The last step and the end of the experience both say so.
