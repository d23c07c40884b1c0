"""Deep generative replay (Shin et al. 2017): a generator and a solver, each taught by the previous pair."""

from collections.abc import Iterator
from typing import Any, cast

import torch
from avalanche.models import MultiTaskModule, avalanche_forward
from torch import Tensor, nn

import cl_bench
from cl_bench.networks import Schedule, distillation, frozen_copy

from .generators import VAE, WGAN, Generator, Material, PixelVAE
from .options import DGRConfig, Replayed
from .self_replay import SHOWN, SelfReplay


class Scholar(nn.Module):
    taught: Tensor

    def __init__(self, solver: Any, generator: Generator, labels: int) -> None:
        super().__init__()
        self.solver = solver
        self.generator = generator
        self.register_buffer("taught", torch.zeros(labels, dtype=torch.bool))

    def solve(self, x: Tensor, task: Tensor) -> Tensor:
        return cast(Tensor, avalanche_forward(self.solver, x, task).masked_fill(~self.taught, -1e4))

    def answer(self, x: Tensor, task: Tensor) -> Tensor:
        """In training and in the exam. `solve` alone is what labels replay."""
        return self.solve(x, task)

    def forward(self, x: Tensor) -> Tensor:
        return self.answer(x, x.new_zeros(len(x), dtype=torch.long))

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.solver.embed(x))

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        x = self.generator.generate(n)
        return x, self.solve(x, self.some_tasks(n)).argmax(1)

    def some_tasks(self, n: int) -> Tensor:
        """A random task for each replayed sample: the generator does not know which one it came from."""
        known = torch.tensor(sorted(getattr(self.solver, "known_train_tasks_labels", [0])))
        return known[torch.randint(len(known), (n,))].to(self.taught.device)


class TaskScholar(Scholar, MultiTaskModule):
    def forward(self, x: Tensor, task_labels: Tensor) -> Tensor:  # type: ignore[override]
        return self.answer(x, task_labels)


class DGRPlugin(SelfReplay):
    """Trains a `Scholar`. The strategy updates the solver, with the same weights of old and new as the generator."""

    def __init__(self, config: Replayed, model: Scholar) -> None:
        super().__init__(config, model.generator)
        self._labels: str = config.labels
        self.model = model
        self._teacher: Scholar | None = None
        self._material: Material | None = None  # this and the next two are of the current step
        self._replay_logits = self._targets = torch.empty(0)

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        self._teacher = frozen_copy(strategy.model) if self.done else None
        strategy.model.taught[sorted(map(int, strategy.experience.dataset.targets.uniques))] = True
        super().before_train_dataset_adaptation(strategy, **kwargs)

    @torch.no_grad()
    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        """Replay joins the real batch for the forward pass, so that batch norm sees both."""
        material = self._material = self.with_replay(strategy.mb_x, strategy.mb_y)
        if self._teacher is None:
            return
        task = self._teacher.some_tasks(len(material.codes))
        if self._labels == "condition":
            self._targets = material.previous.label_of(material.codes)
        else:
            self._targets = self._teacher.solve(material.x[len(material.y) :], task)
        strategy.mbatch[0], strategy.mbatch[-1] = material.x, torch.cat([strategy.mb_task_id, task])

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        real = len(strategy.mb_y)
        strategy.mb_output, self._replay_logits = strategy.mb_output[:real], strategy.mb_output[real:]
        strategy.mbatch[0], strategy.mbatch[-1] = strategy.mb_x[:real], strategy.mb_task_id[:real]

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if self._teacher is None:
            return
        logits, targets = self._replay_logits, self._targets
        if self._labels == "soft":
            loss = distillation(logits, targets)
        else:
            loss = strategy._criterion(logits, targets.argmax(1) if self._labels == "hard" else targets)
        strategy.loss = (strategy.loss + self.done * loss) / (self.done + 1)

    def after_update(self, strategy: Any, **kwargs: Any) -> None:
        assert self._material is not None
        loss = self.generator.update(self._material, self.optimizers)
        self.generator.zero_grad()  # the strategy's optimizer holds these weights too, and must find nothing to do
        strategy.loss = strategy.loss.detach() + loss

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._teacher = self._material = None
        self._replay_logits = self._targets = torch.empty(0)
        super().after_training_exp(strategy, **kwargs)

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        x, y = self.model.sample(SHOWN)
        if x.ndim == 4:
            captions = [str(label) for label in y.tolist()]
            yield cl_bench.Artifact(name="replay", title="Replay (label)", values=x.cpu().numpy(), captions=captions)


def learner(config: Replayed, context: cl_bench.Context, generator: Generator) -> cl_bench.Learner:
    """Generative replay around any generator. Without labels there is no solver, and the generator is the model."""
    if context.num_labels is None:
        alone = SelfReplay(config, generator.to(context.device))
        if config.generator_lr is None:
            alone.optimizers = [context.optimizer(generator.parameters())]
        plugins = [alone, Schedule(context.train.schedule)]
        return cl_bench.Learner(model=generator, plugins=plugins, optimizer=alone.optimizers[0], step=alone.step)
    model = (TaskScholar if context.task_labels else Scholar)(context.backbone(), generator, context.labels)
    return around(context, DGRPlugin(config, model.to(context.device)))


def around(context: cl_bench.Context, plugin: DGRPlugin) -> cl_bench.Learner:
    return cl_bench.Learner(
        model=plugin.model,
        plugins=[plugin, Schedule(context.train.schedule, others=plugin.optimizers)],
        optimizer=context.optimizer(plugin.model.solver.parameters()),
    )


def make_generator(config: DGRConfig, context: cl_bench.Context) -> Generator:
    design = (context.train.backbone, context.input_shape, config.latent_size)
    if config.generator == "pixelvae":
        return PixelVAE(*design, **{key.removeprefix("pixel_"): v for key, v in config if key.startswith("pixel_")})
    return VAE(*design) if config.generator == "vae" else WGAN(*design, config.critic_steps)


def build(config: DGRConfig, context: cl_bench.Context) -> cl_bench.Learner:
    return learner(config, context, make_generator(config, context))
