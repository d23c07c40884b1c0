"""Why an experience is forgotten: the terms of the bound of Ye and Bors (2021), eq. 14 to 19."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..data.batching import as_floats
from ..data.streams import Experience
from ..data.tensors import tensor_dataset
from ..networks import FeatureRouter, GaussianClassifier
from ..storage.record import Risk

SAMPLES = 2000  # of each distribution
MAX_DRAWS = 100_000
MIN_SAMPLES = 40
BATCH = 500

Labelled = tuple[Tensor, Tensor]
Hypothesis = Callable[[Tensor], Tensor]


def discrepancy(on_source: Mapping[str, Tensor], on_target: Mapping[str, Tensor]) -> float:
    """Eq. 14 with the 0-1 loss, over the pairs of a few classifiers' answers. That is at most the supremum."""

    def disagreement(answers: Mapping[str, Tensor], first: str, second: str) -> float:
        return float((answers[first] != answers[second]).double().mean())

    pairs = itertools.combinations(on_source, 2)
    return max(abs(disagreement(on_source, *pair) - disagreement(on_target, *pair)) for pair in pairs)


def _some(x: Any, y: Any) -> Labelled:
    index = torch.randperm(len(y))[:SAMPLES]
    return as_floats(x[index.numpy()]), torch.as_tensor(y)[index]


class Analysis:
    """Follows one experience. It has real data, as the exam has, and gives nothing back to the learner."""

    def __init__(self, experiences: Sequence[Experience], index: int) -> None:
        self._index = index
        self._router = FeatureRouter(experiences[0].train.x.shape[1:])
        self._real = [_some(experience.train.x, experience.train.y) for experience in experiences]
        self._target = _some(experiences[index].test.x, experiences[index].test.y)[0]
        self._known = 0
        self._ideal = self._fit(*self._real[index])

    def _fit(self, x: Tensor, y: Tensor) -> Hypothesis:
        """The closed-form stand-in for the ideal classifier of a distribution."""
        gaussians = GaussianClassifier(self._router.features.out_features, shrinkage=0.1)
        gaussians.update(self._router.features(x), y)
        return lambda inputs: gaussians(self._router.features(inputs)).argmax(1)

    def source(self, learned: int, sample: Callable[[int], Labelled]) -> Labelled:
        """What stands for the experience while the next is learned: first its real data, and later the model's own.

        A router that has seen real data of all the `learned` experiences picks out the samples that belong to it.
        """
        if learned == self._index:
            return self._real[learned]
        for x, y in self._real[self._known : learned]:
            self._router.learn(tensor_dataset(x, y, torch.zeros_like(y)))
        self._known, parts = learned, []
        for _ in range(MAX_DRAWS // BATCH):
            x, y = (part.detach().cpu() for part in sample(BATCH))
            own = self._router(x) == self._index
            parts.append((x[own], y[own]))
            if sum(len(y) for _, y in parts) >= SAMPLES:
                break
        return _some(*(torch.cat(column) for column in zip(*parts, strict=True)))

    def measure(self, source: Labelled, model: Hypothesis, accuracy: float) -> Risk:
        """Half of the source fits a classifier, and the other half is measured on."""
        x, y = source
        if len(y) < MIN_SAMPLES:
            return Risk(target_risk=1 - accuracy, samples=len(y))
        hypotheses = {"model": model, "real": self._ideal, "source": self._fit(x[::2], y[::2])}
        on_source, on_target = ({name: h(part) for name, h in hypotheses.items()} for part in (x[1::2], self._target))
        return Risk(
            source_risk=float((on_source["model"] != y[1::2]).double().mean()),
            target_risk=1 - accuracy,
            discrepancy=discrepancy(on_source, on_target),
            samples=len(y),
        )
