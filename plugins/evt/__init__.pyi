from .plugin import EVTScorer
from .spec import EVTConfig

__all__ = ["EVTConfig", "EVTScorer"]
