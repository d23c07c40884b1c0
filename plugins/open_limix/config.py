"""The options of `open-limix`."""

from pydantic import Field

import cl_bench


class OpenLIMixConfig(cl_bench.Config):
    threshold: float = Field(
        default=1.6,
        gt=0,
        le=1e9,
        description="Samples that are further than this from every component (V in the gate) get a new one.",
    )
    max_components: int = Field(
        default=25, ge=1, le=1000, description="The most components. Once there are so many, the nearest is reused."
    )
    rejection: float = Field(
        default=0.95, gt=0, lt=1, description="The outlier probability above which a component rejects a sample."
    )
    tail_size: float = Field(
        default=0.1, gt=0, le=1, description="The share of a class's distances that its tail is fitted on."
    )
    vote: float = Field(
        default=0, ge=0, le=1e6, description="The weight of the router in the answer within a component."
    )
    whiten: bool = Field(
        default=False, description="The components read the input's main directions, whitened on the first samples."
    )
    steps: int = Field(
        default=100, ge=1, le=100_000, description="The number of steps in which new classes are learned."
    )
    rehearsals: int = Field(
        default=3, ge=1, le=1000, description="How often a component goes through further samples of its classes."
    )
    rate: float = Field(default=2e-3, gt=0, le=10, description="The peak learning rate of the components.")
    latent_size: int = Field(default=60, ge=2, le=4096, description="The size of z.")
