"""A generator, and a solver if there are labels, each taught by the real data and by the previous pair.

At the t-th experience the real data has the weight 1 / t and the replay the rest, so each experience counts alike.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

import cl_bench
from cl_bench import data, networks
from cl_bench.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor

    from .models.generators import Generator, ReplayBatch
    from .models.scholar import Scholar

SHOWN = 60
ABILITIES = ("classify", "embed", "sample")


class Autoencoding(cl_bench.RecipeConfig):
    unlabelled_kl_weight: ClassVar[float] = 0.05

    latent_size: int | None = Field(
        default=None, ge=1, le=4096, description="The size of the VAE's z. Default: 32, or 64 without labels."
    )
    kl_weight: float | None = Field(
        default=None,
        ge=0,
        le=1e3,
        description="The weight of KL against the squared error. Default: 0.5; without labels 0.05, or 0.3 for replay.",
    )

    def vae(self, *, labelled: bool) -> tuple[int, float]:
        size, weight = (32, 0.5) if labelled else (64, self.unlabelled_kl_weight)
        return self.latent_size or size, weight if self.kl_weight is None else self.kl_weight


class Replaying(Autoencoding):
    unlabelled_kl_weight = 0.3  # or else draws from the prior are unlike the data


class GenerativeReplay(cl_bench.Method):
    class Options(cl_bench.RecipeConfig):
        removed: ClassVar[Mapping[str, str]] = dict.fromkeys(
            ("space", "patches"), "Set scenario.encoder=patches, which every method then reads."
        )

        residual: float = Field(
            default=0, ge=0, le=10, description="Ours: the weight of real residuals that are added to a VAE's replay."
        )
        jitter: bool = Field(
            default=False, description="Ours: train the solver on images of random sharpness and contrast."
        )
        labels: Literal["soft", "hard"] = Field(
            default="soft", description="How the previous solver labels the replay."
        )
        generator_lr: float | None = Field(
            default=None,
            gt=0,
            le=10,
            description="The generator's peak rate. Default: 0.003 for a VAE, 0.001 for a GAN, or lr without labels.",
        )
        max_replay: float = Field(
            default=4, gt=0, le=100, description="The most replayed samples in a step for each real one."
        )

    owns_the_batch = True

    def setup(self) -> None:
        self.done = 0
        self._previous: Any = None  # the model as it was before this experience
        self._pool: tuple[Tensor, Tensor] | None = None  # codes and their samples, from a slow generator
        self._step: Any = None  # the current step's batch, and the targets for its replay

    def make_generator(self) -> Generator:
        raise NotImplementedError

    def make_model(self) -> Scholar:
        from .models.scholar import Scholar

        generator, context = self.make_generator(), self.context
        return networks.task_aware(Scholar, context.task_labels)(context.backbone(), generator, context.labels)

    def learner(self) -> cl_bench.Learner:
        """Without labels there is no solver, and the generator is the model."""
        context, rate = self.context, self.config.generator_lr
        model: Any = self.make_model() if context.num_labels else self.make_generator()
        self._model = model.to(context.device)
        self._generator = self._generator_of(self._model)
        if context.target_channels:
            networks.blind(self._generator.encoder, context.target_channels)
        self._optimizers = self._generator.make_optimizers(rate)
        if context.num_labels:
            plugins = [self, networks.Schedule(context.train.schedule, others=self._optimizers)]
            return cl_bench.Learner(
                model=self._model, plugins=plugins, optimizer=context.optimizer(self._model.solver.parameters())
            )
        self._optimizers = self._optimizers if rate else [context.optimizer(self._model.parameters())]
        plugins = [self, networks.Schedule(context.train.schedule)]
        return cl_bench.Learner(
            model=self._model, plugins=plugins, optimizer=self._optimizers[0], step=self._step_alone
        )

    def _generator_of(self, model: Any) -> Any:
        return model.generator if self.context.num_labels else model

    def _step_alone(self, x: Tensor, y: Tensor, task: Tensor) -> Any:
        return self._generator.update(self._with_replay(x, y), self._optimizers)

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        dataset = strategy.experience.dataset
        self._previous = networks.frozen_copy(self._model) if self.done else None
        if self.done and self._generator.slow:  # about as many as were seen, once
            codes = self._generator_of(self._previous).draw(self.done * len(dataset))
            self._pool = (codes, self._generator_of(self._previous).decode(codes))
        self._generator.begin(data.labels_of(dataset))
        if self.context.num_labels:
            self._model.taught[data.labels_of(dataset)] = True

    def _with_replay(self, x: Tensor, y: Tensor) -> ReplayBatch:
        from .models.generators import ReplayBatch

        real, codes, previous = len(x), x.new_zeros(0), self._generator_of(self._previous) if self.done else None
        if previous is not None:
            n = max(1, round(min(self.done, self.config.max_replay) * real))
            if self._pool is None:
                codes = previous.draw(n)
                replay = previous.decode(codes)
            else:
                index = torch.randint(len(self._pool[0]), (n,), device=previous.device)
                codes, replay = (part[index] for part in self._pool)
            x = torch.cat([x, replay])
        weights = x.new_full((len(x),), self.done / max(1, len(codes)))
        weights[:real] = 1 / real
        return ReplayBatch(x, weights / (self.done + 1), y, codes, previous)

    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        batch, targets = self._with_replay(strategy.mb_x, strategy.mb_y), None
        if self.done:
            replay, task = batch.x[len(batch.y) :], self._previous.some_tasks(len(batch.codes))
            by_condition = self.config.labels == "condition"
            targets = batch.previous.label_of(batch.codes) if by_condition else self._previous.solve(replay, task)
            data.join_replay(strategy, self._detailed(replay, strategy.mb_x, strategy.mb_y), task=task)
        if self.config.jitter and strategy.mb_x.ndim == 4:
            from .models.jitter import jitter

            strategy.mbatch[0] = jitter(strategy.mb_x)
        self._step = (batch, targets)

    def _detailed(self, replay: Tensor, x: Tensor, y: Tensor) -> Tensor:
        weight = float(self.config.residual)
        if not weight or not hasattr(self._generator, "reconstruct"):
            return replay
        with torch.no_grad(), networks.evaluating(self._generator):
            residuals = networks.centred_residuals(x, self._generator.reconstruct(x), y)
        return replay + weight * residuals[torch.randint(len(x), (len(replay),), device=x.device)]

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        self._step += (data.split_replay(strategy),)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        _, targets, logits = self._step
        if targets is None:
            return
        if self.config.labels == "soft":
            loss = networks.distillation(logits, targets)
        else:
            loss = strategy._criterion(logits, targets.argmax(1) if self.config.labels == "hard" else targets)
        strategy.loss = (strategy.loss + self.done * loss) / (self.done + 1)

    def after_update(self, strategy: Any, **kwargs: Any) -> None:
        loss = self._generator.update(self._step[0], self._optimizers)
        self._generator.zero_grad()  # the strategy's optimizer holds these weights too, and must find nothing to do
        strategy.loss = strategy.loss.detach() + loss

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._generator.end()
        self._previous = self._pool = self._step = None
        self.done += 1

    def details(self) -> dict[str, Any]:
        additions = ["our residuals"] * bool(self.config.residual) + ["our jitter"] * self.config.jitter
        return dict(getattr(self._generator, "details", dict)()) | ({"additions": additions} if additions else {})

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        x, y = self._model.sample(SHOWN) if self.context.num_labels else (self._model.generate(SHOWN), None)
        title, captions = ("Replay", []) if y is None else ("Replay (label)", list(map(str, y.tolist())))
        values = x[:, -self.context.target_channels :].cpu().numpy()
        yield cl_bench.Artifact(name="replay", title=title, values=values, captions=captions, inputs=True)
