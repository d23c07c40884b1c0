from .arrays import ArrayData, Samples, concatenate
from .assembly import from_arrays
from .augmentation import augment
from .batching import batches, eval_batch_size, labels_of, require_unit_range
from .buffer import Buffer, with_stored
from .class_splits import class_incremental
from .files import FileListing, encode_texts, read_sounds, resize
from .preprocessing import Preprocessing
from .replay import join_replay, split_replay
from .sources import Sources
from .streams import Experience, Stream, Unknowns
from .tensors import subset, tensor_dataset, with_replay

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
    "augment",
    "batches",
    "class_incremental",
    "concatenate",
    "encode_texts",
    "eval_batch_size",
    "from_arrays",
    "join_replay",
    "labels_of",
    "read_sounds",
    "require_unit_range",
    "resize",
    "split_replay",
    "subset",
    "tensor_dataset",
    "with_replay",
    "with_stored",
]
