"""Parts that methods share. Public, like `cl_bench`; importing it loads torch and Avalanche."""

from .backbones import classifier, encoder
from .gaussian import GaussianClassifier
from .modes import evaluating, frozen_copy
from .patches import PatchFeatures
from .routing import FeatureRouter, dispatch
from .schedule import Schedule, adam
from .vae import distillation, kl_from_prior, reparameterise, vae_decoder, vae_encoder

__all__ = [
    "FeatureRouter",
    "GaussianClassifier",
    "PatchFeatures",
    "Schedule",
    "adam",
    "classifier",
    "dispatch",
    "distillation",
    "encoder",
    "evaluating",
    "frozen_copy",
    "kl_from_prior",
    "reparameterise",
    "vae_decoder",
    "vae_encoder",
]
