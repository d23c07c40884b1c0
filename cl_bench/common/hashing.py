"""The one hash that names data, code and runs."""

import hashlib
from collections.abc import Iterable


def digest(parts: Iterable[bytes | memoryview]) -> str:
    result = hashlib.sha256()
    for part in parts:
        result.update(hashlib.sha256(part).digest())
    return result.hexdigest()[:16]
