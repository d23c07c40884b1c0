"""LIMix (Ye and Bors 2021). `Mixture` is the model, and `LIMixPlugin` trains it."""

from typing import TYPE_CHECKING

from ..lazy import from_plugin_module
from .spec import LIMixConfig

__all__ = ["LIMixConfig", "LIMixPlugin", "Mixture"]

if TYPE_CHECKING:
    from .plugin import LIMixPlugin, Mixture
else:
    __getattr__ = from_plugin_module(__name__, __all__)
