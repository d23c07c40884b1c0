"""cl-bench: one stream, one budget and one sealed exam for every continual-learning method.

Importing this package loads neither torch nor Avalanche. Its names are listed in `__init__.pyi`.
"""

import os

import lazy_loader

# Avalanche, torchmetrics and transformers each import ONNX Runtime, which reads this as it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
