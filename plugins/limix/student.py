"""Equation 13: one VAE, distilled from the mixture as the stream goes by."""

import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

import cl_bench
from cl_bench.networks import evaluating

from .component import Component
from .config import StudentConfig
from .mixture import Mixture
from .plugin import LIMixPlugin

STEPS = 10  # images in a row of the interpolation
MAX_ROWS = 12


class Student(nn.Module):
    """It has the shape of one component, and is not told which task a sample is from."""

    def __init__(self, mixture: Mixture) -> None:
        super().__init__()
        self.vae = Component(*mixture.design)
        self.vae.add_head()

    def condition(self, n: int) -> Tensor:
        return self.vae.head(0).condition.weight.expand(n, -1)

    def forward(self, x: Tensor) -> Tensor:
        """The ELBO of each input."""
        return self.vae.autoencode(x, self.condition(len(x)))[1]

    def reconstruct(self, x: Tensor) -> Tensor:
        return self.vae.autoencode(x, self.condition(len(x)))[0]

    def interpolate(self, ends: Tensor, steps: int) -> Tensor:
        """Images along the straight line between the latents of two inputs."""
        start, stop = self.vae.encode(ends, self.condition(2))[0]
        z = start.lerp(stop, torch.linspace(0, 1, steps, device=ends.device)[:, None])
        return self.vae.decode(z, self.condition(steps))


class StudentPlugin(LIMixPlugin):
    """The strategy's model is the student. The mixture is this plugin's state, and trains beside it in `step`."""

    saved = (*LIMixPlugin.saved, "mixture")

    def __init__(self, config: StudentConfig, mixture: Mixture, context: cl_bench.Context) -> None:
        super().__init__()
        self.config = config
        self.mixture = mixture.eval()
        self.student = Student(mixture).to(mixture.router.owners.device)
        self.optimizer = context.optimizer(self.student.parameters())
        self.optimizer.add_param_group({"params": []})  # the component that is being trained

    def _mixture(self, strategy: Any) -> Mixture:
        return self.mixture

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.optimizer.param_groups[1]["params"] = [p for p in self.mixture.train().parameters() if p.requires_grad]

    def step(self, x: Tensor, y: Tensor, task: Tensor) -> Tensor:
        """Each earlier experience counts as much as the new one, however few samples stand for it."""
        old = len(self.mixture.routes) - 1
        elbos = self.student(torch.cat([x, *self._knowledge(len(x), old)]))
        loss: Tensor = -(elbos[: len(x)].mean() + old * elbos[len(x) :].sum() / max(1, len(elbos) - len(x))) / (old + 1)
        loss = loss + self._unlabelled_loss(self.mixture, x)  # no weight is shared, so each learns by its own term
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss

    @torch.no_grad()
    def _knowledge(self, real: int, old: int) -> list[Tensor]:
        """Samples of the earlier experiences. A component that is being reused gives them as it was before."""
        if not old:
            return []
        mixture, n = self.mixture, max(1, round(min(old, self.config.max_replay) * real))
        parts = []
        for (index, head), count in zip(mixture.routes, torch.randint(old, (n,)).bincount().tolist(), strict=False):
            reused = self._teacher if index == mixture.routes[-1].component else None
            parts += [(reused or mixture.component(index)).generate(count, head)[0]] if count else []
        return parts

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.optimizer.param_groups[1]["params"] = []
        super().after_training_exp(strategy, **kwargs)
        self.mixture.eval()

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        yield from super().artifacts()
        ends, _ = self.mixture.sample(len(self.mixture.routes))
        pairs = list(itertools.islice(itertools.pairwise(range(len(ends))), MAX_ROWS))
        if ends.ndim == 4 and pairs:
            with evaluating(self.student):
                rows = [self.student.interpolate(ends[list(pair)], STEPS) for pair in pairs]
            yield cl_bench.Artifact(
                name="interpolation",
                title="The student's interpolation between samples of two experiences",
                values=torch.cat(rows)[:, -self.mixture.design[-1] :].cpu().numpy(),
                captions=[text for a, b in pairs for text in (f"{a + 1}", *[""] * (STEPS - 2), f"{b + 1}")],
            )
