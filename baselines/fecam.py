"""A Mahalanobis distance with a shrunk and normalised covariance for each class, on features of unit length."""

from typing import Any

from pydantic import Field

import cl_bench

from .closed_form import ClosedForm


@cl_bench.strategy("fecam", offers=("classify", "embed", "novelty"), scorers=("novelty",))
class FeCAM(ClosedForm):
    """Feature covariance-aware metric (Goswami et al. 2023)."""

    class Options(cl_bench.Config):
        shrinkage: float = Field(
            default=1.0, gt=0, le=1e3, description="The share of the mean variance that is added to the diagonal."
        )

    def make_model(self) -> Any:
        from .models.prototypes import ClassMahalanobis

        return ClassMahalanobis(self.context, self.config.shrinkage)
