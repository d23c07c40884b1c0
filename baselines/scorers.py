"""The plain open-set scorers. Each `score` is higher for more unknown."""

from typing import Any, cast

import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor
from torch.nn import functional

from cl_bench.data import batches
from cl_bench.networks import GaussianClassifier, evaluating, reconstruction_loss


class _Scorer(SupervisedPlugin):
    """Knows which labels have been taught, so that the other logits can be left out."""

    def __init__(self) -> None:
        super().__init__()
        self.taught: list[int] = []

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.taught = sorted({*self.taught, *map(int, strategy.experience.dataset.targets.uniques)})

    def log_probabilities(self, model: Any, x: Tensor) -> Tensor:
        return functional.log_softmax(model(x)[:, self.taught].double(), 1)

    def state_dict(self) -> dict[str, Any]:
        return {"taught": self.taught}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.taught = list(state["taught"])


class MaxSoftmax(_Scorer):
    def score(self, model: Any, x: Tensor) -> Tensor:
        """log(1 - max p), summed from the other classes: 1 - max p itself rounds to 0 for confident answers."""
        others = self.log_probabilities(model, x).sort(1).values[:, :-1]
        return others.logsumexp(1).clamp(min=-1e30)


class Entropy(_Scorer):
    def score(self, model: Any, x: Tensor) -> Tensor:
        return cast(Tensor, torch.special.entr(self.log_probabilities(model, x).exp()).sum(1))


class Reconstruction(_Scorer):
    def score(self, model: Any, x: Tensor) -> Tensor:
        return reconstruction_loss(model.reconstruct(x), x)


class Novelty(_Scorer):
    def score(self, model: Any, x: Tensor) -> Tensor:
        return cast(Tensor, model.novelty(x))


class Mahalanobis(SupervisedPlugin):
    """A class keeps the mean from when its data was there. All add to one covariance."""

    def __init__(self, shrinkage: float, *, past_data: bool = False) -> None:
        super().__init__()
        self._shrinkage = shrinkage
        self._past_data = past_data
        self._gaussians: GaussianClassifier | None = None

    @torch.no_grad()
    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self._past_data:
            self._gaussians = None
        dataset = strategy.experience.dataset
        labels = torch.tensor(sorted(map(int, dataset.targets.uniques)), device=strategy.device)
        first = 0 if self._gaussians is None else len(self._gaussians.counts)
        with evaluating(strategy.model):
            for x, y, _ in batches(dataset, None, strategy.device):
                features = strategy.model.embed(x)
                self._gaussians = self._gaussians or GaussianClassifier(features.shape[1], shrinkage=self._shrinkage)
                self._gaussians.to(x.device).update(features, first + torch.searchsorted(labels, y))

    def score(self, model: Any, x: Tensor) -> Tensor:
        assert self._gaussians is not None, "nothing has been learned yet"
        return self._gaussians.to(x.device).distance(model.embed(x))

    def state_dict(self) -> dict[str, Tensor]:
        return {} if self._gaussians is None else dict(self._gaussians.state_dict())

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        if state:
            self._gaussians = GaussianClassifier(len(state["products"]), shrinkage=self._shrinkage)
            self._gaussians.load_state_dict(state)
