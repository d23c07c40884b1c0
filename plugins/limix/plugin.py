"""When each part of LIMix runs."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor
from torch.nn import functional

import cl_bench
from cl_bench.data import batches, eval_batch_size, join_replay, require_unit_range, split_replay
from cl_bench.networks import distillation, evaluating, frozen_copy

from . import gate
from .component import ABSENT, Component
from .figures import explanations, figures
from .mixture import Mixture

BATCH = 250


def _split(x: Tensor, y: Tensor) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
    size = min(BATCH, eval_batch_size(x.shape[1:]))
    return x.split(size), y.split(size)


class LIMixPlugin(cl_bench.Stateful, SupervisedPlugin):
    """Trains a `Mixture`, which must be the strategy's model. The strategy's criterion trains the classifier.

    Examples:
        >>> from cl_bench_plugins.limix import Mixture
        >>> from avalanche.training import Naive
        >>> digits = data.Sources().load("digits", train=300)
        >>> stream = data.Stream(data.class_incremental(digits, 2), digits.classes).benchmark().train_stream
        >>> model, plugin = Mixture((1, 8, 8), 10, backbone="mlp"), LIMixPlugin()
        >>> optimizer = torch.optim.Adam(model.parameters())
        >>> strategy = Naive(model=model, optimizer=optimizer, train_mb_size=64, plugins=[plugin], evaluator=None)
        >>> _ = strategy.train(stream)
        >>> len(plugin.details()["assignments"])
        2
    """

    stored_samples = 0
    ends_the_batch = True
    saved: ClassVar[Sequence[str]] = ("evidence", "samples")

    def __init__(self) -> None:
        super().__init__()
        self.evidence: list[dict[str, Any]] = []
        self.samples = 0
        self._teacher: Component | None = None
        self._replay: tuple[Tensor, Tensor, Tensor] | None = None  # inputs, labels, heads
        self._seen: dict[str, Tensor] = {}  # this step's inputs and their features
        self._hook: Any = None
        self._model: Mixture | None = None

    def _mixture(self, strategy: Any) -> Mixture:
        if not isinstance(strategy.model, Mixture):
            raise TypeError(f"LIMixPlugin trains a Mixture, not a {type(strategy.model).__name__}")
        return strategy.model

    # Before Avalanche updates its optimizer, which then finds the new parameters.
    @torch.no_grad()
    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        model = self._model = self._mixture(strategy)
        require_unit_range(strategy.experience.dataset, "LIMix")
        self.samples += len(strategy.experience.dataset)
        evidence: dict[str, Any]
        with evaluating(model):
            evidence = self._consult_gate(model, *self._group(strategy)) if model.routes else {"component": 0}
        forced = model.config.assignments[len(model.routes) :][:1]
        if forced:
            evidence |= {"component": forced[0], "forced": True}
        index = evidence["component"]
        reused = index in (route.component for route in model.routes)
        self.evidence.append(evidence | {"reused": reused})
        self._teacher = frozen_copy(model.component(index)) if reused else None
        route, model.learning = model.assign(index), True
        counts = model.component(index).head(route.head).counts
        labels = [int(label) if model.num_labels else 0 for label in strategy.experience.dataset.targets]
        counts += torch.tensor(labels, device=counts.device).bincount(minlength=len(counts))
        if model.config.warm_start and not reused and "k" in evidence:
            model.component(index).start_from(model.component(evidence["k"].index(min(evidence["k"]))))

    def _note_features(self, _: object, inputs: tuple[Tensor], features: Tensor) -> None:
        self._seen = {"x": inputs[0], "features": features}

    def _group(self, strategy: Any) -> tuple[Tensor, Tensor]:
        model = self._mixture(strategy)
        x, y, _ = next(batches(strategy.experience.dataset, model.config.group_size, strategy.device, shuffle=True))
        return x, y if model.num_labels else torch.zeros_like(y)

    def _consult_gate(self, model: Mixture, x: Tensor, y: Tensor) -> dict[str, Any]:
        config = model.config
        columns = []
        for component in map(model.component, range(len(model.components))):
            by_head = []
            for head in range(len(component.heads)):
                parts = [
                    gate.distances(
                        component.elbo(*new, head), component.elbo(*component.generate(len(new[1]), head), head)
                    )
                    for new in zip(*_split(x, y), strict=True)
                ]
                by_head.append((torch.cat(parts), component.head(head).own_loss if config.relative else 1.0))
            raw, unit = min(by_head, key=lambda pair: float(pair[0].mean() / pair[1]))  # its most similar task
            columns.append((raw, raw / unit))
        raws, k = (torch.stack(values, 1) for values in zip(*columns, strict=True))
        room = config.max_components is None or len(columns) < config.max_components
        index, probabilities = gate.choose(k, config.threshold, self.samples, config.concentration, may_expand=room)
        return {
            "component": index,
            "k": k.mean(0).tolist(),
            "raw_k": raws.mean(0).tolist(),
            "threshold": config.threshold,
            "probabilities": probabilities,
        }

    @torch.no_grad()
    def _draw_replay(self, teacher: Component, size: int) -> tuple[Tensor, Tensor, Tensor]:
        heads = torch.randint(len(teacher.heads), (size,)).sort().values
        parts = [teacher.generate(int(n), head) for head, n in enumerate(heads.bincount()) if n]
        x, y = (torch.cat(column) for column in zip(*parts, strict=True))
        return x, y, heads.to(y.device)

    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        """Replay joins the real batch for the forward pass, so that batch norm sees the old tasks too."""
        if self._teacher is not None and strategy.model.num_labels:
            self._replay = self._draw_replay(self._teacher, len(strategy.mb_x[: strategy.model.config.vae_batch]))
            join_replay(strategy, self._replay[0])
        component = strategy.model.component(strategy.model.routes[-1].component)
        self._hook = component.features.register_forward_hook(self._note_features)

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        self._hook.remove()
        split_replay(strategy)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if not strategy.model.num_labels:  # the criterion has nothing to say
            strategy.loss = self._unlabelled_loss(strategy.model, strategy.mb_x)
            return
        route = strategy.model.routes[-1]
        component = strategy.model.component(route.component)
        y = strategy.mb_y[: strategy.model.config.vae_batch]
        x, condition = self._seen["x"][: len(y)], component.head(route.head).condition(y)
        if self._teacher is not None and self._replay is not None:
            loss, replay_condition = self._rehearse(component, self._teacher, *self._replay, route.head)
            strategy.loss += loss
            x, condition = torch.cat([x, self._seen["x"][-len(y) :]]), torch.cat([condition, replay_condition])
        # The VAE and the classifier share no weights, so one sum optimises them separately.
        strategy.loss -= component.autoencode(x, condition)[1].mean()

    def _unlabelled_loss(self, model: Mixture, x: Tensor) -> Tensor:
        """Eq. 9, on the batch and, in a reused component, on as many of its own samples."""
        route = model.routes[-1]
        component = model.component(route.component)
        heads = torch.full((len(x),), route.head, device=x.device)
        if self._teacher is not None:
            replay, _, old_heads = self._draw_replay(self._teacher, len(x))
            x, heads = torch.cat([x, replay]), torch.cat([heads, old_heads])
        conditions = torch.cat([component.head(i).condition.weight for i in range(len(component.heads))])
        return -component.autoencode(x, conditions[heads])[1].mean()

    def _rehearse(
        self, component: Component, teacher: Component, x: Tensor, y: Tensor, heads: Tensor, current: int
    ) -> tuple[Tensor, Tensor]:
        """The classifier's loss for the old tasks, and the VAE's condition for the replayed samples."""
        features = self._seen["features"]
        if current < len(teacher.heads):  # one classifier, which labels its own replay
            with torch.no_grad():
                labels = teacher.classify(x, current).argmax(1)
            head = component.head(current)
            return functional.cross_entropy(head(features[-len(x) :]), labels), head.condition(labels)
        with torch.no_grad():
            old_features = teacher.features(self._seen["x"])
        losses, conditions = [], []
        for i in range(len(teacher.heads)):
            logits = component.head(i)(features).masked_fill(teacher.head(i).counts == 0, ABSENT)
            losses.append(distillation(logits, teacher.head(i)(old_features)))
            conditions.append(component.head(i).condition(y))
        return torch.stack(losses).sum(), torch.stack(conditions)[heads, torch.arange(len(y), device=y.device)]

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._teacher, self._replay, self._seen, self._hook = None, None, {}, None
        model, dataset = self._mixture(strategy), strategy.experience.dataset
        route = model.routes[-1]
        component = model.component(route.component)
        component.zero_grad()
        model.learning = False
        if model.by_features:
            model.router.learn(dataset)
        with evaluating(model):
            x, y = self._group(strategy)
            losses = [-component.elbo(*part, route.head) for part in zip(*_split(x, y), strict=True)]
            component.head(route.head).own_loss.copy_(torch.cat(losses).mean().clamp(min=1e-6))

    def before_eval(self, strategy: Any, **kwargs: Any) -> None:
        self._model = self._mixture(strategy)

    def details(self) -> dict[str, Any]:
        assignments = [entry["component"] for entry in self.evidence]
        facts = {"components": len(set(assignments)), "assignments": assignments, "gate": self.evidence}
        relative = self._model is None or self._model.config.relative
        return facts | {"explanations": explanations(self.evidence, relative=relative)}

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        if self._model is not None:
            yield from figures(self._model, self.evidence)
