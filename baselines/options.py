"""The options of the baselines."""

from typing import Literal

from pydantic import Field

import cl_bench

Optimised = cl_bench.RecipeConfig


class PlainConfig(Optimised):
    width: float = Field(default=1.0, ge=0.1, le=16, description="Multiplies the size of the backbone's hidden layers.")


class EWCConfig(Optimised):
    strength: float = Field(default=150.0, ge=0, le=1e12, description="lambda: the weight of the penalty.")
    mode: Literal["separate", "online"] = Field(
        default="separate", description="A penalty for each experience, or one running penalty (Schwarz et al. 2018)."
    )
    decay: float = Field(default=1.0, ge=0, le=1, description="gamma: what online EWC keeps of the old Fisher.")
    fisher_samples: int = Field(
        default=4000, ge=1, le=10_000_000, description="Samples that the Fisher is estimated on."
    )
    fisher_labels: Literal["sampled", "true"] = Field(
        default="sampled",
        description="Labels drawn from the model give the Fisher; the true ones give the empirical Fisher.",
    )


class Replayed(Optimised):
    labels: Literal["soft", "hard"] = Field(default="soft", description="How the previous solver labels the replay.")
    generator_lr: float | None = Field(
        default=None,
        gt=0,
        le=10,
        description="The generator's peak rate. Default: 0.003 for a VAE, 0.001 for a GAN; without labels, lr.",
    )
    max_replay: float = Field(
        default=4, gt=0, le=100, description="The most replayed samples in a step for each real one."
    )


class DGRConfig(Replayed):
    generator: Literal["vae", "wgan-gp", "pixelvae"] = Field(default="vae", description="The kind of generator.")
    latent_size: int = Field(default=32, ge=1, le=4096, description="Dimensions of the generator's z.")
    critic_steps: int = Field(
        default=2, ge=1, le=100, description="Updates of WGAN-GP's critic for each of its generator."
    )
    pixel_conditions: int = Field(default=3, ge=1, le=1024, description="PixelVAE: channels that are made of z.")
    pixel_channels: int = Field(default=16, ge=1, le=1024, description="PixelVAE: channels of the masked layers.")
    pixel_kernel: Literal[3, 5, 7, 9] = Field(default=3, description="PixelVAE: the side of their kernels.")
    pixel_levels: int = Field(default=16, ge=2, le=256, description="PixelVAE: levels of brightness.")


class DualVAEConfig(Replayed):
    latent_size: int = Field(default=60, ge=1, le=4096, description="Dimensions of the VAE's z.")
    beta: float = Field(default=0.1, ge=0, le=100, description="Weight of the KL term, as in OpenVAE.")
    noise: float = Field(default=0.25, ge=0, le=10, description="Deviation of the noise on both networks' inputs.")
    dropout: float = Field(default=0.0, ge=0, lt=1, description="The rate of dropout after every hidden layer.")
    passes: int = Field(default=50, ge=1, le=1000, description="With dropout, the passes that every answer averages.")


class Autoencoding(cl_bench.Config):
    latent_size: int | None = Field(
        default=None, ge=1, le=4096, description="Dimensions of the VAE's z. Default: 32; without labels, 64."
    )
    kl_weight: float | None = Field(
        default=None, ge=0, le=1e3, description="Weight of KL against squared error. Default: 0.5; without labels, 0.3."
    )

    def vae(self, *, labelled: bool) -> tuple[int, float]:
        size, weight = (32, 0.5) if labelled else (64, 0.3)
        return self.latent_size or size, weight if self.kl_weight is None else self.kl_weight


class LGMConfig(Autoencoding, Replayed):
    categories: int = Field(default=1, ge=1, le=100, description="Values that the discrete latent gains each time.")
    consistency: float = Field(
        default=10.0, ge=0, le=1e6, description="Weight of keeping the teacher's discrete posterior on its samples."
    )
    information: float = Field(
        default=0.1, ge=0, le=1e3, description="Further weight on the Gaussian latent's KL, as a share of kl_weight."
    )


class CURLConfig(Autoencoding, Replayed):
    surprise: float = Field(
        default=3.0, gt=0, le=1e6, description="A sample is poorly explained above so many times the recent mean loss."
    )
    max_components: int = Field(default=25, ge=1, le=1000, description="The most clusters in the latent mixture.")
    min_share: float = Field(
        default=0.2, ge=0, le=1, description="Decode only clusters this likely against a sample's best. 0 is exact."
    )


