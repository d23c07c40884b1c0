"""The public face of a fitted transform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..common.errors import UsageError
from ..io.dataset import RawDataset
from ..io.media import NOUN, Array
from ..io.options import ReadOptions
from ..io.schema import Schema
from ..transforms.media import transform_class
from ..transforms.settings import TransformSettings

if TYPE_CHECKING:
    from ..transforms.base import Transform


@dataclass(frozen=True)
class Preprocessing(TransformSettings):
    """How a file or an array becomes an input. `Sources.own` chooses one, and a run keeps it for `predict`.

    Examples:
        >>> data.Preprocessing("image", (1, 4, 4)).arrays(np.zeros((2, 3, 8, 8), np.uint8), "my array").shape
        (2, 1, 4, 4)
    """

    @cached_property
    def transform(self) -> "Transform":
        """The torch module that does the work, in training, in `predict` and in an exported model."""
        return transform_class(self.medium, self.encoder)(self)

    def files(self, paths: Sequence[Any], *, cache: bool = False) -> Array:
        """Read images or sounds. With `cache`, what is slow to compute or too large for memory is kept on disk."""
        files = [Path(path) if isinstance(path, str) else path for path in paths]
        return self.transform.convert(files, "the files", cache=cache)

    def arrays(self, x: Array, origin: object, *, cache: bool = False) -> Array:
        """Convert samples that are already in the form that `Samples` holds."""
        return self.transform.convert_prepared(x, origin, cache=cache)

    @classmethod
    def for_encoder(cls, name: str, image_size: int | None) -> Self:
        """With the size, the normalisation and the interpolation that the encoder's weights ask for."""
        return cls("image", ()).with_image_encoder(name, image_size)

    @classmethod
    def fit(cls, datasets: Sequence[RawDataset], options: ReadOptions) -> Self:
        first = datasets[0]
        if options.medium not in (None, first.medium) and (options.medium, first.medium) != ("vector", "table"):
            raise UsageError(f"scenario.medium is {options.medium}, and {first.origin} holds {NOUN[first.medium]}.")
        blank = cls(first.medium, (), schema=first.schema, label_column=first.label_column)
        return transform_class(first.medium).fit(blank, datasets, options)

    def read_options(self, *, labelled: bool) -> ReadOptions:
        """How later data is read, so that nothing is inferred again."""
        facts: dict[str, Any] = {"medium": self.medium, "label_column": self.label_column, "schema": self.schema}
        return ReadOptions(labelled=labelled, trained=True, **facts)

    def to_dict(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)} | {
            "schema": self.schema and self.schema.to_dict()
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "schema": stored["schema"] and Schema.from_dict(stored["schema"])})
