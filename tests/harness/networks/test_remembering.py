import copy

import pytest
import torch

from cl_bench.networks import Remembered


@torch.no_grad()
def test_only_new_rows_are_worked_out_until_a_weight_changes():
    def function(rows):
        asked.append(len(rows.unique(dim=0)))
        return layer(rows)

    layer, remembered, x, asked = torch.nn.Linear(3, 2).eval(), Remembered(), torch.rand(30, 3), []
    remembered(layer, function, x[:20])
    torch.testing.assert_close(remembered(layer, function, x.flip(0)), layer(x.flip(0)))
    layer.bias.data += 1
    torch.testing.assert_close(remembered(layer, function, x), layer(x))
    copy.deepcopy(remembered)(layer, function, x)
    assert asked == [20, 10, 30, 30]


@pytest.mark.parametrize("training", [True, False])
def test_gradients_pass_through(training):
    layer = torch.nn.Linear(3, 2).train(training)
    assert Remembered()(layer, layer, torch.rand(4, 3)).requires_grad
