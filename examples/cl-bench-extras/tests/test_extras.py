"""These need the package to be installed, as they find it through its entry point."""

import pytest

import cl_bench


@pytest.mark.parametrize("name", ["der", "energy", "noisy-digits"])
def test_each_part_keeps_to_the_protocol(name):
    assert {finding.status for finding in cl_bench.check(name)} == {"ok"}


def test_the_three_run_together_and_are_credited(tmp_path):
    record = cl_bench.run("der", "noisy-digits", preset="smoke", out=tmp_path)
    parts = (record.strategy, record.scenario, record.open_set["energy"])
    assert {(part.provider.distribution, part.provider.version) for part in parts} == {("cl-bench-extras", "1.0.0")}


def test_der_remembers_old_classes(tmp_path):
    record = cl_bench.run("der", "split-digits", options={"train.epochs": 10}, out=tmp_path)
    assert record.metrics.final_accuracy > 0.7
    assert record.cost.stored_samples == 500
