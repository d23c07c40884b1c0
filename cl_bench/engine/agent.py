"""A strategy and its scorers, built and ready to learn, answer and be saved."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..common.errors import IncompatibleError, RunError
from ..common.randomness import derive, isolated
from ..data.observer import observed_by
from ..data.tensors import BLANK, Batch, BatchLoader, as_tensor, detached_experience
from ..evaluation.answers import Answers, Choice, Gathered, checked_output
from ..interface.learner import ABILITIES, AnswersByComponent, Context, Learner
from ..interface.specs import Scorer, Strategy
from ..methods.structure import Snapshot
from ..planning.plan import Configured, check_scorer
from ..planning.registry import Registry
from . import state, stock
from .flops import FlopMeter
from .ledger import Ledger
from .passes import PassMeter
from .restoring import Outline, fitting, outlines_of, restore_model, restore_plugins, taught_labels
from .scorers import IsolatedScorer
from .template import Template


class Agent:
    def __init__(
        self,
        strategy: Configured[Strategy[Any]],
        scorers: Sequence[Configured[Scorer[Any]]],
        context: Context,
        seed: int,
        registry: Registry,
    ) -> None:
        self.context = context
        self.name = strategy.spec.name
        self.learned: list[Outline] = []
        self._seed = seed
        self._registry = registry
        self.ledger, self.scorer_ledger = Ledger(context.train.memory_per_class), Ledger(context.train.memory_per_class)
        with isolated(derive(seed, "build"), context.device), observed_by(self.ledger), registry.active():
            learner = self.learner = strategy.spec.build(strategy.config, context)
        if not isinstance(learner, Learner):
            raise RunError(f"build of {self.name} must return a cl_bench.Learner, not {type(learner).__name__}.")
        stock.check(learner, context)
        able = self._abilities(strategy.spec, learner.model)
        self._at_first = Snapshot(learner.model)
        self.plugins = list(learner.plugins)
        self.scorers = []
        for part in scorers:
            check_scorer(part.spec, self.name, able, registry)
            with isolated(derive(seed, part.spec.name), context.device):
                self.scorers.append(
                    IsolatedScorer(
                        part.spec.name, part.spec.build(part.config, context), seed, self.ledger, self.scorer_ledger
                    )
                )
        self.ledger.parts, self.scorer_ledger.parts = self.plugins, [one.scorer for one in self.scorers]
        self.template = Template(learner=learner, context=context, extras=self.scorers, ledger=self.ledger)

    def _abilities(self, spec: Strategy[Any], model: nn.Module) -> set[str]:
        able = {ability for ability, protocol in ABILITIES.items() if isinstance(model, protocol)}
        claimed = set(spec.offers or ()) - {"classify"} - able
        if "labels" not in spec.needs:  # it may build one model for a scenario with labels, and another without
            claimed = claimed - {"reconstruct"} if self.context.num_labels else set()
        if claimed:
            raise RunError(f"{self.name} says that it offers {min(claimed)}, but its model has no method of that name.")
        if self.context.num_labels is None and "reconstruct" not in able:
            raise IncompatibleError(f"A scenario without labels asks a model to reconstruct, and {self.name} cannot.")
        return able | {"classify"}

    @property
    def model(self) -> nn.Module:
        model: nn.Module = self.template.model  # never kept: a plugin may replace it
        return model

    @property
    def taught(self) -> list[int]:
        return taught_labels(self.learned)

    def learn(
        self,
        tensors: Batch,
        outline: Outline,
        on_step: Callable[[Tensor | None], None],
        validation: Batch | None = None,
    ) -> tuple[float, int]:
        """Returns the passes and the FLOPs that it took. `on_step` gets the loss of each step."""
        if not len(tensors[1]):  # a policy has labelled nothing
            self.learned.append(outline)
            return 0, 0
        tensors = self._blanked(tensors)
        self.template.on_step = on_step
        if validation is not None and self.template.validation.wishes:
            self.template.validation.data = self._blanked(validation)
        flops = self.ledger.flops = FlopMeter()
        try:
            with (
                warnings.catch_warnings(),
                isolated(derive(self._seed, len(self.learned)), self.context.device),
                observed_by(self.ledger),
                self._registry.active(),
                flops.counting(True),
            ):
                # It says so even when it works.
                warnings.filterwarnings("ignore", "Metric .* used by the EarlyStopping")
                past = [earlier.labels for earlier in self.learned]
                passes = (
                    self._batch_by_batch(tensors) if self.context.online else self._train(tensors, past, outline.labels)
                )
        finally:
            self.template.on_step = lambda loss: None
            self.ledger.passes = self.ledger.augmenter = self.template.validation.data = None
        self.learned.append(outline)
        return passes, flops.total

    def _experience(self, tensors: Batch, index: int) -> Any:
        labels = tensors[1].unique().tolist() if self.context.num_labels else []
        return stock.in_stream(detached_experience(tensors, index, labels, tensors[2].unique().tolist()), "train")

    def _train(self, tensors: Batch, past: list[list[int]], labels: list[int]) -> float:
        """One experience, in Avalanche's sense. `past` has the labels of the earlier ones."""
        experience = self._experience(
            tensors, self.template.clock.train_exp_counter if self.context.online else len(past)
        )
        stock.outline_benchmark(experience, self.plugins, [*past, labels], self.context.num_labels or 0)
        taught = {label for part in past for label in part or [BLANK]}
        passes = self.ledger.passes = PassMeter(tensors[0], taught, lambda: self.model)
        with passes.watching():
            self.template.train(experience, eval_streams=[])
        return passes.passes

    def _batch_by_batch(self, tensors: Batch) -> float:
        """Each batch is an experience. The scorers are fitted once, on all of them."""
        seen, passes, start = set(self.taught), 0.0, 0
        for scorer in self.scorers:
            scorer.listening = False
        for size in BatchLoader.sizes_of(len(tensors[1]), self.context.train.batch_size):
            x, y, task = (rows[start : start + size] for rows in tensors)
            labels, start = y.unique().tolist(), start + size
            # Copies, as a view would lead to the samples still to come.
            batch = x.clone() if isinstance(x, Tensor) else as_tensor(np.asarray(x)), y.clone(), task.clone()
            passes = max(passes, self._train(batch, [sorted(seen)], labels))
            seen.update(labels)
            self.ledger.take_stock()
        for scorer in self.scorers:
            scorer.listening, self.template.experience = True, self._experience(tensors, len(self.learned))
            for callback in ("before_training", "before_training_exp", "after_training_exp", "after_training"):
                getattr(scorer, callback, lambda _: None)(self.template)
        self.template.experience = None
        return passes

    def _blanked(self, tensors: Batch) -> Batch:
        x, y, task = tensors
        return x, torch.full_like(y, BLANK) if self.context.num_labels is None else y, task

    def answer(self, x: Tensor, task: Tensor, keep: Choice | None = None, *, by_component: bool = False) -> Answers:
        """Answer through Avalanche's eval callbacks, with the labels blanked. `keep` gets each batch of logits."""
        template = self.template
        by_component = by_component and self.context.num_labels is not None
        outputs, components, scores = (
            Gathered(len(x)),
            Gathered(len(x)),
            {s.name: Gathered(len(x)) for s in self.scorers},
        )

        def kept(logits: Tensor) -> Tensor:
            return logits if keep is None else keep(logits, template.mb_task_id.cpu())

        def collect() -> None:
            outputs.append(kept(checked_output(template.mb_output, template.mb_x, self.context.num_labels, self.name)))
            for scorer in self.scorers:
                scores[scorer.name].append(scorer.score(template.model, template.mb_x))
            if by_component and isinstance(template.model, AnswersByComponent):
                components.append(kept(template.model.answer_by_component(template.mb_x).float().cpu()))

        experience = detached_experience((x, torch.full((len(x),), BLANK), task), 0, [], task.unique().tolist())
        template.on_answer = collect
        with (
            isolated(derive(self._seed, "exam", len(self.learned)), self.context.device),
            stock.unmeasured(self.plugins),
        ):
            template.eval(stock.in_stream(experience, "exam"))
        template.on_answer = lambda: None
        by_scorer = {name: gathered.rows for name, gathered in scores.items()}
        return Answers(outputs.rows, by_scorer, components.rows if len(components.rows) else None)

    @property
    def stateless(self) -> list[str]:
        """The plugins that cannot be saved."""
        return [type(part).__name__ for part in (*self.plugins, *self.scorer_ledger.parts) if not state.has_state(part)]

    @property
    def may_hide_samples(self) -> bool:
        """True if a plugin neither declares how many it keeps nor shows its state."""
        return any(not state.has_state(plugin) and not hasattr(plugin, "stored_samples") for plugin in self.plugins)

    @property
    def state_bytes(self) -> int | None:
        if not all(map(state.has_state, self.plugins)):
            return None
        saved = self.state_dict()
        return state.count_bytes(
            [
                saved["model"],
                saved["optimizer"],
                saved["plugins"],
                saved["scorers"] if self.scorer_ledger.peak_stored else (),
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
            with observed_by(self.ledger):
                restore_plugins(self.plugins, saved["plugins"])
            with observed_by(self.scorer_ledger):
                restore_plugins(self.scorer_ledger.parts, [saved["scorers"][scorer.name] for scorer in self.scorers])
