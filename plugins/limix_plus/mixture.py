"""A mixture with a head for each experience, and a router that picks the experience of each sample."""

import copy
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import blind, dispatch, make_router

from ..limix.component import Component, Head
from ..limix.mixture import Mixture
from .config import LIMixPlusConfig


def with_head(component: Component, head: nn.Module) -> Component:
    """The same networks under another head."""
    view = copy.copy(component)
    view._modules = {**component._modules, "head": head}
    return view


class RoutedMixture(Mixture):
    """The model of `limix-plus`. It takes the arguments of a `Mixture`, with a `LIMixPlusConfig`.

    Examples:
        >>> model = RoutedMixture((1, 8, 8), 10, backbone="mlp")
        >>> for component in (0, 1, 0):
        ...     model.assign(component)
        >>> len(model.components), len(model.candidates())
        (2, 3)
    """

    config: LIMixPlusConfig

    def __init__(
        self, input_shape: tuple[int, ...], num_labels: int | None, config: LIMixPlusConfig | None = None, **design: Any
    ) -> None:
        super().__init__(input_shape, num_labels, config or LIMixPlusConfig(), **design)
        self.heads = nn.ModuleDict()
        """Those of the experiences that reused a component, by their numbers."""
        kind = self.config.router
        self.by_elbo = kind == "elbo"
        # Where the ELBO routes, the router's features serve only `embed`.
        self.router = make_router(
            "random-patches" if kind == "elbo" else kind, self.first_network, self.input_shape, self.config.vote
        )
        blind(self.router.features, self.target_channels)

    @property
    def first_network(self) -> nn.Module:
        return self.component(0).features if self.num_labels else self.component(0).encoder

    def learner_of(self, experience: int) -> Component:
        component = super().learner_of(experience)
        return with_head(component, self.heads[str(experience)]) if str(experience) in self.heads else component

    def candidates(self) -> list[Component]:
        if self.config.reuse == "replay":
            return super().candidates()
        return [self.learner_of(experience) for experience in range(len(self.assignments))]

    def heads_of(self, index: int) -> list[Head]:
        """Those of one component, the oldest first."""
        later = (self.heads[key] for key in self.heads if self.assignments[int(key)] == index)
        return [self.component(index).head, *cast("list[Head]", later)]

    def assign(self, index: int) -> None:
        if index in self.assignments and self.config.reuse == "distil":
            first = self.component(index).head
            self.heads[str(len(self.assignments))] = Head(*self.component(index).head_size).to(first.counts.device)
        super().assign(index)
        for head in self.heads_of(index):
            head.requires_grad_(True)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for head in self.heads_of(self.assignments[-1]) if self.assignments else ():
            head.train(mode)
        return self

    def teach_router(self, dataset: Any) -> None:
        if not self.by_elbo:
            self.router.learn(dataset, self.first_network)

    def _route(self, x: Tensor) -> Tensor:
        """Within an experience, which the router does not know yet, its own head answers."""
        if torch.compiler.is_exporting() or len(self.router.owners.unique()) == len(self.assignments):
            return self.router.choose(self.embed(x))
        return torch.full((len(x),), len(self.assignments) - 1, device=x.device)

    def forward(self, x: Tensor, task: Tensor | None = None) -> Tensor:
        if self.training or self.by_elbo or not self.assignments:
            return super().forward(x, task)
        experiences = self._route(x) if task is None else task
        return self.router.votes(x, experiences, super().forward(x, experiences))

    def answer_by_component(self, x: Tensor) -> Tensor:
        return self.router.votes_of_each(x, [self._logits(i, x) for i in range(len(self.assignments))])

    def embed(self, x: Tensor) -> Tensor:
        """The router's features: the one space that all components have in common."""
        features = self.router.features
        # The features of a vector include the vector, so to remember them would be to store the sample.
        return cast(Tensor, features(x)) if x.ndim == 2 else self.ask("features", features, features, x)

    def novelty(self, x: Tensor) -> Tensor:
        """How badly the best route fits, by the router's own measure."""
        return super().novelty(x) if self.by_elbo else self.router.gaussians.distance(self.embed(x))

    def reconstruct(self, x: Tensor) -> Tensor:
        """Without labels the reconstruction is what is examined, and the ELBO is the best judge of that."""
        if self.by_elbo or not self.num_labels:
            return super().reconstruct(x)
        return dispatch(x, self._route(x), lambda i, part: self.learner_of(i).explain(part)[1], len(self.assignments))
