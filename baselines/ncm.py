"""The quick, strong choice for an encoder's features: streaming LDA (Hayes and Kanan 2020)."""

from typing import Any, Literal

from pydantic import Field

import cl_bench

from .closed_form import ClosedForm


@cl_bench.strategy("ncm", offers=("classify", "embed", "novelty"), scorers=("novelty", "rmds"))
class NCM(ClosedForm):
    """The nearest class mean, after whitening by one shared covariance (Mensink et al. 2013)."""

    class Options(cl_bench.Config):
        distance: Literal["whitened", "euclidean"] = Field(
            default="whitened", description="Measure the distance after whitening, or as it is."
        )
        shrinkage: float | None = Field(
            default=None,
            gt=0,
            le=100,
            description="The share of the mean variance added to the diagonal. Default: features over samples.",
        )

    def make_model(self) -> Any:
        from .models.prototypes import NearestMean

        return NearestMean(self.context, self.config.distance == "whitened", self.config.shrinkage)
