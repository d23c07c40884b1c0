from .arrays import ArrayData, Samples, concatenate
from .buffer import Buffer
from .images import resize
from .preprocessing import Preprocessing
from .readers.audio import read_sounds
from .readers.folders import FileListing
from .readers.npz import from_arrays
from .replay import join_replay, split_replay
from .sources import Sources
from .streams import Experience, Stream, Unknowns, class_incremental
from .tensors import at_once, batches, eval_batch_size, labels_of, tensor_dataset

__all__ = [
    "ArrayData",
    "Buffer",
    "Experience",
    "FileListing",
    "Preprocessing",
    "Samples",
    "Sources",
    "Stream",
    "Unknowns",
    "at_once",
    "batches",
    "class_incremental",
    "concatenate",
    "eval_batch_size",
    "from_arrays",
    "join_replay",
    "labels_of",
    "read_sounds",
    "resize",
    "split_replay",
    "tensor_dataset",
]
