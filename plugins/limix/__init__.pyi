from .config import LIMixConfig
from .mixture import Mixture
from .plugin import LIMixPlugin

__all__ = ["LIMixConfig", "LIMixPlugin", "Mixture"]
