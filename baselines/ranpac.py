"""Ridge regression on many random ReLU projections of the features."""

from typing import Any

from pydantic import Field

import cl_bench

from .first_session import FirstSession


@cl_bench.strategy(
    "ranpac",
    offers=("classify", "embed"),
    scorers=("rmds", "max-logit"),
    presets={"smoke": {"strategy.projections": 200}},
)
class RanPAC(FirstSession):
    """Random projections and class prototypes (McDonnell et al. 2023)."""

    class Options(FirstSession.Options):
        projections: int | None = Field(
            default=None,
            ge=1,
            le=30_000,
            description="The number of projections. Default: 32 for each feature, up to the paper's 10,000.",
        )
        ridge: float | None = Field(
            default=None,
            gt=0,
            le=1e6,
            description="The penalty, as a share of the Gram matrix's mean diagonal. Default: chosen on held-out data.",
        )

    def classifier(self, context: cl_bench.Context) -> Any:
        from .models.ridge import RandomRidge

        return RandomRidge(context, self.config.projections, self.config.ridge)
