from .config import EVTPlusConfig
from .plugin import EVTPlusScorer

__all__ = ["EVTPlusConfig", "EVTPlusScorer"]
