"""When each part of LIMix runs."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

import cl_bench
from cl_bench.data import batches, eval_batch_size, require_unit_range, with_replay
from cl_bench.networks import evaluating

from . import figures, gate
from .component import Component
from .mixture import Mixture

BATCH = 250


def batch_size_for(model: Mixture) -> int:
    return min(BATCH, eval_batch_size(model.input_shape))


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
    owns_the_batch = True
    saved: ClassVar[Sequence[str]] = ("evidence", "samples")

    def __init__(self) -> None:
        super().__init__()
        self.evidence: list[dict[str, Any]] = []
        self.samples = 0
        self._model: Any = None

    def _mixture(self, strategy: Any) -> Mixture:
        if not isinstance(strategy.model, Mixture):
            raise TypeError(f"LIMixPlugin trains a Mixture, not a {type(strategy.model).__name__}")
        return strategy.model

    # Before Avalanche updates its optimizer, which then finds the new parameters.
    @torch.no_grad()
    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        model = self._model = self._mixture(strategy)
        dataset = strategy.experience.dataset
        require_unit_range(dataset, "LIMix")
        self.samples += len(dataset)
        with evaluating(model):
            evidence = self._consult_gate(*self._group(strategy)) if model.assignments else {"component": 0}
            for forced in model.config.assignments[len(model.assignments) :][:1]:
                evidence |= {"component": forced, "forced": True}
            self.evidence.append(evidence | {"reused": evidence["component"] in model.assignments})
            if self.evidence[-1]["reused"]:
                self._prepare_reuse(strategy, model.component(evidence["component"]))
        model.assign(evidence["component"])
        counts = self._learner.head.counts
        labels = [int(label) if model.num_labels else 0 for label in dataset.targets]
        counts += torch.tensor(labels, device=counts.device).bincount(minlength=len(counts))

    @property
    def _learner(self) -> Component:
        learner: Component = self._model.learner_of(len(self._model.assignments) - 1)
        return learner

    def _labels(self, y: Tensor) -> Tensor:
        return y if self._model.num_labels else torch.zeros_like(y)

    def _group(self, strategy: Any) -> tuple[Tensor, Tensor]:
        size = self._model.config.group_size
        x, y, _ = next(batches(strategy.experience.dataset, size, strategy.device, shuffle=True))
        return x, y

    def _distance(self, component: Component, x: Tensor, y: Tensor) -> float:
        size = batch_size_for(self._model)
        parts = list(zip(x.split(size), self._labels(y).split(size), strict=True))
        new = [component.elbo(*part) for part in parts]
        generated = [component.elbo(*component.generate(len(labels))) for _, labels in parts]
        return gate.distance(torch.cat(new), torch.cat(generated))

    def _may_expand(self) -> bool:
        most = self._model.config.max_components
        return most is None or len(self._model.components) < most

    def _consult_gate(self, x: Tensor, y: Tensor) -> dict[str, Any]:
        config = self._model.config
        k = [self._distance(component, x, y) for component in self._model.components]
        apart = [min(entry["k"]) for entry in self.evidence if "k" in entry and not entry["reused"]]
        threshold = config.threshold or gate.derived_threshold([entry["own_k"] for entry in self.evidence], apart)
        index, probabilities = gate.choose(
            torch.tensor([k]), threshold, self.samples, config.concentration, may_expand=self._may_expand()
        )
        return {"component": index, "k": k, "threshold": threshold, "probabilities": probabilities}

    def _prepare_reuse(self, strategy: Any, component: Component) -> None:
        """As in the authors' code, a task's worth of its own samples, labelled by its classifier, joins the data."""
        tasks = self._model.assignments.count(self.evidence[-1]["component"])
        count = max(len(strategy.experience.dataset), int(component.head.counts.sum()) // tasks)
        parts = [component.generate(len(part))[0] for part in torch.arange(count).split(batch_size_for(self._model))]
        y = torch.cat([component.classify(x).argmax(1) for x in parts])
        strategy.adapted_dataset = with_replay(strategy.adapted_dataset, torch.cat(parts), y)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        # The VAE and the classifier share no weights, so one sum optimises them separately.
        loss = self._generative_loss(strategy.mb_x, strategy.mb_y)
        strategy.loss = strategy.loss + loss if self._model.num_labels else loss

    def _generative_loss(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._learner.elbo(x, self._labels(y)).mean()

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._model.zero_grad()
        self._model.remember_answers()
        with evaluating(self._model):
            self.evidence[-1]["own_k"] = self._distance(self._learner, *self._group(strategy))

    def before_eval(self, strategy: Any, **kwargs: Any) -> None:
        self._model = self._mixture(strategy)

    def details(self) -> dict[str, Any]:
        assignments = [entry["component"] for entry in self.evidence]
        facts = {"components": len(set(assignments)), "assignments": assignments, "gate": self.evidence}
        return facts | {"explanations": figures.explanations(self.evidence, self._rule())}

    def _rule(self) -> str:
        return figures.RULE

    def artifacts(self) -> Iterator[cl_bench.Artifact]:
        if self._model is not None:
            yield from figures.figures(self._model, self.evidence)
