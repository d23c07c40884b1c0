"""The registration of the plain open-set scorers."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

import cl_bench


class MahalanobisConfig(cl_bench.Config):
    shrinkage: float = Field(default=0.01, gt=0, le=100, description="Times the mean variance, added to the diagonal.")


def _plain(name: str) -> Any:
    def build(config: cl_bench.Config, context: cl_bench.Context) -> Any:
        from . import scorers

        return getattr(scorers, name)()

    return build


def _build_mahalanobis(config: MahalanobisConfig, context: cl_bench.Context) -> Any:
    from .scorers import Mahalanobis

    return Mahalanobis(config.shrinkage, past_data=context.past_data)


@cl_bench.hookimpl
def cl_bench_scorers() -> Iterator[cl_bench.Scorer[Any]]:
    yield cl_bench.Scorer(
        name="msp",
        summary="How far the largest softmax probability is from 1 (Hendrycks and Gimpel 2017)",
        build=_plain("MaxSoftmax"),
    )
    yield cl_bench.Scorer(name="entropy", summary="The entropy of the softmax", build=_plain("Entropy"))
    yield cl_bench.Scorer(
        name="mahalanobis",
        summary="The Mahalanobis distance to the nearest class's mean embedding (Lee et al. 2018)",
        config=MahalanobisConfig,
        build=_build_mahalanobis,
        needs=("embed",),
    )
    yield cl_bench.Scorer(
        name="reconstruction",
        summary="The negative log-likelihood of an input under its own reconstruction",
        build=_plain("Reconstruction"),
        needs=("reconstruct",),
    )
    yield cl_bench.Scorer(
        name="novelty",
        summary="The model's own measure of novelty, for those that have one",
        build=_plain("Novelty"),
        needs=("novelty",),
    )
