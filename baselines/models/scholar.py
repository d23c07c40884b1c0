"""The scholar of Shin et al. (2017), which is a solver with a generator, and its dual form."""

from typing import Any, cast

import torch
from avalanche.models import avalanche_forward
from torch import Tensor, nn

from cl_bench.networks import MonteCarlo

from .generators import VAE, Generator


class Scholar(nn.Module):
    taught: Tensor

    def __init__(self, solver: Any, generator: Generator, labels: int) -> None:
        super().__init__()
        self.solver = solver
        self.generator = generator
        self.register_buffer("taught", torch.zeros(labels, dtype=torch.bool))

    def solve(self, x: Tensor, task: Tensor | None) -> Tensor:
        return cast(Tensor, avalanche_forward(self.solver, x, task).masked_fill(~self.taught, -1e4))

    def forward(self, x: Tensor, task: Tensor | None = None) -> Tensor:
        """In training and in the exam. `solve` alone is what labels replay."""
        return self.solve(x, task)

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.solver.embed(x))

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        x = self.generator.generate(n)
        return x, self.solve(x, self.some_tasks(n)).argmax(1)

    def some_tasks(self, n: int) -> Tensor:
        """A random task for each replayed sample: the generator does not know which one it came from."""
        known = torch.tensor(sorted(getattr(self.solver, "known_train_tasks_labels", [0])))
        return known[torch.randint(len(known), (n,))].to(self.taught.device)


class Dual(Scholar):
    generator: VAE

    def __init__(self, solver: Any, generator: VAE, labels: int, config: Any) -> None:
        super().__init__(solver, generator, labels)
        self._noise = config.noise
        self._passes = MonteCarlo(self, config.dropout, config.passes)

    def forward(self, x: Tensor, task: Tensor | None = None) -> Tensor:
        x = x + self._noise * torch.randn_like(x) if self.training else x
        return self._passes.logits(lambda x: self.solve(x, task), x)

    def embed(self, x: Tensor) -> Tensor:
        return self._passes.mean(self.solver.embed, x)

    def reconstruct(self, x: Tensor) -> Tensor:
        return self._passes.mean(self.generator.reconstruct, x)
