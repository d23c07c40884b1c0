from .config import OpenIntroVAEConfig, OpenPixelVAEConfig, OpenVAEConfig
from .model import OpenVAE
from .plugin import OpenVAEPlugin

__all__ = ["OpenIntroVAEConfig", "OpenPixelVAEConfig", "OpenVAE", "OpenVAEConfig", "OpenVAEPlugin"]
