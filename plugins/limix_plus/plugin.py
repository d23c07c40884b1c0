"""What `limix-plus` does otherwise than LIMix: its gate, how a component starts, and how one is reused."""

from typing import Any

import torch
from torch import Tensor

from cl_bench.data import join_replay, split_replay
from cl_bench.networks import distillation, frozen_copy

from ..limix.component import ABSENT, Component
from ..limix.plugin import LIMixPlugin, batch_size_for
from . import gate
from .mixture import RoutedMixture, with_head

RULE = (
    "A component is a classifier with a VAE. K is a task's distance from a component: how many standard deviations its "
    "classes lie from those of the nearest task that the component has learned, in the router's features and beyond "
    "what chance explains. The nearest component is reused, unless its K is above V."
)


class LIMixPlusPlugin(LIMixPlugin):
    """Trains a `RoutedMixture`, which must be the strategy's model.

    Examples:
        >>> from cl_bench_plugins.limix_plus import RoutedMixture
        >>> from avalanche.training import Naive
        >>> digits = data.Sources().load("digits", train=300)
        >>> stream = data.Stream(data.class_incremental(digits, 2), digits.classes).benchmark().train_stream
        >>> model, plugin = RoutedMixture((1, 8, 8), 10, backbone="mlp"), LIMixPlusPlugin()
        >>> optimizer = torch.optim.Adam(model.parameters())
        >>> strategy = Naive(model=model, optimizer=optimizer, train_mb_size=64, plugins=[plugin], evaluator=None)
        >>> _ = strategy.train(stream)
        >>> plugin.details()["assignments"]
        [0, 1]
    """

    _model: Any

    def __init__(self) -> None:
        super().__init__()
        self._teachers: list[Component] = []  # a reused component as it was, under each of its heads
        self._replay: tuple[Tensor, Tensor] | None = None  # this step's, and the condition of each sample
        self._seen: tuple[Tensor, Tensor] | None = None  # this step's inputs with the replay, and their features
        self._hook: Any = None

    def _mixture(self, strategy: Any) -> RoutedMixture:
        if not isinstance(strategy.model, RoutedMixture):
            raise TypeError(f"LIMixPlusPlugin trains a RoutedMixture, not a {type(strategy.model).__name__}")
        return strategy.model

    def _consult_gate(self, x: Tensor, y: Tensor) -> dict[str, Any]:
        model, router = self._model, self._model.router
        if model.by_elbo:
            return super()._consult_gate(x, y)
        gaussians = router.gaussians
        gaussians.solve_again()
        new = torch.cat([gaussians.whitened(router.features(part)) for part in x.split(batch_size_for(model))])
        means, k = gaussians.whitened((gaussians.sums / gaussians.counts[:, None]).float()), dict[int, float]()
        for experience, index in enumerate(model.assignments):
            own = router.owners == experience
            shift = gate.shift(new, y, means[own], router.labels[own], gaussians.counts[own].float())
            k[index] = min(shift, k.get(index, shift))
        nearest, threshold = min(k, key=k.__getitem__), model.config.threshold or gate.THRESHOLD
        index = len(k) if k[nearest] > threshold and self._may_expand() else nearest
        return {"component": index, "k": list(k.values()), "threshold": threshold}

    def _rule(self) -> str:
        return super()._rule() if self._model is not None and self._model.by_elbo else RULE

    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        super().after_train_dataset_adaptation(strategy, **kwargs)
        latest = self.evidence[-1]
        if self._model.config.warm_start and not latest["reused"] and "k" in latest:
            nearest = self._model.component(latest["k"].index(min(latest["k"])))
            for name in ("features", "encoder", "posterior", "decoder"):
                self._learner.get_submodule(name).load_state_dict(nearest.get_submodule(name).state_dict())

    def _prepare_reuse(self, strategy: Any, component: Component) -> None:
        if self._model.config.reuse == "replay":
            super()._prepare_reuse(strategy, component)
            return
        frozen, heads = frozen_copy(component), self._model.heads_of(self.evidence[-1]["component"])
        self._teachers = [with_head(frozen, frozen_copy(head)) for head in heads]

    def _vae_rows(self) -> int | None:
        rows: int | None = self._model.config.vae_batch if self._model.num_labels else None
        return rows

    def _draw_replay(self, size: int) -> tuple[Tensor, Tensor]:
        heads = self._model.heads_of(self._model.assignments[-1])
        with torch.no_grad():
            counts = torch.randint(len(self._teachers), (size,)).bincount().tolist()
            drawn = {i: self._teachers[i].generate(n) for i, n in enumerate(counts) if n}
        conditions = [heads[i].condition(y) for i, (_, y) in drawn.items()]
        return torch.cat([x for x, _ in drawn.values()]), torch.cat(conditions)

    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        """Replay joins the real batch for the forward pass, so that batch norm sees the old tasks too."""
        if self._teachers:
            self._replay = self._draw_replay(len(strategy.mb_x[: self._vae_rows()]))
            join_replay(strategy, self._replay[0])
            self._hook = self._learner.features.register_forward_hook(self._note_features)

    def _note_features(self, _: object, inputs: tuple[Tensor], features: Tensor) -> None:
        self._seen = inputs[0], features

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        if self._teachers:
            self._hook.remove()
            split_replay(strategy)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if self._seen is not None and self._model.num_labels:
            strategy.loss = strategy.loss + self._distillation(*self._seen)
        super().before_backward(strategy, **kwargs)
        self._seen = self._replay = None

    def _distillation(self, x: Tensor, features: Tensor) -> Tensor:
        """Each old head is held to the answers that it gave, on the replay and on the new data."""
        with torch.no_grad():
            before = self._teachers[0].features(x)
        pairs = zip(self._model.heads_of(self._model.assignments[-1]), self._teachers, strict=False)
        losses = [
            distillation(head(features).masked_fill(head.counts == 0, ABSENT), teacher.head(before))
            for head, teacher in pairs
        ]
        return torch.stack(losses).sum()

    def _generative_loss(self, x: Tensor, y: Tensor) -> Tensor:
        learner, y = self._learner, y[: self._vae_rows()]
        x, condition = x[: len(y)], learner.head.condition(self._labels(y))
        if self._replay is not None:
            x, condition = torch.cat([x, self._replay[0]]), torch.cat([condition, self._replay[1]])
        return -learner.autoencode(x, condition)[1].mean()

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._teachers = []
        super().after_training_exp(strategy, **kwargs)
        self._model.teach_router(strategy.experience.dataset)
