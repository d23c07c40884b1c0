"""How a `--data` argument is to be read."""

from dataclasses import dataclass

from .arrays import Medium
from .preprocessing import Preprocessing


@dataclass(frozen=True)
class Reading:
    """What the user has said about the data; or, with `trained`, what a model needs of it."""

    image_size: int | None = None
    encoder: str | None = None
    medium: Medium | None = None
    label_column: str | None = None
    trained: Preprocessing | None = None
    labelled: bool = True
    """False if the labels are not needed, and so need not be there."""
