"""The user's own data: choosing one preprocessing for it, and reading it by that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..common.errors import UsageError
from . import pixels, scaling
from .arrays import Array, ArrayData, Samples, set_aside
from .conversion import convert, expanded
from .found import Found
from .preprocessing import NOUN, Column, Preprocessing
from .readers import audio, photos
from .readers.npz import TEST_SHARE, assemble, check_finite, classes_of, labels_among, whites
from .reading import Reading


def choose(sources: Sequence[Found], reading: Reading) -> Preprocessing:
    """The preprocessing for the first of `sources`, with colour if any of them may have it."""
    first = sources[0]
    if reading.medium not in (None, first.medium) and (reading.medium, first.medium) != ("vector", "table"):
        raise UsageError(f"scenario.medium is {reading.medium}, and {first.origin} holds {NOUN[first.medium]}.")
    tabled = first.medium in ("table", "text") and first.layout is not None
    for key, value in (("image_size", reading.image_size), ("encoder", reading.encoder)):
        if value is not None and first.medium != "image" and not tabled:
            raise UsageError(f"scenario.{key} is for images, which {first.origin} does not hold. Leave it out.")
    if first.medium == "image" or (first.medium == "audio" and (first.files or first.named)):
        made = _for_pictures(sources, reading)
    elif tabled:
        from . import tabular

        rows = _training_inputs(first)
        made = tabular.fit(rows, first.layout, reading.encoder, reading.image_size)
        if made.medium == "table":
            sample = tabular.raw(rows[:: max(1, len(rows) // 2000)], made, cache=True)
            made = replace(made, offset=scaling.offset_of(np.concatenate(list(expanded(made, sample)))))
    else:
        made = _for_numbers(first)
    if first.layout is not None and not tabled:
        made = replace(made, columns=tuple(Column(name=n, kind=first.medium, width=1) for n in first.layout.features))
    return replace(made, label_column=first.label_column)


def _training_inputs(source: Found) -> Any:
    parts = source.parts
    labels = labels_among(parts[0], classes_of(parts, source.origin))
    return parts[0].inputs if len(parts) == 2 else parts[0].inputs[~set_aside(labels, TEST_SHARE)]


def _for_numbers(source: Found) -> Preprocessing:
    x = _training_inputs(source)
    if not len(x):
        raise UsageError(f"{source.origin} has no training samples. Give it some.")
    if source.medium == "vector":
        x = x.reshape(len(x), -1)
        return Preprocessing("vector", x.shape[1:], offset=None if source.named else scaling.offset_of(x))
    if source.medium != "series" or x.ndim > 3:
        raise UsageError(
            f"The samples of {source.origin} have the shape {x.shape[1:]}, which is not that of {NOUN[source.medium]}."
        )
    x = np.atleast_3d(x)
    mean, deviation = x.mean((0, 1), dtype=np.float64), x.std((0, 1), dtype=np.float64)
    moments = mean.tolist(), np.where(deviation > 0, deviation, 1).tolist()
    return Preprocessing("series", x.shape[1:], normalization=moments)


def _for_pictures(sources: Sequence[Found], reading: Reading) -> Preprocessing:
    first, side = sources[0], reading.image_size
    white: tuple[str, int] | None = None
    if first.medium == "audio":
        return Preprocessing("audio", audio.SHAPE if first.files else _shape(first), whole=bool(first.files))
    if first.files:
        size, white = photos.survey(first.files)
    else:
        size = _shape(first)[1:]
        white = None if first.named else (pixels.type_of(first.parts[0].inputs), whites(first.parts, first.origin)[0])
    if reading.encoder is not None:
        return replace(Preprocessing.for_encoder(reading.encoder, side), white=white)
    grey = all(not source.files and source.medium == "image" and _shape(source)[0] == 1 for source in sources)
    return Preprocessing("image", (1 if grey else 3, *([side] * 2 if side else size)), white=white)


def _shape(source: Found) -> Any:
    """Of images in arrays."""
    x = source.parts[0].inputs
    if x.ndim == 2:
        raise UsageError(f"The samples of {source.origin} are vectors. Give images a height and a width.")
    return x.shape[1:] if source.named else pixels.as_pixels(x[:0], 255, source.origin).shape[1:]


def read_as(source: Found, made: Preprocessing) -> ArrayData:
    content = source.content
    if isinstance(content, ArrayData):
        train, test = (
            Samples(made.arrays(part.x, source.origin, cache=True), part.y) for part in (content.train, content.test)
        )
        data = replace(content, train=train, test=test)
    else:
        classes_of(content, source.origin)  # before the slow part
        inputs = _inputs(source, made)
        data = assemble([replace(part, inputs=x) for part, x in zip(content, inputs, strict=True)], source.origin)
    return replace(data, medium="vector" if data.train.x.ndim == 2 else made.medium)


def _inputs(source: Found, made: Preprocessing) -> list[Array]:
    parts, origin = source.parts, source.origin
    if source.files:
        made.check(source.medium, origin)
        x, first = made.files(source.files, cache=True), len(parts[0].index)
        return [x[:first], x[first:]][: len(parts)]
    if made.medium not in ("image", "audio") or parts[0].inputs.ndim == 2:
        return [convert(made, part.inputs, origin, cache=True) for part in parts]
    check_finite(parts, origin)
    inputs = []
    for part, white in zip(parts, whites(parts, origin), strict=True):
        kind = pixels.type_of(part.inputs)
        if made.white is not None and made.white[0] == kind and (kind, white) != ("float", 1):
            white = max(white, made.white[1])  # these may just be darker than the training images
        inputs.append(pixels.as_pixels(part.inputs, white, origin))
    if len({x.shape[1:] for x in inputs}) > 1:
        shapes = " and ".join(str(part.inputs.shape[1:]) for part in parts)
        raise UsageError(f"The samples of {origin} have two shapes: {shapes}. Give both splits one shape.")
    return [made.arrays(x, origin, cache=True) for x in inputs]


def read_together(sources: Sequence[Found], reading: Reading) -> tuple[list[ArrayData], Preprocessing]:
    """Read sources in one shape. Images that are all grey get one channel, however their files were saved."""
    made = choose(sources, reading)
    datasets = [read_as(source, made) for source in sources]
    if all(is_grey(part.x) for data in datasets for part in (data.train, data.test)):
        datasets = [data.map(lambda x: x[:, :1].copy()) for data in datasets]
        made = replace(made, shape=datasets[0].shape)
    if datasets[0].train.x.ndim == 4:
        samples = [np.asarray(data.train.x[:: max(1, len(data.train) // 500)]) for data in datasets]
        made = replace(made, blanks=any(50 * pixels.blank(x).sum() > len(x) for x in samples))
    return datasets, made


def is_grey(x: Array) -> bool:
    return x.ndim == 4 and x.shape[1] == 3 and all((image == image[0]).all() for image in x)


def has_colour(source: Found) -> bool:
    """By a few of its images."""
    if source.files:
        files = source.files[:: max(1, len(source.files) // 50)]
        return not is_grey(np.stack([photos.read_image(file, (3, 16, 16)) for file in files]))
    x = source.parts[0].inputs
    x = np.asarray(x[:: max(1, len(x) // 50)])
    x = x if source.named or not len(x) else pixels.as_pixels(x, pixels.white_of(x) or 255, source.origin)
    return bool(x.ndim == 4 and x.shape[1] == 3 and not is_grey(x))
