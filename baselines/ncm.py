"""The quick, strong choice for an encoder's features: streaming LDA (Hayes and Kanan 2020)."""

from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

import cl_bench
from cl_bench import networks

from .first_session import FirstSession


@cl_bench.strategy("ncm", offers=("classify", "embed", "novelty"), scorers=("novelty", "rmds"))
class NCM(FirstSession):
    """The nearest class mean, after whitening by one shared covariance (Mensink et al. 2013)."""

    scores_novelty = True

    class Options(cl_bench.FadingConfig, FirstSession.Options):
        distance: Literal["whitened", "euclidean", "cosine"] = Field(
            default="whitened", description="Measure the distance after whitening, as it is, or as an angle."
        )
        shrinkage: float | None = Field(
            default=None,
            gt=0,
            le=100,
            description="The share of the mean variance added to the diagonal. Default: features over samples.",
        )

        @model_validator(mode="after")
        def _fade_only_on_fixed_features(self) -> Self:
            if self.adapter and self.half_life is not None:
                raise ValueError("half_life cannot be combined with adapter")
            return self

    def classifier(self, context: cl_bench.Context) -> Any:
        from .models.prototypes import FixedFeatures, NearestMean

        config = self.config
        if config.half_life is None:
            return NearestMean(context, config.distance, config.shrinkage)
        body = FixedFeatures(context)
        flat = replace(context, input_shape=(body.features,), train=cl_bench.Train())
        return networks.Fading(body, lambda: NearestMean(flat, config.distance, config.shrinkage), config.half_life)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self.config.half_life is None:
            super().after_training_exp(strategy)
        else:
            strategy.model.learn(strategy.experience.dataset, in_order=self.context.online)
