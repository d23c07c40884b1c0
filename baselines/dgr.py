"""Deep generative replay (Shin et al. 2017): a generator and a solver, each taught by the previous pair."""

from collections.abc import Iterator
from typing import Any, cast

import torch
from avalanche.core import SupervisedPlugin
from avalanche.models import MultiTaskModule, avalanche_forward
from torch import Tensor, nn
from torch.nn import functional

import cl_bench
from cl_bench.networks import Schedule, adam, distillation, frozen_copy

from .generators import VAE, WGAN, Generator
from .options import DGRConfig


class Scholar(nn.Module):
    taught: Tensor

    def __init__(self, solver: Any, generator: Generator, labels: int) -> None:
        super().__init__()
        self.solver = solver
        self.generator = generator
        self.register_buffer("taught", torch.zeros(labels, dtype=torch.bool))

    def solve(self, x: Tensor, task: Tensor) -> Tensor:
        return cast(Tensor, avalanche_forward(self.solver, x, task).masked_fill(~self.taught, -1e4))

    def forward(self, x: Tensor) -> Tensor:
        return self.solve(x, x.new_zeros(len(x), dtype=torch.long))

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
        return self.solve(x, task_labels)


class DGRPlugin(SupervisedPlugin):
    """Trains a `Scholar`. The strategy updates the solver; the generator has optimizers of its own.

    At the t-th experience the real data has the weight 1 / t and the replay the rest, so each experience counts alike.
    """

    stored_samples = 0

    def __init__(self, config: DGRConfig, model: Scholar) -> None:
        super().__init__()
        self.config = config
        self.optimizers = model.generator.make_optimizers(config.generator_lr)
        self._model = model
        self._previous: Scholar | None = None
        self._done = 0
        self._inputs = self._replay_logits = self._targets = torch.empty(0)  # of the current step

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        self._previous = frozen_copy(strategy.model) if self._done else None
        strategy.model.taught[sorted(map(int, strategy.experience.dataset.targets.uniques))] = True

    @torch.no_grad()
    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        """Replay joins the real batch for the forward pass, so that batch norm sees both."""
        if self._previous is None:
            return
        n = max(1, round(min(self._done, self.config.max_replay) * len(strategy.mb_y)))
        x, task = self._previous.generator.generate(n), self._previous.some_tasks(n)
        self._targets = self._previous.solve(x, task)
        strategy.mbatch[0], strategy.mbatch[-1] = torch.cat([strategy.mb_x, x]), torch.cat([strategy.mb_task_id, task])

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        real = len(strategy.mb_y)
        self._inputs, self._replay_logits = strategy.mb_x, strategy.mb_output[real:]
        strategy.mb_output = strategy.mb_output[:real]
        strategy.mbatch[0], strategy.mbatch[-1] = strategy.mb_x[:real], strategy.mb_task_id[:real]

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if self._previous is None:
            return
        if self.config.labels == "soft":
            loss = distillation(self._replay_logits, self._targets)
        else:
            loss = functional.cross_entropy(self._replay_logits, self._targets.argmax(1))
        strategy.loss = (strategy.loss + self._done * loss) / (self._done + 1)

    def after_update(self, strategy: Any, **kwargs: Any) -> None:
        real, replayed = len(strategy.mb_y), len(self._replay_logits)
        weights = torch.full((real + replayed,), self._done / max(1, replayed), device=strategy.device)
        weights[:real] = 1 / real
        generator = strategy.model.generator
        loss = generator.update(self._inputs, weights / (self._done + 1), self.optimizers)
        generator.zero_grad()  # the strategy's optimizer holds these weights too, and must find nothing to do
        strategy.loss = strategy.loss.detach() + loss

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._previous = None
        self._inputs = self._replay_logits = self._targets = torch.empty(0)
        self._done += 1

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        x, y = self._model.sample(60)
        if x.ndim == 4:
            captions = [str(label) for label in y.tolist()]
            yield cl_bench.Artifact(name="replay", title="Replay (label)", values=x.cpu().numpy(), captions=captions)

    def state_dict(self) -> dict[str, int]:
        return {"done": self._done}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._done = state["done"]


def build(config: DGRConfig, context: cl_bench.Context) -> cl_bench.Learner:
    design = (context.train.backbone, context.input_shape, config.latent_size)
    generator = VAE(*design) if config.generator == "vae" else WGAN(*design, config.critic_steps)
    model = (TaskScholar if context.task_labels else Scholar)(context.backbone(), generator, context.labels)
    plugin = DGRPlugin(config, model.to(context.device))
    return cl_bench.Learner(
        model=model,
        plugins=[plugin, Schedule(cycle=config.one_cycle, others=plugin.optimizers)],
        optimizer=adam(model.solver.parameters(), config.lr, weight_decay=config.weight_decay),
    )
