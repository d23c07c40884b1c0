"""The networks, losses and schedules that methods share. Public, like `cl_bench`."""

import lazy_loader

_find, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "FeatureSpace":
        raise ImportError("networks.FeatureSpace is gone. scenario.encoder=patches gives its features to any method.")
    return _find(name)
