"""A strategy and its scorers, built and ready to learn, answer and be saved."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ..common.errors import IncompatibleError, RunError
from ..common.randomness import derive, isolated
from ..data.batching import BLANK, Batch, as_tensor
from ..data.observer import Observer, observed_by
from ..data.tensors import detached_experience
from ..evaluation.answers import Answers, Choice, Gathered
from ..io.lazy_images import join
from ..planning.plan import Configured, check_scorer
from ..plugin.learner import ABILITIES, AnswersByComponent, Context, Generates, Learner, Refits
from ..plugin.registry import Registry
from ..plugin.specs import Scorer, Strategy
from ..plugin.structure import Snapshot
from ..protocols.base import ExperienceData, ExperienceInfo
from ..protocols.tasks import task_of
from . import avalanche_compat, state
from .budget.flops import FlopMeter
from .budget.passes import PassMeter
from .budget.tracker import BudgetTracker
from .restoring import fitting, outlines_of, restore_model, restore_plugins, taught_labels
from .scorers import IsolatedScorer
from .stock_template import adopted
from .template import Template, Watched


class StrategyRunner:
    def __init__(
        self,
        strategy: Configured[Strategy[Any]],
        scorers: Sequence[Configured[Scorer[Any]]],
        context: Context,
        seed: int,
        registry: Registry,
        *,
        scheduled: bool = True,
    ) -> None:
        """Without `scheduled`, the learning rate stays as it is."""
        self.context, self.task = context, task_of(context)
        self.name = strategy.spec.name
        self.learned: list[ExperienceInfo] = []
        self.flops = 0
        """Those that the strategy and any policy have spent in this process."""
        self._seed = seed
        self._registry = registry
        self.tracker, self.scorer_tracker = (
            BudgetTracker(context.train.memory_per_class),
            BudgetTracker(context.train.memory_per_class),
        )
        with isolated(derive(seed, "build"), context.device), observed_by(self.tracker), registry.active():
            learner = self.learner = strategy.spec.build(strategy.config, context)
        if not isinstance(learner, Learner):
            raise RunError(f"build of {self.name} must return a cl_bench.Learner, not {type(learner).__name__}.")
        avalanche_compat.check(learner, context)
        able = self._abilities(strategy.spec, learner.model)
        self._at_first = Snapshot(learner.model)
        self.plugins = list(learner.plugins)
        self.scorers = []
        for part in scorers:
            check_scorer(part.spec, self.name, able, registry)
            with isolated(derive(seed, part.spec.name), context.device):
                self.scorers.append(
                    IsolatedScorer(
                        part.spec.name, part.spec.build(part.config, context), seed, self.tracker, self.scorer_tracker
                    )
                )
        self.tracker.parts, self.scorer_tracker.parts = self.plugins, [one.scorer for one in self.scorers]
        parts: dict[str, Any] = {"task": self.task, "extras": self.scorers, "tracker": self.tracker}
        make: Any = Template if learner.strategy is None else adopted
        self.template: Watched = make(learner=learner, context=context, scheduled=scheduled, **parts)

    def _abilities(self, spec: Strategy[Any], model: nn.Module) -> set[str]:
        able = {ability for ability, protocol in ABILITIES.items() if isinstance(model, protocol)}
        claimed = set(spec.offers or ()) - {"classify"} - able
        if "labels" not in spec.needs:  # it may build one model for a scenario with labels, and another without
            claimed = claimed - {"reconstruct"} if self.task.ability == "classify" else set()
        if claimed:
            raise RunError(f"{self.name} says that it offers {min(claimed)}, but its model has no method of that name.")
        able.add("classify")
        if self.task.ability not in able:
            raise IncompatibleError(f"This scenario asks a model to {self.task.ability}, and {self.name} cannot.")
        return able

    @property
    def model(self) -> nn.Module:
        model: nn.Module = self.template.model  # never kept: a plugin may replace it
        return model

    @property
    def taught(self) -> list[int]:
        return taught_labels(self.learned)

    @property
    def experiences_trained(self) -> int:
        """As Avalanche counts them."""
        return int(self.template.clock.train_exp_counter)

    @contextmanager
    def counting_flops(self) -> Iterator[None]:
        """Add the work of the block to `flops`."""
        meter = self.tracker.flops = FlopMeter()
        with meter.counting(True):
            yield
        self.flops += meter.total

    @contextmanager
    def outside_the_budget(self) -> Iterator[None]:
        """For questions that come while it learns."""
        with observed_by(Observer()), self.tracker.flops.counting(False):
            yield

    def learn(
        self,
        lesson: ExperienceData,
        teach: Callable[[ExperienceData], float],
        on_step: Callable[[Tensor | float | None], None],
    ) -> float:
        """Returns the passes that it took. `teach` is the protocol's, and `on_step` gets the loss of each step."""
        lesson, passes = self.task.prepare(lesson), 0.0
        self.template.on_step = on_step
        if self.template.validation.wishes:
            self.template.validation.data = lesson.validation
        try:
            with (
                warnings.catch_warnings(),
                isolated(derive(self._seed, len(self.learned)), self.context.device),
                observed_by(self.tracker),
                self._registry.active(),
                self.counting_flops(),
            ):
                # It says so even when it works.
                warnings.filterwarnings("ignore", "Metric .* used by the EarlyStopping")
                if len(lesson.tensors[1]):  # a policy may have labelled nothing
                    passes = teach(lesson)
        finally:
            self.template.on_step = lambda loss: None
            self.tracker.passes = self.tracker.augmenter = self.template.validation.data = None
        self.learned.append(lesson.outline)
        return passes

    def _experience(self, tensors: Batch, index: int) -> Any:
        labels = [label for label in tensors[1].unique().tolist() if label != BLANK]
        return avalanche_compat.in_stream(
            detached_experience(tensors, index, labels, tensors[2].unique().tolist()), "train"
        )

    def train(self, tensors: Batch, index: int, labels: Sequence[list[int]]) -> float:
        """One experience, in Avalanche's sense. `labels` has those of the earlier ones, and then its own."""
        if len(tensors[1]) == 1 and not isinstance(self.model, Refits):  # batch norm needs two
            tensors = as_tensor(join([tensors[0]] * 2)), tensors[1].repeat(2), tensors[2].repeat(2)
        experience = self._experience(tensors, index)
        avalanche_compat.outline_benchmark(experience, self.plugins, labels, self.context.num_labels or 0)
        taught = {label for part in labels[:-1] for label in part or [BLANK]}
        passes = self.tracker.passes = PassMeter(tensors[0], taught, replays_singly=self.learner.strategy is not None)
        # Summing the weights for every batch of an online stream would slow it down.
        before = None if self.context.online else state.checksum(self.model)
        with passes.watching():
            self.template.train(experience, eval_streams=[])
        changed = before is not None and before != state.checksum(self.model)
        generates = isinstance(self.model, Generates)
        return self.tracker.settle(self.context.train.memory, changed=changed, generates=generates)

    @contextmanager
    def scorers_fitted_once(self, tensors: Batch) -> Iterator[None]:
        """The scorers hear nothing of the block. After it, they are fitted on `tensors` as one experience."""
        for scorer in self.scorers:
            scorer.listening = False
        yield
        for scorer in self.scorers:
            scorer.listening, self.template.experience = True, self._experience(tensors, len(self.learned))
            for callback in ("before_training", "before_training_exp", "after_training_exp", "after_training"):
                getattr(scorer, callback, lambda _: None)(self.template)
        self.template.experience = None

    def answer(self, x: Tensor, task: Tensor, keep: Choice | None = None, *, by_component: bool = False) -> Answers:
        """Answer through Avalanche's eval callbacks, with the labels blanked. `keep` gets each batch of logits."""
        template = self.template
        outputs, components, scores = (
            Gathered(len(x)),
            Gathered(len(x)),
            {s.name: Gathered(len(x)) for s in self.scorers},
        )

        def kept(logits: Tensor) -> Tensor:
            return logits if keep is None else keep(logits, template.mb_task_id.cpu())

        def collect() -> None:
            outputs.append(kept(self.task.check_output(template.mb_output, template.mb_x, self.name)))
            for scorer in self.scorers:
                scores[scorer.name].append(scorer.score(template.model, template.mb_x))
            if by_component and keep is not None and isinstance(template.model, AnswersByComponent):
                components.append(kept(template.model.answer_by_component(template.mb_x).float().cpu()))

        experience = detached_experience((x, torch.full((len(x),), BLANK), task), 0, [], task.unique().tolist())
        template.on_answer = collect
        with (
            isolated(derive(self._seed, "exam", len(self.learned)), self.context.device),
            avalanche_compat.unmeasured(self.plugins),
        ):
            template.eval(avalanche_compat.in_stream(experience, "exam"))
        template.on_answer = lambda: None
        by_scorer = {name: gathered.rows for name, gathered in scores.items()}
        return Answers(outputs.rows, by_scorer, components.rows if len(components.rows) else None)

    @property
    def stateless(self) -> list[str]:
        """The plugins, or the Avalanche strategy, that cannot be saved."""
        parts = (*self._own_parts, *self.scorer_tracker.parts)
        return [type(part).__name__ for part in parts if not state.has_state(part)]

    @property
    def _own_parts(self) -> list[Any]:
        return self.plugins if self.learner.strategy is None else [self.template, *self.plugins]

    @property
    def holdings(self) -> list[Any]:
        """All that the method keeps outside its plugins."""
        return [self.model, self.learner, () if self.learner.strategy is None else self.template.own_state()]

    @property
    def may_hide_samples(self) -> bool:
        """True if a plugin neither declares how many it keeps nor shows its state."""
        return any(not state.has_state(plugin) and not hasattr(plugin, "stored_samples") for plugin in self._own_parts)

    @property
    def state_bytes(self) -> int | None:
        if not all(map(state.has_state, self._own_parts)):
            return None
        saved = self.state_dict()
        return state.count_bytes(
            [
                saved["model"],
                saved["optimizer"],
                saved["plugins"],
                saved["scorers"] if self.scorer_tracker.peak_stored else (),
            ]
        )

    def state_dict(self) -> dict[str, Any]:
        def saved(part: Any) -> Any:
            return part.state_dict() if state.has_state(part) else None

        return {
            "lessons": [[outline.labels, outline.task] for outline in self.learned],
            "model": self.model.state_dict(),
            "structure": self._at_first.growth(self.model),
            "frozen": [name for name, weight in self.model.named_parameters() if not weight.requires_grad],
            "optimizer": state.optimizer_state(self.template.optimizer, self.model),
            "clock": state.clock_state(self.template.clock),
            "plugins": [saved(plugin) for plugin in self.plugins],
            "attributes": [state.answering_attributes(plugin) for plugin in self.plugins],
            "scorers": {scorer.name: saved(scorer.scorer) for scorer in self.scorers},
        }

    def restore(self, saved: dict[str, Any], folder: object, remedy: str) -> None:
        template, seed = self.template, derive(self._seed, "restore")
        with fitting(folder, remedy), isolated(seed, self.context.device), self._registry.active():
            self.learned = outlines_of(saved)
            template.model = restore_model(self.model, saved, self.context)
            template.make_optimizer()
            state.load_optimizer_state(template.optimizer, self.model, saved["optimizer"])
            template.clock.__dict__.update(saved["clock"])
            with observed_by(self.tracker):
                restore_plugins(self.plugins, saved["plugins"])
            with observed_by(self.scorer_tracker):
                restore_plugins(self.scorer_tracker.parts, [saved["scorers"][scorer.name] for scorer in self.scorers])
