"""The encoders' modules that a method may use too. On images, that is the privilege `own_features`."""

from ..encoders.patch_features import WhitenedPatches
from ..encoders.pca_whitening import WhitenedFeatures, Whitening
from ..encoders.random_patches import PatchFeatures

__all__ = ["PatchFeatures", "WhitenedFeatures", "WhitenedPatches", "Whitening"]
