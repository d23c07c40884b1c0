"""How a `--data` argument is to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .media import Medium
from .schema import Schema


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about the data or, if `trained`, what a model needs of it."""

    image_size: int | None = None
    encoder: str | None = None
    medium: Medium | None = None
    label_column: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The kind of some columns, by their names."""
    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None
    labelled: bool = True
    """False if the labels are not needed, and so need not be there."""
    trained: bool = False
    """True if the medium and the schema are those of a model, so that nothing is inferred."""
    schema: Schema | None = None
