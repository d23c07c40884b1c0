"""Data sets as arrays, the streams made from them, and whole-batch access for plugins. Public, like `cl_bench`."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .arrays import ArrayData, Samples
    from .audio import read_sounds
    from .buffer import Buffer
    from .images import resize
    from .npz import from_arrays
    from .preprocessing import Preprocessing
    from .sources import Sources
    from .streams import Experience, Stream, Unknowns, class_incremental
    from .tensors import at_once, batches, tensor_dataset
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "arrays": ["ArrayData", "Samples"],
            "audio": ["read_sounds"],
            "buffer": ["Buffer"],
            "images": ["resize"],
            "npz": ["from_arrays"],
            "preprocessing": ["Preprocessing"],
            "sources": ["Sources"],
            "streams": ["Experience", "Stream", "Unknowns", "class_incremental"],
            "tensors": ["at_once", "batches", "tensor_dataset"],
        },
    )

__all__ = [
    "ArrayData",
    "Buffer",
    "Experience",
    "Preprocessing",
    "Samples",
    "Sources",
    "Stream",
    "Unknowns",
    "at_once",
    "batches",
    "class_incremental",
    "from_arrays",
    "read_sounds",
    "resize",
    "tensor_dataset",
]
