"""LIMix with our additions: a last layer for each task, a router on its own layers, and a gate that asks it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
