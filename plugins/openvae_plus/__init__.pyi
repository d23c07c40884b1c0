from .config import OpenVAEPlusConfig
from .model import OpenVAEPlus
from .plugin import OpenVAEPlusPlugin

__all__ = ["OpenVAEPlus", "OpenVAEPlusConfig", "OpenVAEPlusPlugin"]
