"""The model: components, the route that each experience took, and the shared trunk."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import FeatureRouter, blind, dispatch

from .component import Component
from .config import LIMixConfig


class Route(NamedTuple):
    component: int
    head: int


class Mixture(nn.Module):
    """While training it answers with the newest experience's head. Otherwise it routes each sample by itself.

    With `num_labels=None` it is the unsupervised mixture, which only reconstructs and samples.

    Args:
        input_shape: The shape of one input.
        num_labels: The number of labels.
        config: Its options.
        backbone: A value of `train.backbone`.
        normalization: The mean and standard deviation of each channel, as in `context.normalization`.
        target_channels: For translation, how many channels are drawn from the others.

    Examples:
        >>> model = Mixture((1, 8, 8), 10, backbone="mlp")
        >>> model.assign(0), model.assign(1), model.assign(0)
        (Route(component=0, head=0), Route(component=1, head=0), Route(component=0, head=1))
    """

    def __init__(
        self,
        input_shape: tuple[int, ...],
        num_labels: int | None,
        config: LIMixConfig | None = None,
        *,
        backbone: str = "conv",
        normalization: tuple[Sequence[float], Sequence[float]] | None = None,
        target_channels: int = 0,
    ) -> None:
        super().__init__()
        self.config = config or LIMixConfig()
        self.num_labels = num_labels
        vae = self.config.vae(labelled=bool(num_labels))
        self.design = (backbone, tuple(input_shape), num_labels, *vae, normalization, target_channels)
        self.components = nn.ModuleList([Component(*self.design)])  # an optimizer needs something to start with
        self.by_features = self.config.router == "features" if self.config.router else bool(num_labels)
        patches = self.config.patches if num_labels and self.by_features else "random"
        self.router = FeatureRouter(tuple(input_shape), patches, self.config.vote)
        blind(self.router.features, target_channels)
        self.routes: list[Route] = []
        self.learning = False
        """True within an experience, which the router does not know yet. Its own head then answers."""

    def component(self, index: int) -> Component:
        return cast(Component, self.components[index])

    def assign(self, index: int) -> Route:
        """Give the next experience to a component, which is new if `index` is past the last."""
        if index == len(self.components):
            self._expand()
        component = self.component(index)
        shares_head = self.config.reuse == "replay" and len(component.heads) > 0
        self.routes.append(Route(index, 0 if shares_head else component.add_head()))
        self.requires_grad_(False)
        component.requires_grad_(True)
        for block in self._frozen_trunk():
            block.requires_grad_(False)
        self.train(self.training)
        return self.routes[-1]

    def _expand(self) -> None:
        first = self.component(0)
        new = Component(*self.design).to(first.posterior.weight.device)
        if self.config.shared_trunk:
            for (network, i), (source, _) in zip(new.trunk(), first.trunk(), strict=True):
                network[i] = source[i]
        self.components.append(new)

    def _frozen_trunk(self) -> list[nn.Module]:
        frozen = self.config.shared_trunk and len(self.routes) > 1
        return [network[i] for network, i in self.component(0).trunk()] if frozen else []

    def train(self, mode: bool = True) -> Self:
        """Only what is being trained leaves eval mode, so the batch-norm statistics of the rest stay as they are."""
        super().train(False)
        self.training = mode
        if mode and self.routes:
            self.components[self.routes[-1].component].train()
            for block in self._frozen_trunk():
                block.eval()
        return self

    def route(self, x: Tensor) -> Tensor:
        """The experience whose head should answer each input."""
        return cast(Tensor, self.router(x)) if self.by_features else self._explain(x)[1].argmax(1)

    def _explain(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The reconstruction with the best ELBO, and every experience's ELBO: (n, experiences)."""
        answers = {route: self.component(route.component).explain(x, route.head) for route in set(self.routes)}
        drawn, elbos = (torch.stack([answers[route][i] for route in self.routes], 1) for i in (0, 1))
        return drawn[torch.arange(len(x), device=x.device), elbos.argmax(1)], elbos

    def _dispatch(self, x: Tensor, experiences: Tensor, ask: Callable[[Component, Tensor, int], Tensor]) -> Tensor:
        routes = self.routes
        return dispatch(
            x, experiences, lambda i, part: ask(self.component(routes[i].component), part, routes[i].head), len(routes)
        )

    def forward(self, x: Tensor, task: Tensor | None = None) -> Tensor:
        """With task ids there is nothing to route: task `i` is experience `i`."""
        if not self.routes:  # nothing has been learned yet
            return x.new_zeros(len(x), self.num_labels or 1)
        if self.training or (self.learning and task is None):
            return self.component(self.routes[-1].component).classify(x, self.routes[-1].head)
        experiences = self.route(x) if task is None else task
        return self.router.votes(x, experiences, self._dispatch(x, experiences, Component.classify))

    def answer_by_component(self, x: Tensor) -> Tensor:
        features = [self.component(i).features(x) for i in range(len(self.components))]
        return self.router.votes_of_each(x, [self.component(i).heads[head](features[i]) for i, head in self.routes])

    def embed(self, x: Tensor) -> Tensor:
        """The router's fixed features: the one space that all components have in common."""
        return cast(Tensor, self.router.features(x))

    def novelty(self, x: Tensor) -> Tensor:
        """How badly the best route fits, by the router's own measure."""
        return self.router.gaussians.distance(self.embed(x)) if self.by_features else -self._explain(x)[1].amax(1)

    def reconstruct(self, x: Tensor) -> Tensor:
        if not self.by_features:
            return self._explain(x)[0]
        return self._dispatch(x, self.route(x), lambda component, part, head: component.explain(part, head)[0])

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        parts = [self.component(i).generate(-(-n // len(self.routes)), head) for i, head in self.routes]
        return torch.cat([x for x, _ in parts]), torch.cat([y for _, y in parts])

    def get_extra_state(self) -> list[int]:
        return [route.component for route in self.routes]

    def set_extra_state(self, state: list[int]) -> None:
        """Grow to the saved shape. torch calls this before it loads the children."""
        for index in state[len(self.routes) :]:
            self.assign(index)
