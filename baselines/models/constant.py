"""A classifier that gives every input the same answer."""

import torch
from torch import Tensor, nn


class Constant(nn.Module):
    logits: Tensor

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.register_buffer("logits", torch.zeros(labels))

    def answer_with(self, label: int) -> None:
        self.logits.zero_()[label] = 1

    def forward(self, x: Tensor) -> Tensor:
        return self.logits.repeat(x.shape[0], 1)
