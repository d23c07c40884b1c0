"""All that a `Transform` is built from, as plain values that a run stores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NotRequired, Self, TypedDict

import numpy as np

from ..common.errors import UsageError
from ..encoders.frozen import AUTO, FrozenEncoder, default_encoder, load_image_encoder, with_whole_path
from ..io.media import Array, Medium
from ..io.options import ReadOptions
from ..io.photos import SMALL
from ..io.schema import Schema
from ..plugin.config import LOG_MEL
from ..plugin.learner import Normalization
from . import scaling


class FittedColumn(TypedDict):
    """What was learned about a column that is a feature."""

    name: str
    kind: str
    width: int
    """How many numbers a cell becomes. A category becomes its index, which is made one-hot later."""
    fill: NotRequired[float]
    """What stands for a gap: the training data's median, or its most frequent category."""
    categories: NotRequired[list[str]]
    shape: NotRequired[tuple[int, ...]]
    counts: NotRequired[int]
    """How many of a text's features, the last, are counts of words."""


@dataclass(frozen=True)
class TransformSettings:
    medium: Medium
    """`image`, `audio`, `vector`, `series`, `text` or `table`."""
    shape: tuple[int, ...]
    """What a sample is brought to, before any encoder."""
    encoder: str | None = None
    """The frozen model whose features replace an image or a text."""
    encoder_hash: str | None = None
    """A hash of its weights."""
    centre: tuple[float, ...] | None = None
    """What is taken from each feature."""
    scale: tuple[float, ...] | None = None
    """What each feature is then divided by. With 0, it has never varied, and is ignored."""
    interpolation: str = "bilinear"
    """How an image is scaled for the encoder."""
    normalization: Normalization | None = None
    """The mean and standard deviation of each channel: those that the encoder wants, or those of the time series."""
    pixel_max: tuple[str, int] | None = None
    """The type of the training images' values, and the value that stands for white in that type."""
    window: tuple[float, float] | None = None
    """If those values fill little of their scale: the ones that stand for black and for white instead."""
    whole: bool = False
    """True if all of a sound or a text is read, and not only its start."""
    offset: tuple[float, ...] | None = None
    """What is taken from each feature before it is rounded to float32."""
    columns: tuple[FittedColumn, ...] = ()
    """The columns of a table that are features."""
    label_column: str | None = None
    """The column of the labels, or the level of the folders that are classes."""
    blanks: bool = False
    """True if images of one colour are among what is taught, and so are not unknown."""
    encoder_settings: str | None = None
    """A hash of the encoder's config. A run with another config is another run."""
    compressed: bool = False
    """True if a feature grows only with its logarithm once it is over 20 scales from its centre."""
    limit: float = scaling.FAR
    """How many scales from its centre a feature may lie before the sample counts as faulty."""
    schema: Schema | None = None
    """The kind of each column of a table, and how it writes its numbers."""
    crop: tuple[float, bool] | None = None
    """The middle share of a photograph that is read, and whether it is of both sides, and not of the shorter."""
    added: tuple[tuple[int, int], ...] = ()
    """The categories that `learn` has added, whose features come last: each one's column, and its index there."""
    biases: Sequence[Sequence[float]] | None = field(default=None, repr=False)
    """For time series: those of MiniRocket's kernels, whose features come last. An older run has no such features."""
    patches: Mapping[str, Any] | None = field(default=None, compare=False, repr=False)
    """If the encoder is one of patches: its weights, which were fitted to the run's first experience."""

    @property
    def is_pretrained(self) -> bool:
        return self.encoder not in (None, LOG_MEL) and self.patches is None

    @property
    def derived(self) -> bool:
        """True if the inputs are computed, so that their last digits differ between processors."""
        return self.encoder is not None or self.medium == "series"

    @property
    def is_embedding(self) -> bool:
        """True if an encoder gives all the features, so that they have one unit."""
        return self.encoder not in (None, LOG_MEL) and self.medium != "table"

    @property
    def recipe(self) -> str:
        """All that an encoder's features depend on, besides the samples and the encoder's config."""
        deep = (self.pixel_max,) if self.pixel_max and self.pixel_max[0] != "uint8" else ()
        cropped = (self.crop,) if self.crop else ()
        extras = (*deep, *cropped, *(self.window or ()))
        parts = (self.encoder_hash, tuple(self.shape), self.interpolation, self.normalization, *extras)
        return repr(parts) + (" compressed" if self.compressed else "")

    @property
    def feature_groups(self) -> list[tuple[str, int]]:
        """The kind and the width of each part of a vector, but for the categories that `learn` has added."""
        if self.biases is not None and self.scale:
            return [("series", len(self.scale))]
        if not self.columns:
            return [("embedding", len(self.scale or ()))] if self.is_embedding and self.scale else []
        groups, later = [], Counter(at for at, _ in self.added)
        for at, column in enumerate(self.columns):
            if column["kind"] in ("number", "category"):
                groups.append(("columns", len(column["categories"]) - later[at] if "categories" in column else 1))
            else:
                counts = column.get("counts", 0)
                groups += [("embedding", column["width"] - counts), ("counts", counts)]
        runs = groupby((group for group in groups if group[1]), lambda group: group[0])
        return [(kind, sum(width for _, width in run)) for kind, run in runs]

    @property
    def factors(self) -> Array:
        """What each centred feature is divided by."""
        scale = np.array(self.scale, np.float32)
        return np.where(scale > 0, scale, np.float32(np.inf))

    def unscaled(self) -> Self:
        """Without the centre and the scale."""
        return replace(self, centre=None, scale=None, compressed=False)

    def fitted(self, x: Array, *later: Array) -> Self:
        """With a centre and a scale for vectors, from `x`. A feature that first varies in `later` is scaled there."""
        if x.ndim != 2:
            return self
        one_unit = self.is_embedding
        centre, scale = x.mean(0, dtype=np.float64), scaling.shared_scale(x) if one_unit else scaling.own_scales(x)
        first = replace(self, centre=tuple(centre.tolist()), scale=tuple(scale.tolist()), compressed=not one_unit)
        return first.extended(later)

    def extended(self, parts: Sequence[Array]) -> Self:
        """With a scale for each feature that had never varied, from the first of `parts` in which it does."""
        if self.scale is None:
            return self
        centre, scale, limit = np.array(self.centre, np.float32).astype(np.float64), np.array(self.scale), self.limit
        for x in filter(len, parts):
            scale = scale if scale.all() else np.where(scale > 0, scale, scaling.own_scales(x, centre))
            reach = np.maximum(x.max(0) - centre, centre - x.min(0))[scale > 0] / scale[scale > 0]
            limit = max(limit, scaling.FAR * float(reach.max(initial=0)) / scaling.WIDEST)
        return replace(self, scale=tuple(scale.tolist()), limit=limit)

    def with_image_encoder(self, name: str, image_size: int | None, *, crop: bool = False) -> Self:
        """With the size, the normalisation, the interpolation and any `crop` that the encoder's weights ask for."""
        model = load_image_encoder(with_whole_path(name), image_size)
        if model.doubt:
            raise UsageError(model.doubt)
        wanted = replace(
            self,
            interpolation=model.interpolation,
            normalization=model.normalization,
            crop=model.crop if crop else None,
        )
        return replace(wanted, shape=(3, model.side, model.side)).with_encoder(model)

    def with_encoder_for(self, options: ReadOptions, *, photographs: bool) -> Self:
        """With the image encoder that the user has named or, for photographs that stay large, with the default."""
        name, side = options.encoder, options.image_size
        if name == AUTO:
            usual = default_encoder("image") if photographs and (side or SMALL + 1) > SMALL else None
            name, side = (usual.default, side or usual.default_side) if usual else (None, side)
        return self if name is None else self.with_image_encoder(name, side, crop=photographs)

    def with_patches(self, name: str, weights: Mapping[str, Any]) -> Self:
        """Their features come centred and scaled. Their fit follows from the data, so the name is their hash."""
        width = weights["projection"].shape[1]
        return replace(self, encoder=name, encoder_hash=name, patches=weights, centre=(0,) * width, scale=(1,) * width)

    def with_encoder(self, model: FrozenEncoder) -> Self:
        return replace(self, encoder=model.name, encoder_hash=model.hash, encoder_settings=model.settings)

    def check_weights(self, model: FrozenEncoder) -> None:
        if model.hash != self.encoder_hash:
            raise UsageError(f"The weights of {self.encoder} are not those that this run was trained on. Restore them.")
