"""The options and the registration of `analytic`."""

from __future__ import annotations

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import data
from cl_bench.lazy import torch

FITTED_ON = 2000  # samples of the first experience, at the most


@cl_bench.strategy(
    "analytic",
    version=2,
    offers=("classify", "embed", "novelty"),
    scorers=("novelty",),
    takes_new_features=True,
    presets={"smoke": {"strategy.features": 256}},
)
class Analytic(cl_bench.Method):
    """Ridge regression on fixed nonlinear features, from sums: it keeps no sample, and cannot forget.

    It follows Zhuang et al. (2022) and McDonnell et al. (2023).
    """

    class Options(cl_bench.Config):
        features: int | None = Field(
            default=None,
            ge=64,
            le=16_384,
            description="About how many nonlinear features there are. Default: 2,048; for images, up to "
            "12,544, by their size and number; for an encoder's features alone, up to 10,000.",
        )

    def learner(self) -> cl_bench.Learner:
        from .model import AnalyticClassifier

        model = AnalyticClassifier(self.context, self.config.features)
        return cl_bench.Learner(model=model, plugins=[self], step=lambda x, y, task: None)

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        strategy.train_epochs = 0

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model, dataset = strategy.model, strategy.experience.dataset
        with torch.no_grad():
            if not model.is_fitted:
                x, y, _ = next(data.batches(dataset, FITTED_ON, strategy.device, shuffle=True))
                model.fit_features(x, y)
            for x, y, _ in data.batches(dataset, None, strategy.device):
                model.refit(x, y)
            if not self.context.online:  # where it is solved only when an answer is wanted
                model.ridge.solve()
