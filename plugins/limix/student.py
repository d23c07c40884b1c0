"""Equation 13: one VAE, distilled from the mixture as the stream goes by."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

import cl_bench
from cl_bench.networks import evaluating, frozen_copy

from .component import Component
from .config import StudentConfig
from .mixture import Mixture
from .plugin import LIMixPlugin

STEPS = 10  # images in a row of the interpolation
MAX_ROWS = 12


def objective(real: Tensor, generated: Sequence[Tensor]) -> Tensor:
    """Eq. 13, from the student's ELBO on the real samples and on those of each component."""
    return sum((part.mean() for part in generated), real.mean())


class Student(nn.Module):
    """It has the shape of one component, and is not told which task a sample is from."""

    def __init__(self, mixture: Mixture) -> None:
        super().__init__()
        self.vae = Component(*mixture.design)
        if mixture.config.shared_trunk:
            self.vae.share_trunk(mixture.component(0))

    def condition(self, n: int) -> Tensor:
        return self.vae.head.condition.weight.expand(n, -1)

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
        self.student = Student(mixture).to(context.device)
        self.optimizer = context.optimizer(self.student.parameters())
        self.optimizer.add_param_group({"params": []})  # the component that is being trained
        self._teachers: list[Component] = []

    def _mixture(self, strategy: Any) -> Mixture:
        return self.mixture

    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        """The teachers are the components as they were before this experience."""
        self._teachers = list(map(frozen_copy, self.mixture.candidates())) if self.mixture.assignments else []
        super().after_train_dataset_adaptation(strategy, **kwargs)

    def _prepare_reuse(self, strategy: Any, component: Component) -> None:
        """`step` gives a reused component its replay, as the student must not take that for real data."""

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        shared = set(self.student.parameters())
        own = [weight for weight in self.mixture.parameters() if weight.requires_grad and weight not in shared]
        self.optimizer.param_groups[1]["params"] = own

    def step(self, x: Tensor, y: Tensor, task: Tensor) -> Tensor:
        self.mixture.train()  # which also keeps a frozen trunk, and so the student's, in eval mode
        teachers, latest = self._teachers, self.evidence[-1]
        each = max(1, round(min(1, self.config.max_replay / max(1, len(teachers))) * len(x)))
        with torch.no_grad():
            generated = [teacher.generate(each)[0] for teacher in teachers]
            both = torch.cat([x, teachers[latest["component"]].generate(len(x))[0]]) if latest["reused"] else x
        real, *distilled = self.student(torch.cat([x, *generated])).split([len(x), *map(len, generated)])
        loss = self._generative_loss(both, y.new_zeros(len(both))) - objective(real, distilled) / (1 + len(teachers))
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.optimizer.param_groups[1]["params"], self._teachers = [], []
        super().after_training_exp(strategy, **kwargs)
        self.mixture.eval()

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        yield from super().artifacts()
        ends, _ = self.mixture.sample(len(self.mixture.assignments))
        if pairs := list(itertools.islice(itertools.pairwise(range(len(ends))), MAX_ROWS)):
            with evaluating(self.student):
                rows = [self.student.interpolate(ends[list(pair)], STEPS) for pair in pairs]
            yield cl_bench.Artifact(
                name="interpolation",
                title="The student's interpolation between samples of two experiences",
                values=torch.cat(rows)[:, -self.mixture.target_channels :].cpu().numpy(),
                captions=[text for a, b in pairs for text in (f"{a + 1}", *[""] * (STEPS - 2), f"{b + 1}")],
                inputs=True,
            )
