"""OpenVAE (Mundt et al. 2022). `OpenVAE` is the model, and `OpenVAEPlugin` trains it with bounded replay."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
