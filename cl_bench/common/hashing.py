"""The one hash that names data, code and runs."""

import hashlib
from collections.abc import Iterable, Iterator

Content = bytes | memoryview | Iterator[bytes]


def digest(parts: Iterable[Content]) -> str:
    """A part that comes in pieces counts as the whole of them."""
    result = hashlib.sha256()
    for part in parts:
        inner = hashlib.sha256()
        for piece in part if isinstance(part, Iterator) else [part]:
            inner.update(piece)
        result.update(inner.digest())
    return result.hexdigest()[:16]
