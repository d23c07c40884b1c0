"""The transform of each medium. It is imported, and torch with it, only when it is needed."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from ..io.media import Medium
from ..plugin.config import LOG_MEL

if TYPE_CHECKING:
    from .base import Transform

_TRANSFORMS = {
    "image": "image:ImageTransform",
    "audio": "audio:AudioTransform",
    "vector": "vector:VectorTransform",
    "tensor": "tensor:TensorTransform",
    "series": "series:SeriesTransform",
    "table": "tabular:TableTransform",
    "text": "tabular:TextTransform",
}


def transform_class(medium: Medium, encoder: str | None = None) -> "type[Transform]":
    name = "audio:SoundStatisticsTransform" if encoder == LOG_MEL else _TRANSFORMS[medium]
    return cast("type[Transform]", resolve_name(f"{__package__}.{name}"))
