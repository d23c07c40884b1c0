"""A Bayesian classifier, and a generator for each experience. The prior never changes: the past is in the replay."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import networks

from .dgr import DGR, PAPER
from .generative import ABILITIES
from .vcl import MeanField


@cl_bench.strategy("vgr", needs=("labels", "boundaries"), offers=ABILITIES, presets={"paper": PAPER})
class VGR(DGR):
    """Variational generative replay (Farquhar and Gal 2018)."""

    class Options(MeanField, DGR.Options):
        kl_weight: float = Field(default=0.1, ge=0, le=1e6, description="The weight of the KL term; 1 is exact.")

    def make_model(self) -> Any:
        from .models.bayesian import BayesianNet
        from .models.generators import GeneratorPerTask
        from .models.scholar import Scholar

        context = self.context
        solver = networks.task_aware(BayesianNet, context.task_labels)(context.backbone(), self.config)
        generator = GeneratorPerTask(self.make_generator())
        return networks.task_aware(Scholar, context.task_labels)(solver, generator, context.labels)

    def after_backward(self, strategy: Any, **kwargs: Any) -> None:
        from .models.bayesian import total_kl

        samples = max(len(strategy.adapted_dataset), self.config.min_samples) * (self.done + 1)
        strategy.loss = strategy.loss.detach() + total_kl(strategy.model, self.config.kl_weight / samples)
