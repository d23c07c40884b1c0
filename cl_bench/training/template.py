"""Avalanche's supervised template, with whole-batch loading, a custom step, and evaluation without labels."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from operator import length_hint
from typing import Any

import torch
from avalanche.training.templates import SupervisedTemplate
from torch import Tensor, nn

from ..common.errors import DivergedError
from ..data.batching import BatchLoader, eval_batch_size
from ..data.tensors import TensorData
from ..networks import Schedule
from ..networks.losses import CrossEntropy
from ..plugin.learner import Context, Learner
from ..protocols.tasks import Task
from .augment import StepAugmenter, were_replaced
from .avalanche_compat import Validation
from .budget.tracker import BudgetTracker
from .optimizers import UntrainedWeights, add_weights

CHECK_EVERY = 50  # reading the loss stalls a GPU, so it is not read at every step


_AnyTemplate: Any = object


class Watched(_AnyTemplate):
    """What a run adds to any of Avalanche's templates: the budget, the augmentation, and exams without labels."""

    # Avalanche sets these as it goes.
    mbatch: Any
    dataloader: Any
    loss: Tensor

    def watch(self, learner: Learner, context: Context, task: Task, tracker: BudgetTracker, *, scheduled: bool) -> None:
        self.validation = Validation(learner.plugins)
        self._step = learner.step
        self._tracker = tracker
        self._augment = context.train.augment
        self._mixed = context.train.precision == "bfloat16"
        self._task = task
        self.scheduled = scheduled
        self._losses: list[Tensor | float] = []
        self._has_loss = True
        self.planned_steps = 0  # for this experience, with the samples that the plugins have added to it
        self.on_step: Callable[[Tensor | float | None], None] = lambda loss: None
        self.on_answer: Callable[[], None] = lambda: None

    def all_plugins(self, learner: Learner, context: Context, extras: list[Any]) -> list[Any]:
        """The learner's, the recipe's schedule if it applies, and `extras`."""
        plugins = list(learner.plugins)
        if not self.scheduled:
            plugins = [plugin for plugin in plugins if not isinstance(plugin, Schedule)]
        elif not (learner.optimizer or learner.step or any(isinstance(plugin, Schedule) for plugin in plugins)):
            plugins.append(Schedule(context.train.schedule))
        return [*plugins, *extras, self.validation] if self.validation.wishes else [*plugins, *extras]

    def _tensors(self) -> Any:
        """The tensors behind the data, unless a plugin swapped in data that has to go Avalanche's own way."""
        return self.adapted_dataset.tensors if isinstance(self.adapted_dataset, TensorData) else None

    def _has_usual(self, method: str) -> bool:
        return bool(getattr(super(), method).__func__ is getattr(SupervisedTemplate, method))

    def make_train_dataloader(self, **kwargs: Any) -> None:
        if self._tensors() is None or not self._has_usual("make_train_dataloader"):
            size = len(self.adapted_dataset)
            super().make_train_dataloader(drop_last=size > 1 and size % self.train_mb_size == 1, **kwargs)
        else:
            self.dataloader = BatchLoader(self._tensors(), self.train_mb_size, self.device, shuffle=True)

    def make_eval_dataloader(self, **kwargs: Any) -> None:
        if self._tensors() is None or not self._has_usual("make_eval_dataloader"):
            super().make_eval_dataloader(**kwargs)
        else:
            self.dataloader = BatchLoader(self._tensors(), self.eval_mb_size, self.device, shuffle=False)

    def model_adaptation(self, model: nn.Module | None = None) -> Any:
        if self.is_training:
            return super().model_adaptation(model)
        return self.model if model is None else model

    def forward(self) -> Any:
        return super().forward() if self.is_training else self._task.output(self.model, self.mb_x, super().forward)

    def criterion(self) -> Any:
        if self.validation.running:
            return self._task.validation_loss(self.mb_output, self.mb_x, super().criterion)
        return super().criterion() if self.is_training else self._make_empty_loss()

    def training_epoch(self, **kwargs: Any) -> None:
        self.planned_steps = self.train_epochs * length_hint(self.dataloader)
        # The weights change within the block, so their casts must not be cached.
        precision = torch.autocast(self.device.type, torch.bfloat16, enabled=self._mixed, cache_enabled=False)
        passes = self._tracker.passes
        with precision, self._tracker.flops.counting(False), passes.looping() if passes else nullcontext():
            if self._step is None:
                super().training_epoch(**kwargs)
            else:
                self._custom_epoch(self._step, **kwargs)
        self._check_loss()

    def _custom_epoch(self, step: Callable[[Tensor, Tensor, Tensor], Tensor | None], **kwargs: Any) -> None:
        for batch in self.dataloader:
            self.mbatch = batch
            if self._stop_training:
                break
            self._unpack_minibatch()
            self._before_training_iteration(**kwargs)
            loss = step(self.mb_x, self.mb_y, self.mb_task_id)
            self._has_loss = loss is not None
            self.loss = self._make_empty_loss() if loss is None else torch.as_tensor(loss)
            self._after_training_iteration(**kwargs)

    def backward(self) -> None:
        with self._exactly():
            super().backward()

    def _after_backward(self, **kwargs: Any) -> None:
        with self._exactly():  # where plugins work on gradients
            super()._after_backward(**kwargs)

    def _exactly(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, enabled=False) if self._mixed else nullcontext()

    def _before_training_iteration(self, **kwargs: Any) -> None:
        tracker = self._tracker
        if tracker.passes is not None:
            source = self.dataloader.source if isinstance(self.dataloader, BatchLoader) else None
            if not tracker.passes.delivered(self.mb_x, self.mb_y, source) and self._looks_at_images():
                tracker.own_augmentation = tracker.passes.were_changed(self.mb_x, self.mb_y)
        tracker.flops.begin_step(len(self.mb_x))
        tracker.augmenter = None if self._augment == "none" else StepAugmenter(self._augment)
        self._call_plugins(super()._before_training_iteration, kwargs)
        if tracker.augmenter is not None:  # after the plugins, so that what they add to the batch is augmented too
            self.mbatch[0] = tracker.augmenter.new(self.mbatch[0])

    def _before_forward(self, **kwargs: Any) -> None:
        size = len(self.mb_x)
        self._call_plugins(super()._before_forward, kwargs)
        if self._tracker.augmenter is not None and len(self.mb_x) > size:
            self.mbatch[0] = self._tracker.augmenter.new(self.mbatch[0])

    def _looks_at_images(self) -> bool:
        """True in the few steps that are searched for a method's own augmentation."""
        step = self.clock.train_iterations
        due = step < 5 or step % CHECK_EVERY == 0
        varies = self._tracker.passes and getattr(self._tracker.passes.x, "varying", None)  # by the data's transforms
        return due and not self._tracker.own_augmentation and self.mb_x.ndim == 4 and not varies

    def _call_plugins(self, callback: Callable[..., None], kwargs: dict[str, Any]) -> None:
        before = self.mb_x.clone() if self._looks_at_images() else None
        callback(**kwargs)
        if before is not None:
            self._tracker.own_augmentation = were_replaced(before, self.mb_x)

    def _after_training_iteration(self, **kwargs: Any) -> None:
        super()._after_training_iteration(**kwargs)
        self._tracker.augmenter = None
        self._tracker.flops.end_step()
        self._tracker.take_stock()
        is_at_hand = self.loss.is_cpu and self.loss.numel() == 1
        loss = self.loss.item() if is_at_hand else self.loss.detach().sum().float()
        self._losses.append(loss)
        self.on_step(loss if self._has_loss else None)
        if len(self._losses) == CHECK_EVERY:
            self._check_loss()

    def _check_loss(self) -> None:
        finite = [math.isfinite(loss) for loss in self._losses]
        self._losses.clear()
        if not all(finite):
            step = self.clock.train_iterations - len(finite) + finite.index(False) + 1
            raise DivergedError("The loss became NaN or infinite", step)

    def _after_eval_iteration(self, **kwargs: Any) -> None:
        super()._after_eval_iteration(**kwargs)
        self.on_answer()


