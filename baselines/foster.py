"""A second backbone learns what the frozen first one misses, and the two are then distilled into one."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import networks
from cl_bench.lazy import functional, torch

from .exemplars import Exemplars
from .feature_scorers import WITH_MEMORY


@cl_bench.strategy("foster", needs=("labels", "boundaries"), offers=("classify", "embed"), scorers=WITH_MEMORY)
class FOSTER(Exemplars):
    """Feature boosting and compression (Wang et al. 2022). The two phases divide train.epochs between them."""

    class Options(cl_bench.RecipeConfig):
        boosting: float = Field(default=0.57, gt=0, lt=1, description="The share of the steps that boost.")
        beta_boosting: float = Field(
            default=0.96, ge=0, lt=1, description="How much boosting makes up for the few samples of old classes."
        )
        beta_compression: float = Field(default=0.97, ge=0, lt=1, description="The same for the compression.")
        temperature: float = Field(default=2.0, gt=0, le=1e3, description="The temperature of both distillations.")
        compressed: bool = Field(
            default=True, description="Answer by the one backbone. PyCIL's figures are those of the two before it."
        )

    def learner(self) -> cl_bench.Learner:
        from .models.growing import Boosted

        self._schedule = networks.Schedule(self.context.train.schedule)
        model = Boosted(self.context.backbone(multi_head=False))
        return cl_bench.Learner(model=model, plugins=[self, self._schedule])

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        super().before_train_dataset_adaptation(strategy, **kwargs)
        if self.old:
            strategy.model.boost()

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        steps = len(strategy.dataloader) * strategy.train_epochs
        self._schedule.restart = min(round(self.config.boosting * steps), steps - 1) if self.old else None
        if self.old:
            y = torch.tensor([*strategy.experience.dataset.targets, *self.memory.dataset().targets])
            self._counts = y.bincount(minlength=self.context.labels).clamp(min=1).to(strategy.device)

    def _class_weights(self, beta: float) -> Any:
        """One over each class's effective number of samples (Cui et al. 2019), with a mean of 1."""
        weights = (1 - beta) / (1 - beta**self._counts)
        return weights / weights[self._taught].mean()

    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        if strategy.clock.train_exp_iterations == self._schedule.restart:
            strategy.model.compress()

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if self.old:
            loss = self._boosting_loss if strategy.model.boosting else self._compression_loss
            strategy.loss = loss(strategy, strategy.model.booster, self.config.temperature)

    def _boosting_loss(self, strategy: Any, booster: Any, temperature: float) -> Any:
        (old, new), logits, y = booster.take_features(), strategy.mb_output, strategy.mb_y
        adjusted = strategy._criterion(logits / self._class_weights(self.config.beta_boosting), y)
        enhanced = strategy._criterion(booster.auxiliary(new[: len(y)]) + self._mask, y)
        teacher = strategy.model.head(old[: len(y)]).detach()[:, self.old]
        return adjusted + enhanced + networks.distillation(logits[:, self.old], teacher, temperature) / temperature**2

    def _compression_loss(self, strategy: Any, booster: Any, temperature: float) -> Any:
        with torch.no_grad():
            balance = self._class_weights(self.config.beta_compression).log()
            targets = (booster(strategy.mb_x) / temperature + balance)[:, self._taught].softmax(1)
        return functional.cross_entropy(strategy.mb_output[:, self._taught] / temperature, targets)

    def features(self, model: Any, x: Any) -> Any:
        return model.embed(x) if model.booster is None else torch.cat(model.booster.all_features(x), 1)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        super().after_training_exp(strategy, **kwargs)
        strategy.model.conclude(keep_booster=not self.config.compressed)
