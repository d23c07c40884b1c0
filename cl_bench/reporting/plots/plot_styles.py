"""The colour, marker and dashes by which a method or a source is known in every plot."""

import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d62728", "#9467bd", "#56b4e9"),
    *("#8c564b", "#e377c2", "#666666", "#a5a800", "#1b2a80", "#5fd35f"),
)
MARKERS = "osD^vP<>Xph"
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)))

Look = dict[str, Any]
Looks = dict[str, Look]


def looks(names: Iterable[str]) -> Looks:
    """A name picks its own look, and gives way only to keep the looks apart. No two of 660 names share one.

    The names that are given most often pick first, so that those which meet in most plots differ most.
    """
    result, counts = {}, Counter(names)
    colours, markers, pairs = Counter[int](), Counter[int](), Counter[tuple[int, int]]()
    first: dict[tuple[int, int], int] = {}  # the dashes that each pair began with
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        start = zlib.crc32(name.encode(errors="replace"))
        colour = min(((start + i) % len(COLOURS) for i in range(len(COLOURS))), key=colours.__getitem__)
        choices = ((start + i) % len(MARKERS) for i in range(len(MARKERS)))
        marker = min(choices, key=lambda one: (pairs[colour, one], markers[one]))
        dashes = DASHES[(first.setdefault((colour, marker), colours[colour]) + pairs[colour, marker]) % len(DASHES)]
        result[name] = {"color": COLOURS[colour], "marker": MARKERS[marker], "linestyle": dashes}
        colours[colour] += 1
        markers[marker] += 1
        pairs[colour, marker] += 1
    return result
