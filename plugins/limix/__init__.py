"""LIMix (Ye and Bors 2021). `Mixture` is the model, and `LIMixPlugin` trains it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
