"""Dividing the classes of a data set among experiences."""

from collections.abc import Sequence

import numpy as np

from ..common.errors import UsageError
from ..io.media import Array
from .arrays import ArrayData
from .streams import Experience


def class_incremental(
    data: ArrayData, experiences: int, order: Sequence[int] | None = None, *, base_classes: int | None = None
) -> list[Experience]:
    """Divide the classes of a data set among experiences. If they do not divide, the first ones get one more.

    An experience whose classes all lack test samples joins the next.

    Args:
        data: The data set.
        experiences: How many to make.
        order: The labels in the order in which they are taught. By default it is theirs.
        base_classes: The number of classes in the first experience. The others share the rest.

    Examples:
        >>> digits = data.Sources().load("digits")
        >>> [experience.labels for experience in data.class_incremental(digits, 2, order=[9, 1, 4])]
        [[1, 9], [4]]
    """
    order = range(len(data.classes)) if order is None else order
    if experiences > len(order):
        raise UsageError(
            f"scenario.experiences={experiences} is more than the {len(order)} classes to teach. Lower it."
        )
    groups = np.array_split(np.array(order), experiences)
    if base_classes is not None:
        if not 1 < experiences <= len(order) - base_classes + 1:
            raise UsageError(
                f"scenario.base_classes={base_classes} of {len(order)} classes does not fit {experiences} experiences. "
                "Leave at least one class for each later experience, and at least one such experience."
            )
        groups = [np.array(order[:base_classes]), *np.array_split(np.array(order[base_classes:]), experiences - 1)]
    result = []
    for group in _examinable(groups, data):
        names = [data.classes[label] for label in group]
        name = ", ".join(names) if len(names) <= 3 else f"{names[0]} ... {names[-1]}"
        result.append(
            Experience(name, data.train.of_classes(group), data.test.of_classes(group), data.validation_share)
        )
    return result


def _examinable(groups: Sequence[Array], data: ArrayData) -> list[Array]:
    """Classes of one sample have none for testing. A group of only such classes joins its neighbour."""
    tested, results, waiting = set(data.test.labels), list[Array](), list[Array]()
    for group in groups:
        waiting.append(group)
        if not tested.isdisjoint(group.tolist()):
            results.append(np.concatenate(waiting))
            waiting = []
    return [*results[:-1], np.concatenate([*results[-1:], *waiting])]
