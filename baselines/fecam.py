"""A Mahalanobis distance with a shrunk and normalised covariance for each class, on features of unit length."""

from typing import Any, Self

from pydantic import Field, model_validator

import cl_bench

from .closed_form import ClosedForm


@cl_bench.strategy("fecam", offers=("classify", "embed", "novelty"), scorers=("novelty",))
class FeCAM(ClosedForm):
    """Feature covariance-aware metric (Goswami et al. 2023)."""

    class Options(cl_bench.Config):
        shrinkage: float | None = Field(
            default=None,
            gt=0,
            le=1e3,
            description="The multiple of the mean variance that is added to the diagonal. Default: 1, or 10 if a class "
            "has fewer samples than a third of the features.",
        )
        off_diagonal: float | None = Field(
            default=None,
            ge=0,
            le=1e3,
            description="The same off the diagonal, up to the shrinkage. Default: 0, or the shrinkage with so few.",
        )

        @model_validator(mode="after")
        def _stay_positive_definite(self) -> Self:
            if self.shrinkage is not None and (self.off_diagonal or 0) > self.shrinkage:
                raise ValueError("off_diagonal should be at most the shrinkage")
            return self

    def make_model(self) -> Any:
        from .models.prototypes import ClassMahalanobis

        return ClassMahalanobis(self.context, self.config.shrinkage, self.config.off_diagonal)
