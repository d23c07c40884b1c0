"""The networks, losses and schedules that methods share. Public, like `cl_bench`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
