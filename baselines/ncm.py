"""The quick, strong choice for an encoder's features: streaming LDA (Hayes and Kanan 2020)."""

from typing import Any, Literal

from pydantic import Field

import cl_bench

from .first_session import FirstSession


@cl_bench.strategy("ncm", offers=("classify", "embed", "novelty"), scorers=("novelty", "rmds"))
class NCM(FirstSession):
    """The nearest class mean, after whitening by one shared covariance (Mensink et al. 2013)."""

    scores_novelty = True

    class Options(FirstSession.Options):
        distance: Literal["whitened", "euclidean", "cosine"] = Field(
            default="whitened", description="Measure the distance after whitening, as it is, or as an angle."
        )
        shrinkage: float | None = Field(
            default=None,
            gt=0,
            le=100,
            description="The share of the mean variance added to the diagonal. Default: features over samples.",
        )

    def classifier(self, context: cl_bench.Context) -> Any:
        from .models.prototypes import NearestMean

        return NearestMean(context, self.config.distance, self.config.shrinkage)
