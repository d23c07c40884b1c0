from .model import OpenVAE
from .plugin import OpenVAEPlugin
from .spec import OpenIntroVAEConfig, OpenPixelVAEConfig, OpenVAEConfig

__all__ = ["OpenIntroVAEConfig", "OpenPixelVAEConfig", "OpenVAE", "OpenVAEConfig", "OpenVAEPlugin"]
