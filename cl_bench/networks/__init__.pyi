from .backbones import encoder
from .classifiers import classifier
from .dropout import MonteCarlo
from .fading import Fading
from .features import PatchFeatures, WhitenedFeatures, WhitenedPatches, Whitening
from .gaussian import GaussianClassifier, could_be_sums
from .grouping import group_novel
from .losses import centred_residuals, distillation
from .modes import evaluating, frozen_copy
from .pixel import PixelDecoder
from .remembering import Remembered
from .routing import FeatureRouter, LayerRouter, Router, dispatch, make_router
from .schedule import Schedule, adam
from .tasks import task_aware
from .vae import blind, gaussian_head, kl_from_prior, reconstruction_loss, reparameterise, vae_decoder, vae_encoder

__all__ = [
    "Fading",
    "FeatureRouter",
    "GaussianClassifier",
    "LayerRouter",
    "MonteCarlo",
    "PatchFeatures",
    "PixelDecoder",
    "Remembered",
    "Router",
    "Schedule",
    "WhitenedFeatures",
    "WhitenedPatches",
    "Whitening",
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
    "make_router",
    "reconstruction_loss",
    "reparameterise",
    "task_aware",
    "vae_decoder",
    "vae_encoder",
]
