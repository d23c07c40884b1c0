from .config import EVTConfig
from .plugin import EVTScorer

__all__ = ["EVTConfig", "EVTScorer"]
