"""The options and the registration of `analytic`."""

from __future__ import annotations

import math
from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import data, networks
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
    """Ours: ridge regression on fixed nonlinear features, from sums. It keeps no sample, and cannot forget.

    It follows Zhuang et al. (2022) and McDonnell et al. (2023).
    """

    class Options(cl_bench.FadingConfig):
        features: int | None = Field(
            default=None,
            ge=64,
            le=16_384,
            description="About how many nonlinear features there are. Default: 2,048; for images, up to "
            "12,544, by their size and number; for an encoder's features alone, up to 10,000; on a drift stream, 256.",
        )

    def learner(self) -> cl_bench.Learner:
        return cl_bench.Learner(model=self.make_model(), plugins=[self], step=lambda x, y, task: None)

    def make_model(self) -> Any:
        from . import drifting
        from .model import AnalyticClassifier, AnalyticFeatures
        from .ridge import Ridge

        context, config = self.context, self.config
        if config.half_life is None and not context.drifts:
            return AnalyticClassifier(context, config.features)
        body = AnalyticFeatures(context, config.features or (drifting.FEATURES if context.drifts else None))
        ridge = drifting.PlainRidge if context.online else Ridge
        return networks.Fading(
            body,
            lambda: drifting.Head(ridge(body.blocks, context.labels, wary=body.has_columns), body.weight_of_doubt),
            config.half_life or math.inf,
        )

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        strategy.train_epochs = 0

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model, dataset = strategy.model, strategy.experience.dataset
        with torch.no_grad():
            body = model.body if isinstance(model, networks.Fading) else model
            if not body.is_fitted:
                x, y, _ = next(data.batches(dataset, FITTED_ON, strategy.device, shuffle=True))
                body.fit_features(x, y)
            if body is not model:
                model.learn(dataset, in_order=self.context.online)
                return
            for x, y, _ in data.batches(dataset, None, strategy.device):
                model.refit(x, y)
            if not self.context.online:  # where it is solved only when an answer is wanted
                model.ridge.solve()