class Template(Watched, SupervisedTemplate):
    """The loop of a learner that brings none of its own."""

    optimized_param_id: dict[str, nn.Parameter] | None

    def __init__(
        self,
        *,
        learner: Learner,
        context: Context,
        task: Task,
        extras: list[Any],
        tracker: BudgetTracker,
        scheduled: bool,
    ) -> None:
        self.watch(learner, context, task, tracker, scheduled=scheduled)
        model = learner.model.to(context.device)
        super().__init__(
            model=model,
            optimizer=learner.optimizer or context.optimizer([] if learner.step else model.parameters()),
            criterion=learner.criterion or CrossEntropy(label_smoothing=context.train.label_smoothing),
            train_mb_size=context.train.batch_size,
            train_epochs=context.train.epochs,
            eval_mb_size=eval_batch_size(context.input_shape),
            device=context.device,
            plugins=self.all_plugins(learner, context, extras),
            evaluator=self.validation.evaluator,
        )
        self.plugins.remove(self.evaluator)  # it is for validation, and would copy the experience at every callback
        self._untrained = UntrainedWeights()

    def make_optimizer(self, **kwargs: Any) -> None:
        """As in Avalanche, the optimizer gets every weight of the model before each experience."""
        self._follow_the_model(only_new=False)

    def _follow_the_model(self, *, only_new: bool) -> None:
        before, now = self.optimized_param_id or {}, dict(self.model.named_parameters())
        known = set(before.values())
        new = {name: weight for name, weight in now.items() if weight not in known}
        if new:
            self.model.to(self.device)
        if self._step is None:  # a custom step decides for itself what each optimizer holds
            add_weights(self.optimizer, new if only_new else now, now, before)
        self.optimized_param_id = now

    def _before_training_epoch(self, **kwargs: Any) -> None:
        super()._before_training_epoch(**kwargs)
        self._follow_the_model(only_new=True)  # a plugin may have added layers, here or in `before_training_exp`
        self._untrained.watch(self.model, self.optimizer)

    def train(self, *args: Any, **kwargs: Any) -> None:
        with self._untrained.during_an_experience():
            super().train(*args, **kwargs)
            if self.train_epochs:
                self._untrained.check(self.model, self.optimizer)
