import subprocess
import sys

import pytest

CODE = """
import sys
from cl_bench.common.process import import_avalanche, own_the_process
own_the_process()
import_avalanche()
assert not {"torchmetrics", "wandb", "qpsolvers", "sklearn"} & set(sys.modules)
import torch
from avalanche.evaluation.metrics import TopkAccuracy
metric = TopkAccuracy(2)
metric.update(torch.tensor([[3.0, 2, 1], [3, 2, 1]]), torch.tensor([1, 2]), 0)
assert metric.result() == {0: 0.5}
"""


@pytest.mark.slow
def test_avalanche_comes_without_its_heavy_libraries_and_gets_them_when_it_needs_them():
    result = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
