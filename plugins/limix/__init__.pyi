from .mixture import Mixture
from .plugin import LIMixPlugin
from .spec import LIMixConfig

__all__ = ["LIMixConfig", "LIMixPlugin", "Mixture"]