class MeRGANConfig(Replayed):
    labels: Literal["soft", "hard", "condition"] = Field(  # type: ignore[assignment]
        default="soft",
        description="The solver's labels for replay: the previous solver's, or the generator's condition.",
    )
    replay: Literal["align", "joint"] = Field(
        default="align", description="The paper's replay alignment, or its joint retraining with replay."
    )
    alignment: float = Field(default=0.3, ge=0, le=1e6, description="Weight of the squared error in align.")
    latent_size: int = Field(default=32, ge=1, le=4096, description="Dimensions of the generator's z.")
    critic_steps: int = Field(default=1, ge=1, le=100, description="Updates of the critic for each of the generator.")


class BatchEnsembleConfig(Autoencoding, Optimised):
    speed: float = Field(default=10.0, gt=0, le=1e3, description="How many times faster the rank-one factors learn.")
    width: float = Field(default=1.0, ge=0.1, le=16, description="Multiplies the size of the classifier's layers.")


class MeanField(cl_bench.Config):
    min_samples: int = Field(
        default=10_000, ge=0, le=10**9, description="A smaller experience weighs as so many against KL. 0 is exact."
    )
    prior_std: float = Field(default=0.05, gt=0, le=100, description="Standard deviation of the first prior.")
    initial_std: float = Field(
        default=0.01, gt=0, le=10, description="Standard deviation that each posterior starts from."
    )
    test_samples: int = Field(default=4, ge=1, le=1000, description="Draws of the weights that a prediction averages.")


class VGRConfig(MeanField, DGRConfig):
    kl_weight: float = Field(default=0.1, ge=0, le=1e6, description="Weight of the KL term. 1 is the exact bound.")


class VCLConfig(MeanField, Optimised):
    kl_weight: float | None = Field(
        default=None, ge=0, le=1e6, description="Weight of the KL term. 1 is exact. Default: 0.2; multi-head, 1."
    )
    stiffness: float | None = Field(
        default=None,
        gt=0,
        le=1e6,
        description="Multiplies the precision that holds the means. 1 is exact. Default: 20; multi-head, 300.",
    )
    multi_head: bool | None = Field(default=None, description="A head for each task. Default: if there are task ids.")
    coreset: Literal["none", "random", "k-centre"] = Field(default="none", description="How kept samples are chosen.")
    coreset_size: int = Field(default=40, ge=1, le=100_000, description="Samples kept from each experience.")
    coreset_weight: float = Field(
        default=1e4, gt=0, le=1e9, description="Samples that each kept one counts for. 1 is exact."
    )
    coreset_steps: int = Field(default=200, ge=1, le=1_000_000, description="Steps on the coreset before each exam.")


class PatchLDAConfig(cl_bench.Config):
    filters: int = Field(default=96, ge=1, le=512, description="Random 5 x 5 filters.")
    grid: int = Field(default=5, ge=1, le=8, description="Side of the grid that their responses are pooled to.")
    shrinkage: float | None = Field(
        default=None,
        gt=0,
        le=100,
        description="Times the mean variance, added to the diagonal. Default: 0.001, or more with few samples.",
    )


class RehearsalConfig(PlainConfig):
    replay_ratio: float = Field(default=1.0, gt=0, le=100, description="Stored samples in a step for each new one.")


class SIConfig(Optimised):
    strength: float = Field(default=100.0, ge=0, le=1e12, description="The weight of the penalty.")
    damping: float = Field(
        default=0.1, gt=0, le=1e3, description="xi: added to the squared distance that a weight moved."
    )


class LwFConfig(Optimised):
    alpha: float = Field(default=1.0, ge=0, le=1e6, description="The weight of the distillation loss.")
    temperature: float = Field(default=2.0, gt=0, le=1e3, description="The temperature of the distillation.")


class AGEMConfig(Optimised):
    reference_size: int = Field(
        default=256, ge=2, le=65_536, description="Stored samples behind each reference gradient."
    )


class GDumbConfig(Optimised):
    epochs: int = Field(
        default=100, ge=1, le=100_000, description="Passes over the memory, within the experience's budget."
    )
