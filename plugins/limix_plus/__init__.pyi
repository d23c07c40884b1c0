from .config import LIMixPlusConfig
from .mixture import RoutedMixture
from .plugin import LIMixPlusPlugin

__all__ = ["LIMixPlusConfig", "LIMixPlusPlugin", "RoutedMixture"]
