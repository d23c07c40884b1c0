"""The model: the components, the one that each experience was given to, and the shared trunk."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Self, cast

import torch
from torch import Tensor, nn

from cl_bench.networks import Remembered, dispatch

from .component import Component
from .config import LIMixConfig


class Mixture(nn.Module):
    """Each sample is answered by the component with the best ELBO on it, given the label that the component predicts.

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
        >>> for component in (0, 1, 0):
        ...     model.assign(component)
        >>> len(model.components), model.assignments
        (2, [0, 1, 0])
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
        self.num_labels, self.input_shape, self.target_channels = num_labels, tuple(input_shape), target_channels
        vae = self.config.vae(labelled=bool(num_labels))
        self.design = (backbone, self.input_shape, num_labels, *vae, normalization, target_channels)
        self.components = nn.ModuleList([Component(*self.design)])  # an optimizer needs something to start with
        self.assignments: list[int] = []
        """The component of each experience."""
        self._answers: defaultdict[object, Remembered] | None = None

    def remember_answers(self) -> None:
        """From now on, a part that has not changed works a sample out only once. That pays in a run of exams."""
        self._answers = self._answers or defaultdict(Remembered)

    def ask(self, key: object, module: nn.Module, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        return function(x) if self._answers is None else self._answers[key](module, function, x)

    def component(self, index: int) -> Component:
        return cast(Component, self.components[index])

    def learner_of(self, experience: int) -> Component:
        return self.component(self.assignments[experience])

    def candidates(self) -> list[Component]:
        """Those among which a sample's ELBO chooses."""
        return [self.component(index) for index in range(len(self.components))]

    def assign(self, index: int) -> None:
        """Give the next experience to a component, which is new if `index` is past the last, and freeze the rest."""
        if index == len(self.components):
            first = self.component(0)
            self.components.append(Component(*self.design).to(first.posterior.weight.device))
            if self.config.shared_trunk:
                self.component(index).share_trunk(first)
        self.assignments.append(index)
        self.requires_grad_(False)
        self.component(index).requires_grad_(True)
        for block in self.frozen_trunk():
            block.requires_grad_(False)
        self.train(self.training)

    def frozen_trunk(self) -> list[nn.Module]:
        frozen = self.config.shared_trunk and len(self.assignments) > 1
        return [network[i] for network, i in self.component(0).trunk()] if frozen else []

    def train(self, mode: bool = True) -> Self:
        """Only what is being trained leaves eval mode, so the batch-norm statistics of the rest stay as they are."""
        super().train(False)
        self.training = mode
        if mode and self.assignments:
            self.component(self.assignments[-1]).train()
            for block in self.frozen_trunk():
                block.eval()
        return self

    def _judgement(self, component: Component, x: Tensor) -> Tensor:
        """The logits, and in the last column the ELBO."""

        def judge(x: Tensor) -> Tensor:
            logits, _, elbo = component.explain(x)
            return torch.cat([logits, elbo[:, None]], 1)

        return self.ask(("judgement", id(component.head)), component, judge, x)

    def _best(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The candidate with the best ELBO on each input, and its judgement."""
        judgements = torch.stack([self._judgement(one, x) for one in self.candidates()], 1)
        best = judgements[:, :, -1].argmax(1)
        return best, judgements[torch.arange(len(x), device=x.device), best]

    def _logits(self, experience: int, x: Tensor) -> Tensor:
        learner = self.learner_of(experience)
        return self.ask(("logits", id(learner.head)), learner, learner.classify, x)

    def forward(self, x: Tensor, task: Tensor | None = None) -> Tensor:
        """With task ids there is nothing to choose: task `i` is experience `i`."""
        if not self.assignments:  # nothing has been learned yet
            return x.new_zeros(len(x), self.num_labels or 1)
        if self.training:
            return self.learner_of(len(self.assignments) - 1).classify(x)
        if task is None:
            return self._best(x)[1][:, :-1]
        return dispatch(x, task, self._logits, len(self.assignments))

    def answer_by_component(self, x: Tensor) -> Tensor:
        learners = map(self.learner_of, range(len(self.assignments)))
        return torch.stack([self._judgement(learner, x)[:, :-1] for learner in learners], 1)

    def embed(self, x: Tensor) -> Tensor:
        """The features of the first component, as the components have no space in common."""
        first = self.component(0)
        return cast(Tensor, first.features(x) if self.num_labels else first.encoder(x))

    def novelty(self, x: Tensor) -> Tensor:
        """The negative of the best ELBO."""
        return -self._best(x)[1][:, -1]

    def reconstruct(self, x: Tensor) -> Tensor:
        candidates = self.candidates()
        return dispatch(x, self._best(x)[0], lambda i, part: candidates[i].explain(part)[1], len(candidates))

    def sample(self, n: int) -> tuple[Tensor, Tensor]:
        experiences = len(self.assignments)
        parts = [self.learner_of(i).generate(-(-n // experiences)) for i in range(experiences)]
        return torch.cat([x for x, _ in parts]), torch.cat([y for _, y in parts])

    def get_extra_state(self) -> list[int]:
        return list(self.assignments)

    def set_extra_state(self, state: list[int]) -> None:
        """Grow to the saved shape. torch calls this before it loads the children."""
        for index in state[len(self.assignments) :]:
            self.assign(index)
