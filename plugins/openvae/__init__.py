"""OpenVAE (Mundt et al. 2022). `OpenVAE` is the model, and `OpenVAEPlugin` trains it with bounded replay."""

from typing import TYPE_CHECKING

from ..lazy import from_plugin_module
from .spec import OpenIntroVAEConfig, OpenPixelVAEConfig, OpenVAEConfig

__all__ = ["OpenIntroVAEConfig", "OpenPixelVAEConfig", "OpenVAE", "OpenVAEConfig", "OpenVAEPlugin"]

if TYPE_CHECKING:
    from .plugin import OpenVAE, OpenVAEPlugin
else:
    __getattr__ = from_plugin_module(__name__, __all__)
