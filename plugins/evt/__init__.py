"""Open-set scorers from extreme value theory: Weibull tails on a model's embedding (Mundt et al. 2022)."""

from typing import TYPE_CHECKING

from ..lazy import from_plugin_module
from .spec import EVTConfig

__all__ = ["EVTConfig", "EVTScorer"]

if TYPE_CHECKING:
    from .plugin import EVTScorer
else:
    __getattr__ = from_plugin_module(__name__, __all__)
