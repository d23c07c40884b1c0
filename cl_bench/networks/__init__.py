"""Parts that methods share. Public, like `cl_bench`; importing it loads torch and Avalanche."""

from .backbones import classifier, encoder
from .dropout import MonteCarlo
from .gaussian import GaussianClassifier
from .losses import distillation
from .modes import evaluating, frozen_copy
from .patches import PatchFeatures
from .pixel import PixelDecoder
from .routing import FeatureRouter, dispatch
from .schedule import Schedule, adam
from .vae import kl_from_prior, reconstruction_loss, reparameterise, vae_decoder, vae_encoder

__all__ = [
    "FeatureRouter",
    "GaussianClassifier",
    "MonteCarlo",
    "PatchFeatures",
    "PixelDecoder",
    "Schedule",
    "adam",
    "classifier",
    "dispatch",
    "distillation",
    "encoder",
    "evaluating",
    "frozen_copy",
    "kl_from_prior",
    "reconstruction_loss",
    "reparameterise",
    "vae_decoder",
    "vae_encoder",
]
