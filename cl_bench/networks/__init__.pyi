from .backbones import encoder
from .classifiers import classifier
from .dropout import MonteCarlo
from .gaussian import GaussianClassifier, could_be_sums
from .grouping import group_novel
from .losses import centred_residuals, distillation
from .modes import evaluating, frozen_copy
from .patches import PatchFeatures
from .pixel import PixelDecoder
from .routing import FeatureRouter, dispatch
from .schedule import Schedule, adam
from .space import FeatureSpace
from .tasks import task_aware
from .vae import blind, gaussian_head, kl_from_prior, reconstruction_loss, reparameterise, vae_decoder, vae_encoder
from .whitened import WhitenedPatches
from .whitening import WhitenedFeatures

__all__ = [
    "FeatureRouter",
    "FeatureSpace",
    "GaussianClassifier",
    "MonteCarlo",
    "PatchFeatures",
    "PixelDecoder",
    "Schedule",
    "WhitenedFeatures",
    "WhitenedPatches",
    "adam",
    "blind",
    "centred_residuals",
    "classifier",
    "could_be_sums",
    "dispatch",
    "distillation",
    "encoder",
    "evaluating",
    "frozen_copy",
    "gaussian_head",
    "group_novel",
    "kl_from_prior",
    "reconstruction_loss",
    "reparameterise",
    "task_aware",
    "vae_decoder",
    "vae_encoder",
]
